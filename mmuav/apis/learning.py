"""Fine-tuning on a site's marked alerts, and what that changed on examples that it never saw."""

import itertools
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from mmuav.apis.exporting import export
from mmuav.apis.training import train
from mmuav.checkpoints.format import BEST, find_checkpoint, read_checkpoint, spec_of
from mmuav.data.classes import class_key
from mmuav.data.pixels import read_record
from mmuav.data.reading import SAMPLE, read_corpus
from mmuav.data.recognition import read_dataset
from mmuav.data.records import Corpus, Record, spread
from mmuav.errors import UserError
from mmuav.inference.detector import BUNDLED_MODEL, Detector
from mmuav.inference.tracked import SAME_OBJECT, WEAK
from mmuav.io.drawing import jpeg
from mmuav.structures.detections import merge
from mmuav.structures.graph import OPENVINO_FILE
from mmuav.watch import marks
from mmuav.watch.service import site_detector
from mmuav.watch.site import Site

EXPORT = "model.onnx"
_RECIPE = "kestrel_n"  # for its data and schedule. The model and its framing are the checkpoint's
_RATE = 0.002
_DRAWN = dict(type="mmuav.DrawnCropDataset", drawn=1.0, thermal=0.1)
_PATCH = 96  # pixels at the working size: the side of a crop
_MARKS_SHARE = 0.5  # as many copies of the marks as this share of the other data's images
_MOST_COPIES, _MOST_SCORED = 500, 500


class Mistakes(NamedTuple):
    false_alerts: int
    misses: int
    wrong_classes: int


@dataclass(frozen=True)
class Comparison:
    data: str
    held_out: bool
    images: int
    objects: int
    before: Mistakes
    after: Mistakes


def count_mistakes(detector: Detector, records: Sequence[Record], classes: Sequence[str]) -> Mistakes:
    """An object is found by a detection whose centre is in its box. Any other detection is a false alert."""
    false_alerts = misses = wrong_classes = 0
    for record in records:
        found = merge(detector(read_record(record)), SAME_OBJECT, across_classes=True)
        centres = (found.boxes[:, None, :2] + found.boxes[:, None, 2:]) / 2
        inside = ((centres >= record.boxes[:, :2]) & (centres <= record.boxes[:, 2:])).all(2)  # [found, labelled]
        false_alerts += int((~inside.any(1)).sum())
        for hits, label in zip(inside.T[~record.crowd], record.labels[~record.crowd]):
            misses += not hits.any()
            if hits.any():
                wrong_classes += class_key(detector.classes[found.labels[hits][0]]) != class_key(classes[label])
    return Mistakes(false_alerts, misses, wrong_classes)


def _compare(name: str, corpus: Corpus, before: Detector, after: Detector) -> Comparison:
    """On the val split, or on what was learnt from if there is too little to have one."""
    held_out = corpus.splits.get("val")
    records = spread(held_out or corpus.splits["train"], _MOST_SCORED)
    objects = sum(int((~record.crowd).sum()) for record in records)
    mistakes = (count_mistakes(detector, records, corpus.classes) for detector in (before, after))
    return Comparison(name, bool(held_out), len(records), objects, *mistakes)


def _starting_weights(site: Site) -> Path:
    if site.model is None:
        return BUNDLED_MODEL.with_suffix(".pth")
    model = Path(site.model)
    if model.suffix not in (".onnx", ".xml") and not (model / OPENVINO_FILE).exists():
        return find_checkpoint(model)
    if model.name == EXPORT and model.with_name(BEST).exists():  # an earlier round's
        return model.with_name(BEST)
    raise UserError(f"{model} is an export, which cannot be trained. Name its checkpoint with --weights.")


