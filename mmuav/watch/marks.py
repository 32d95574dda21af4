"""The operator's verdicts on alerts, kept as a YOLO dataset."""

import threading
from pathlib import Path

import yaml

from mmuav.errors import UserError
from mmuav.io.files import replacing, write_text
from mmuav.watch.store import Event

FOLDER = "marks"
_HELD_OUT_EVERY = 4


class Marks:
    """A false alert is a frame with no label. Of each verdict, the second example and every fourth after it is val."""

    def __init__(self, out: Path, classes: list[str]) -> None:
        self.root = out / FOLDER
        self._classes = classes
        self._lock = threading.Lock()

    def _labels(self, split: str, name: str) -> Path:
        return self.root / "labels" / split / f"{name}.txt"

    def _image(self, split: str, name: str) -> Path:
        return self.root / "images" / split / f"{name}.jpg"

    def _split_of(self, name: str) -> str | None:
        return next((split for split in ("train", "val") if self._image(split, name).exists()), None)

    def _names(self) -> list[str]:
        """Only ever added to, so that earlier labels keep their meaning under another model."""
        path = self.root / "data.yaml"
        names = list(
            dict.fromkeys([*(yaml.safe_load(path.read_bytes())["names"] if path.exists() else []), *self._classes])
        )
        write_text(path, yaml.safe_dump(dict(train="images/train", val="images/val", names=names), allow_unicode=True))
        return names

    def put(self, alert: Event, frame: Path, label: str | None, earlier: int) -> None:
        """`label` is the object's true class, or None for a false alert. `earlier` marks have this verdict."""
        name = alert["id"]
        with self._lock:
            split = self._split_of(name)
            if not split and not frame.exists():
                raise UserError("This alert's frame is no longer kept, so it cannot be marked.")
            names, row = self._names(), ""
            if label is not None:
                x1, y1, x2, y2 = alert["box"]
                width, height = alert["width"], alert["height"]
                shape = (x1 + x2) / 2 / width, (y1 + y2) / 2 / height, (x2 - x1) / width, (y2 - y1) / height
                row = f"{names.index(label)} {' '.join(f'{value:.6f}' for value in shape)}\n"
            place = split or ("val" if earlier % _HELD_OUT_EVERY == 1 else "train")
            write_text(self._labels(place, name), row)  # first, since an image with no label counts as background
            if not split:
                with replacing(self._image(place, name)) as stream:
                    stream.write(frame.read_bytes())

    def remove(self, name: str) -> None:
        with self._lock:
            if split := self._split_of(name):
                self._image(split, name).unlink()
                self._labels(split, name).unlink(missing_ok=True)
