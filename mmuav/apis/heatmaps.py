"""Pictures of where a model looks."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from mmuav.checkpoints.format import read_checkpoint, restore_model
from mmuav.errors import UserError
from mmuav.inference.detector import Detector
from mmuav.inference.sources import expand
from mmuav.io.drawing import draw, jpeg
from mmuav.io.files import UniqueNames
from mmuav.io.images import as_pixels
from mmuav.io.ownership import Ledger, refuse_inside_dataset
from mmuav.models.attribution import attribute, choose_layers
from mmuav.models.building import in_scope
from mmuav.models.resolving import is_upstream
from mmuav.structures.framing import resize
from mmuav.structures.graph import OPENVINO_FILE

_MOST_PIXELS = 4096 * 2160  # at the working size: gradients need every layer's output at once
_OPACITY = 0.65


def _refuse_other_models(path: Path) -> None:
    if path.suffix.lower() in (".onnx", ".xml") or (path / OPENVINO_FILE).is_file():
        raise UserError(f"{path} is an export, which has no gradients. Give the checkpoint that it was made from.")
    meta = read_checkpoint(path)["meta"]
    if in_scope(meta["default_scope"], lambda: is_upstream(meta["model"])):
        raise UserError(f"{path} is upstream's {meta['model']['type']}. Heat maps need an mmuav.UAVDetector.")


class HeatMapper:
    """Call it with a BGR array or an image's path to get a map [H, W] from 0 to 1, in that image's pixels.

    The map's peak is 1 if anything is detected, and else the best score's share of the threshold.
    """

    def __init__(
        self,
        model: str | Path,
        layers: Sequence[str] = (),
        class_name: str | None = None,
        score_thr: float | None = None,
    ) -> None:
        _refuse_other_models(Path(model))
        self.detector = Detector(model, score_thr, backend="torch")
        classes = self.detector.classes
        if class_name is not None and class_name not in classes:
            raise UserError(f"{model} has no class {class_name!r}. It has: {', '.join(classes)}")
        self.label = None if class_name is None else classes.index(class_name)
        self.model = restore_model(model)[0].requires_grad_(False)  # the detector's own is folded
        for module in self.model.modules():
            if getattr(module, "with_cp", False):
                module.with_cp = False  # upstream's checkpointing gives no gradients for inner layers
        self.layers = choose_layers(self.model, layers)

    def __call__(self, image: Any) -> np.ndarray:
        image = as_pixels(image)
        framing, (height, width) = self.detector.framing, image.shape[:2]
        across, down = framing.scaled_size(width, height)
        if across * down > _MOST_PIXELS:
            raise UserError(f"Heat maps take at most {_MOST_PIXELS:,} pixels, not {across} x {down}. Cut the image.")
        frames = torch.from_numpy(framing.pad(framing.scale(image)))[None].permute(0, 3, 1, 2)
        heat, best = attribute(self.model, self.model.data_preprocessor.normalise(frames), self.layers, self.label)
        confidence = min(best / self.detector.score_thr, 1) if self.detector.score_thr else 1
        return resize(heat[:down, :across].numpy() * confidence, width, height)

    def picture(self, image: Any) -> np.ndarray:
        """The map over the image, with the detections."""
        image = as_pixels(image)
        heat = self(image)
        colours = cv2.applyColorMap(cv2.convertScaleAbs(heat, alpha=255), cv2.COLORMAP_TURBO)
        opacity = np.minimum(3 * heat, _OPACITY)
        found = self.detector(image)
        if self.label is not None:
            found = found[found.labels == self.label]
        labels = found.labels.tolist()
        captions = [f"{self.detector.classes[label]} {score:.2f}" for label, score in zip(labels, found.scores)]
        return draw(cv2.blendLinear(colours, image, opacity, 1 - opacity), found.boxes, labels, captions)


def write_heatmaps(
    model: str | Path, images: Sequence[str | Path], out: str | Path, **options: Any
) -> tuple[list[Path], list[str]]:
    """`images` are files, folders or globs, and `options` are `HeatMapper`'s. Gives the files and the layers shown."""
    refuse_inside_dataset(Path(out))
    sources = expand(map(str, images))
    if others := [source.name for source in sources if source.kind != "image"]:
        raise UserError(f"{others[0]}: heat maps take images, not videos or cameras")
    mapper = HeatMapper(model, **options)
    names = UniqueNames()
    files, failures = [], []
    for source in tqdm(sources, unit="image", mininterval=1, delay=1, leave=False):
        stem = names.take(os.fsencode(Path(source.name).stem)[:200].decode(errors="ignore"))
        try:
            files.append(Ledger(Path(out)).write(f"{stem}_heat.jpg", jpeg(mapper.picture(source.name))))
        except UserError as error:
            failures.append(str(error) if source.name in str(error) else f"{source.name}: {error}")
    if failures:
        raise UserError("\n".join([*failures, f"Wrote the other {len(files)} to {out}"]))
    return files, mapper.layers
