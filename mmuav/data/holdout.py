"""A validation split for data that has none: whole videos or scenes, since neighbouring frames are near copies."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from mmuav.data.likeness import scenes_by_look, signatures
from mmuav.data.records import Record

SHARE = 0.2
_SAMPLE_BYTES = 512


def file_keys(records: list[Record]) -> dict[str, str]:
    """A key for each file that reveals no name and survives a move.

    Name and size are not enough: sequences number their frames alike, and uncompressed frames have one size.
    """
    keys, copies = {}, Counter[bytes]()
    for path in dict.fromkeys(record.path for record in records):
        with open(path, "rb", buffering=0) as stream:
            size = os.fstat(stream.fileno()).st_size
            stream.seek(size // 2)
            identity = b"%s %d %s" % (os.fsencode(os.path.basename(path)), size, stream.read(_SAMPLE_BYTES))
        digest = hashlib.sha256(identity).digest()
        copies[digest] += 1
        keys[path] = hashlib.sha256(b"%s %d" % (digest, copies[digest])).hexdigest()[:12]
    return keys


def hold_out_again(records: list[Record], paths: Collection[str]) -> tuple[list[Record], list[Record]]:
    """Train and val, where val is the files at `paths` and their sequences' other frames, whatever the stride."""
    scenes = {record.scene for record in records if record.path in paths} - {None}
    held = [record.path in paths or record.scene in scenes for record in records]
    return [r for r, out in zip(records, held) if not out], [r for r, out in zip(records, held) if out]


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
