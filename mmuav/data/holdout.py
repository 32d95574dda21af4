"""A validation split for data that has none: whole videos or scenes, since neighbouring frames are near copies."""

from collections import defaultdict

import numpy as np

from mmuav.data.likeness import scenes_by_look, signatures
from mmuav.data.records import Record

SHARE = 0.2


def hold_out(records: list[Record], seed: int) -> tuple[list[Record], list[Record]]:
    """Train and val. Val is empty when all is one scene, and never takes a class's last training scene."""
    unknown = [record for record in records if record.scene is None]
    for record, scene in zip(unknown, scenes_by_look(signatures(unknown))):
        record.scene = f"look {scene}"
    scenes: dict[str | None, list[Record]] = defaultdict(list)
    for record in records:
        scenes[record.scene].append(record)
    classes = {scene: {int(k) for r in members for k in r.labels[~r.crowd]} for scene, members in scenes.items()}
    holders = np.bincount([label for labels in classes.values() for label in labels] or [0])
    names = list(scenes)
    shuffled = [names[index] for index in np.random.default_rng(seed).permutation(len(names))]
    wanted, held, count = SHARE * len(records), set[str | None](), 0
    # Scenes that would overshoot come last, smallest first, and are taken only if val would be empty.
    for scene in sorted(shuffled, key=lambda name: max(len(scenes[name]), 1.5 * wanted)):
        size, labels = len(scenes[scene]), list(classes[scene])
        fits = count < wanted and (count + size <= 1.5 * wanted or not held)
        if fits and count + size < len(records) and (holders[labels] > 1).all():
            held.add(scene)
            holders[labels] -= 1
            count += size
    return [r for r in records if r.scene not in held], [r for r in records if r.scene in held]
