"""What else flies: birds, airplanes and helicopters, and the litter that is none of them."""

import numpy as np

from mmuav.data.drawn.shapes import Build, Part, block, both_sides, disc, ellipsoid, lamp, paint, rod, sheet


def bird(rng: np.random.Generator) -> Build:
    """From a swift or a gull, with long pointed wings, to a crow or a goose."""
    plumage = paint(rng, white=0.1, black=0.65, grey=0.25) * (1 - rng.uniform(0, 0.25) * np.array([1, 0.5, 0]))
    wings = plumage * rng.uniform(0.6, 1.0)
    tips = wings * rng.choice([1.0, 0.4])
    length, girth, chord = rng.uniform((0.26, 0.075, 0.2), (0.42, 0.15, 0.5))
    neck = length + (rng.uniform(0.1, 0.3) if rng.random() < 0.15 else 0.02)
    tail, fan = length + rng.uniform(0.12, 0.32), rng.uniform(0.03, 0.17)
    fixed = [
        ellipsoid((0, 0, 0), (length, girth, girth), plumage),
        rod((0.5 * length, 0, 0), (neck, 0, 0.02), 0.6 * girth, plumage, 0.85),
        rod((neck, 0, 0.02), (neck + 0.13, 0, 0), 0.03, tips, 0.3),
        rod((-0.5 * length, 0, 0), (-tail, 0, 0), 0.7 * girth, plumage, 0.2),
        sheet([(-0.5 * length, 0.05, 0), (-tail, fan, 0), (-tail, -fan, 0), (-0.5 * length, -0.05, 0)], wings),
    ]
    beat = rng.uniform(0.6, 1.15) if rng.random() < 0.65 else rng.uniform(0, 0.15)  # flapping or gliding
    dihedral, droop, sweep, point = rng.uniform((0, 0, 0, 0.1), (0.3, 0.5, 0.35, 0.9))

    def wing_beat(phase: float) -> list[Part]:
        inner = dihedral + beat * np.sin(phase)
        outer = dihedral - droop + 1.2 * beat * np.sin(phase - 0.6)
        fold = 0.35 * beat * max(np.cos(phase), 0)  # the hand tucks in on the upstroke
        shoulder = np.array([0.15, 0.04, 0.03])
        wrist = shoulder + (0.08, 0.42 * np.cos(inner), 0.42 * np.sin(inner))
        hand = np.array([-sweep - fold, (0.56 - fold) * np.cos(outer), (0.56 - fold) * np.sin(outer)])
        back = np.array([-chord, 0, -0.04])
        outline = [wrist, wrist + 0.6 * hand - 0.15 * back, wrist + hand, wrist + 0.85 * hand + point * back]
        return both_sides(
            [
                sheet([shoulder, wrist, wrist + back, shoulder + back], wings),
                sheet([*outline, wrist + back], tips),
                rod(shoulder, wrist, 0.035, wings, 0.7),
                rod(wrist, wrist + hand, 0.025, tips, 0.3),
            ]
        )

    return Build(fixed, wing_beat)


def _wing(root: np.ndarray, reach: np.ndarray, chord: float, taper: float, colour: np.ndarray) -> list[Part]:
    back, tip = np.array([-chord, 0, 0]), root + reach
    return [sheet([root, tip, tip + taper * back, root + back], colour), rod(root, tip, 0.07 * chord, colour, 0.5)]


