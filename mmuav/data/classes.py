"""Matching, renaming, merging and dropping classes by name."""

from collections.abc import Iterable, Mapping, Sequence

from mmuav.errors import UserError

DROP = ""


def class_key(name: str) -> str:
    """Names that differ only in letter case or spacing are the same class."""
    return " ".join(name.split()).casefold()


def rename_classes(names: Sequence[str], class_map: Mapping[str, str]) -> tuple[list[str], list[int | None]]:
    """The classes left after `class_map`, and each old one's label among them: None where it was dropped."""
    new_names = {class_key(old): new.strip() for old, new in class_map.items()}
    classes: dict[str, str] = {}
    renamed = [new_names.get(class_key(name), name) for name in names]
    for name in renamed:
        if name != DROP:
            classes.setdefault(class_key(name), name)
    labels = {key: label for label, key in enumerate(classes)}
    return list(classes.values()), [labels.get(class_key(name)) for name in renamed]


def parse_class_map(entries: Iterable[str]) -> dict[str, str]:
    pairs = [entry.partition("=") for entry in entries]
    for old, equals, _ in pairs:
        if not (old and equals):
            raise UserError(f"--class-map takes OLD=NEW, or OLD= to drop a class, not {old or equals!r}")
    return {old: new for old, _, new in pairs}


def match_classes(model: Sequence[str], data: Sequence[str]) -> list[int | None]:
    """The data's label for each of the model's classes: None where the data lacks it."""
    labels = {class_key(name): label for label, name in enumerate(data)}
    matched = [labels.get(class_key(name)) for name in model]
    if all(label is None for label in matched):
        raise UserError("No class is shared, so there is no score. " + describe_mismatch(model, data))
    return matched


def describe_mismatch(model: Sequence[str], data: Sequence[str]) -> str:
    return (
        f"The model has {list(model)} and the data has {list(data)}. "
        "Give the data's classes the model's names with --class-map DATA_NAME=MODEL_NAME."
    )