def _repeated_mistake(image: np.ndarray, detector: Detector) -> np.ndarray:
    """A frame papered with the spot that the model takes for an object. Crops of the real one would seldom hit it."""
    if not len(found := detector(image)):
        return image
    height, width = image.shape[:2]
    box, scale = found.boxes[0], width / detector.framing.scaled_size(width, height)[0]
    side = int(max(_PATCH * scale, 2 * (box[2:] - box[:2]).max()))
    left, top = np.maximum((box[:2] + box[2:] - side) / 2, 0).astype(int)
    patch = image[top : top + side, left : left + side]
    return np.pad(patch, [(0, height - len(patch)), (0, width - patch.shape[1]), (0, 0)], "symmetric")


def _write_lessons(folder: Path, corpus: Corpus, copies: int, detector: Detector) -> None:
    """The marks' training split, repeated until it carries weight. Its val is made of the same frames."""
    records = corpus.splits["train"]
    for split, count in (("train", max(copies, 2 * len(records))), ("val", min(len(records), 16))):
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for number, record in enumerate(itertools.islice(itertools.cycle(records), count)):
            source, image = Path(record.path), folder / f"images/{split}/{split}{number}.jpg"
            if not len(record.boxes) and number // len(records) % 4:
                image.write_bytes(jpeg(_repeated_mistake(read_record(record), detector)))
            else:
                shutil.copyfile(source, image)
            shutil.copyfile(
                source.parents[2] / f"labels/train/{source.stem}.txt", folder / f"labels/{split}/{image.stem}.txt"
            )
    (folder / "data.yaml").write_text(
        yaml.safe_dump(dict(train="images/train", val="images/val", names=corpus.classes))
    )


def _read_marks(site: Site) -> Corpus:
    root = site.out / marks.FOLDER
    if not any(root.glob("images/train/*.jpg")):
        raise UserError(f"{root}: no marks to learn from. Mark alerts on the page.")
    return read_dataset(root.absolute(), 1)  # which holds out nothing of its own accord


def learn(
    site: Site, out: Path, weights: Path | None = None, data: Sequence[str] | None = None, steps: int = 400
) -> list[Comparison]:
    """Writes a training run to `out`, and its export. `data` is mixed in, so that the model keeps what it knew.

    By default that is the bundled sample, for a model with its classes.
    """
    marked, before = _read_marks(site), site_detector(site)
    weights = weights or _starting_weights(site)
    checkpoint = read_checkpoint(weights)
    spec = spec_of(checkpoint)
    same_classes = {*map(class_key, read_corpus(SAMPLE).classes)} == {*map(class_key, before.classes)}
    if data is None:
        data = [SAMPLE] if same_classes else []
    known = read_corpus(data) if data else None
    if not known and not any(len(record.boxes) for record in marked.splits["train"]):
        raise UserError("False alerts alone would teach the model to find nothing. Name its training data with --data.")
    copies = min(int(_MARKS_SHARE * len(known.splits.get("train", []))), _MOST_COPIES) if known else 0
    with tempfile.TemporaryDirectory() as folder:
        _write_lessons(Path(folder), marked, copies, site_detector(replace(site, score_thr=WEAK * before.score_thr)))
        options = {
            "model": dict(_delete_=True, **checkpoint["meta"]["model"]),
            "framing": dict(size=spec.size, max_zoom=spec.max_zoom),
            "train_dataloader.dataset.crop": _PATCH,
            "optim_wrapper.optimizer.lr": _RATE,
            "train_cfg.val_interval": steps,
        }
        if same_classes:  # the bundled model knows most drones from drawings alone, and would forget them
            options |= {f"train_dataloader.dataset.{key}": value for key, value in _DRAWN.items()}
        train(_RECIPE, [folder, *data], work_dir=out, steps=steps, weights=weights, options=options)
    export(out, out / EXPORT)
    after = site_detector(replace(site, model=str(out / EXPORT), backend="auto"))
    corpora = {"marks": marked} | ({" + ".join(data): known} if known else {})
    return [_compare(name, corpus, before, after) for name, corpus in corpora.items()]
