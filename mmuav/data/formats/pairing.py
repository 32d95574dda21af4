"""Which image or video a label means. A missing one is never replaced by its namesake in another folder."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mmuav.data.formats.tree import Tree, name_key, split_named, stem, suffix
from mmuav.errors import UserError

_FEW = 4  # files of one name
_PLAIN_FOLDERS = {"images", "image", "img", "imgs", "jpegimages", "data", "videos"}


class Mention(NamedTuple):
    """A picture's `name` as the file `source` gives it: with or without folders and suffix."""

    source: str
    name: str
    split: str | None = None


class _Origin(NamedTuple):
    """What mentions have in common when their pictures should lie together."""

    folder: str
    written_folder: str
    split: str | None


class _Closeness(NamedTuple):
    """How well a folder suits an origin, by the weightiest sign first."""

    written_folders: int
    same_split: bool
    shared_names: int
    shared_depth: int
    plainly_named: bool


class _Match(NamedTuple):
    closeness: _Closeness
    exact_name: bool
    path: str
    rival: str = ""  # another file that suits as well


def shared_tail(first: Sequence[str], second: Sequence[str]) -> int:
    """How many last parts two paths share."""
    same = [a == b for a, b in zip(reversed(first), reversed(second))]
    return [*same, False].index(False)


def path_parts(path: str) -> list[str]:
    return [name_key(part) for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


class _Pairing:
    def __init__(self, tree: Tree, suffixes: Collection[str]) -> None:
        self.tree = tree
        self.suffixes = suffixes
        self.files = tree.by_stem(suffixes)
        self.folders = {_folder(path) for path in tree.files(suffixes)}
        self.splits = set(map(tree.folder_split, self.folders))
        self.parts = functools.cache(path_parts)
        self.split_named = functools.cache(split_named)
        self.tiers = functools.cache(self._tiers)
        self.namesakes_by_folder = functools.cache(self._namesakes_by_folder)
        self.closeness = functools.cache(self._closeness)

    def _closeness(self, origin: _Origin, folder: str) -> _Closeness | None:
        """None for another split's folder, unless the origin's split has no folder of its own."""
        split = self.tree.folder_split(folder)
        has_own_folder = origin.split is not None and origin.split in self.splits
        if has_own_folder and split not in (origin.split, None, split_named(origin.written_folder)):
            return None
        parts, own, written = map(self.parts, (folder, origin.folder, origin.written_folder))
        names = [{self.split_named(part) or part for part in path} for path in (parts, own + written)]
        return _Closeness(
            shared_tail(written, parts),
            split is not None and split == origin.split,
            len(names[0] & names[1]),
            shared_tail(parts[::-1], own[::-1]),
            not _PLAIN_FOLDERS.isdisjoint(parts[len(self.parts(self.tree.root)) :]),
        )

    def _tiers(self, origin: _Origin) -> list[list[str]]:
        """The folders that suit an origin equally well, the nearest first."""
        tiers = defaultdict(list)
        for folder in self.folders:
            if closeness := self.closeness(origin, folder):
                tiers[closeness].append(folder)
        return [tiers[closeness] for closeness in sorted(tiers, reverse=True)]

    def _namesakes_by_folder(self, key: str) -> dict[str, list[str]]:
        by_folder = defaultdict(list)
        for path in self.files[key]:
            by_folder[_folder(path)].append(path)
        return dict(by_folder)

    def _candidates(self, origin: _Origin, key: str) -> list[str]:
        """Where every sequence has a 0001.jpg, only the nearest folders are looked in."""
        if len(paths := self.files.get(key, [])) <= _FEW:
            return paths
        by_folder = self.namesakes_by_folder(key)
        near = ([path for folder in tier for path in by_folder.get(folder, ())] for tier in self.tiers(origin))
        return next(filter(None, near), [])

    def nearest(self, origin: _Origin, name: str) -> _Match | None:
        bare = stem(name) if suffix(name) in self.suffixes else name
        ranked = sorted(
            _Match(closeness, path.endswith(os.sep + name) or name == stem(path), path)
            for path in self._candidates(origin, name_key(bare))
            if (closeness := self.closeness(origin, _folder(path)))
        )
        if len(ranked) > 1 and ranked[-1][:2] == ranked[-2][:2]:
            return ranked[-1]._replace(rival=ranked[-2].path)
        return ranked[-1] if ranked else None


def _folder(path: str) -> str:
    return path.rpartition(os.sep)[0]


def _origin(mention: Mention) -> tuple[_Origin, str]:
    written_folder, _, name = mention.name.replace("\\", "/").rpartition("/")
    return _Origin(_folder(mention.source), written_folder, mention.split), name


def pair(
    tree: Tree, mentions: Sequence[Mention], suffixes: Collection[str], refuse_ties: bool = True
) -> list[str | None]:
    """The file for each mention, or None where it is missing.

    That is the nearest file of its name, unless something shows it to be another picture: a nearer label claims it,
    the label's neighbours have theirs in a nearer folder, or the folders that its source writes are right elsewhere.
    """
    pairing = _Pairing(tree, suffixes)
    origins = [_origin(mention) for mention in mentions]
    found = [pairing.nearest(origin, name) for origin, name in origins]
    votes: dict[_Origin, Counter[_Closeness]] = defaultdict(Counter)
    true_folders = set()  # the sources whose written folders exist
    for (origin, _), mention, match in zip(origins, mentions, found):
        if match:
            votes[origin][match.closeness] += 1
            if match.closeness.written_folders:
                true_folders.add(mention.source)
    usual = {origin: max(counts, key=lambda key: (counts[key], key)) for origin, counts in votes.items()}

    def is_sound(origin: _Origin, source: str, closeness: _Closeness) -> bool:
        elsewhere = origin.written_folder and not closeness.written_folders and source in true_folders
        return closeness >= usual[origin] and not elsewhere

    sound = [
        match if match and is_sound(origin, mention.source, match.closeness) else None
        for (origin, _), mention, match in zip(origins, mentions, found)
    ]
    best: dict[str, _Match] = {}
    for match in filter(None, sound):
        best[match.path] = max(match, best.get(match.path, match))
    won = [match if match and match[:2] == best[match.path][:2] else None for match in sound]
    for mention, match in zip(mentions, won):
        if match and match.rival and refuse_ties:
            raise UserError(f"{mention.source}: {mention.name} could be {match.path} or {match.rival}; remove one")
    return [match.path if match and not match.rival else None for match in won]


def pair_by_name(
    tree: Tree, label_files: Sequence[str], suffixes: Collection[str], refuse_ties: bool = True
) -> list[str | None]:
    """For label files that are named as their pictures."""
    mentions = [Mention(path, stem(path), tree.folder_split(_folder(path))) for path in label_files]
    return pair(tree, mentions, suffixes, refuse_ties)