def airplane(rng: np.random.Generator) -> Build:
    """An airliner with swept wings, or a propeller plane with straight ones."""
    jet = rng.random() < 0.55
    hull = paint(rng, white=0.55, black=0.08, grey=0.3)
    livery = hull if rng.random() < 0.5 else paint(rng, white=0.1, black=0.1, grey=0.1)
    wings = hull * rng.uniform(0.65, 1.0)
    length = rng.uniform(0.9, 1.15) if jet else rng.uniform(0.68, 1.0)
    girth = rng.uniform(0.09, 0.135)
    sweep = rng.uniform(0.35, 0.6) if jet else rng.uniform(0, 0.08)
    level = -0.05 if jet or rng.random() < 0.5 else girth
    chord, taper = (rng.uniform(0.35, 0.5), 0.25) if jet else rng.uniform((0.2, 0.5), (0.3, 1.0))
    fin = np.array([-0.12 - 0.3 * sweep, 0, rng.uniform(0.32, 0.5)])
    tail = np.array([0.33 - length, 0, 0.04])
    side = _wing(
        np.array([0.3 * length, 0, level]), np.array([-sweep, 1, rng.uniform(0.02, 0.12)]), chord, taper, wings
    )
    side += _wing(tail + fin * (rng.random() < 0.25), np.array([-0.35 * sweep, 0.35, 0.02]), 0.2, 0.5, wings)
    if jet or rng.random() < 0.5:
        for y in (0.33, 0.6) if rng.random() < 0.15 else (0.33,):
            x = 0.3 * length - sweep * y
            side.append(rod((x + 0.13, y, level - 0.06), (x - 0.05, y, level - 0.06), 0.055, livery))
    if rng.random() < 0.4:  # the landing gear is down
        side.append(rod((0.05, 0.15, -0.05), (0.05, 0.17, -girth - 0.1), 0.02, np.full(3, 0.1), 1.6))
    fuselage = [
        rod((0.75 * length, 0, 0), (-0.35 * length, 0, 0), girth, hull),
        rod((0.75 * length, 0, 0), (length, 0, -0.03), girth, hull, 0.3),
        rod((-0.35 * length, 0, 0), (-length, 0, 0.05), girth, hull, 0.25),
    ]
    return Build([*fuselage, *both_sides(side), *_wing(tail, fin, 0.32, 0.45, livery)])


def helicopter(rng: np.random.Generator) -> Build:
    hull = paint(rng, white=0.2, black=0.25, grey=0.2)
    livery = hull if rng.random() < 0.5 else paint(rng, white=0.4, black=0.2, grey=0.1)
    dark = np.full(3, rng.uniform(0.06, 0.25))
    cabin = rng.uniform((0.38, 0.15, 0.17), (0.58, 0.22, 0.24))
    boom, hub = rng.uniform(1.0, 1.25), np.array([0, 0, cabin[2] + 0.15])
    fixed = [
        ellipsoid((0.08, 0, 0), cabin, hull),
        ellipsoid((0.08 + 0.55 * cabin[0], 0, 0.05), cabin * (0.4, 0.8, 0.55), dark),
        block((-0.08, 0, 0.8 * cabin[2]), (0.25, 0.1, 0.08), livery),
        rod((-0.25, 0, 0.04), (-boom, 0, 0.1), 0.1, livery, 0.3),
        rod((-boom, 0, 0.05), (-boom - 0.1, 0, 0.35), 0.06, hull, 0.5),
        rod((0.2 - boom, -0.17, 0.1), (0.2 - boom, 0.17, 0.1), 0.022, hull),
        rod((0, 0, 0), hub, 0.03, dark),
        disc(hub, 1.0, dark, rng.uniform(0, 0.12)),
    ]
    if rng.random() < 0.6:
        drop = -cabin[2] - 0.09
        struts = [rod((x, 0.1, -0.1), (x, 0.2, drop), 0.013, dark) for x in (-0.12, 0.25)]
        fixed += both_sides([rod((-0.25, 0.2, drop), (0.42, 0.2, drop), 0.015, dark), *struts])
    count, chord = rng.integers(2, 6), rng.uniform(0.008, 0.022)

    def rotor(phase: float) -> list[Part]:
        angles = phase + np.arange(count) * 2 * np.pi / count
        return [rod(hub, hub + (np.cos(angle), np.sin(angle), 0.04), chord, dark) for angle in angles]

    return Build(fixed, rotor)


def litter(rng: np.random.Generator) -> Build:
    """A lump of random parts in a drone's paints, so that being drawn is no sign of being a target."""
    colour, parts = paint(rng, white=0.35, black=0.3, grey=0.2), []
    place = np.zeros(3)
    for _ in range(rng.integers(1, 6)):
        step = rng.normal(0, 0.45, 3)
        if rng.random() < 0.4:
            parts.append(rod(place, place + 1.5 * step, rng.uniform(0.03, 0.15), colour))
        else:
            parts.append((block if rng.random() < 0.6 else ellipsoid)(place, rng.uniform(0.15, 0.7, 3), colour))
        place = place + step
        if rng.random() < 0.3:
            colour = paint(rng, white=0.3, black=0.3, grey=0.2)
    if rng.random() < 0.12:  # a street light or a signal
        parts.append(lamp(place, rng.uniform(0.1, 0.4), np.append(rng.random(2), 1)))
    return Build(parts)
