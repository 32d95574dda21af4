"""`mmuav export`: build in a scratch folder, check, and only then put in place."""

import copy
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from mmuav.checkpoints.format import restore_model
from mmuav.data.pixels import read_for_scoring, read_past
from mmuav.data.records import Corpus, Record, spread
from mmuav.deploy import quantise, to_onnx
from mmuav.deploy.self_check import compare
from mmuav.deploy.upstream import Unmerged
from mmuav.errors import UserError
from mmuav.evaluation.predictions import SCORING_THRESHOLD, predict
from mmuav.evaluation.scoring import Scores
from mmuav.evaluation.tables import Found
from mmuav.inference.backends import open_backend
from mmuav.inference.detector import Detector
from mmuav.io.files import contents, scratch_for
from mmuav.io.ownership import refuse_foreign
from mmuav.models.deployed import Deployed
from mmuav.models.detector import UAVDetector
from mmuav.models.preprocessor import FramePreprocessor
from mmuav.structures.graph import OPENVINO_FILE
from mmuav.structures.motion import with_motion
from mmuav.structures.spec import ModelSpec

RUNTIMES = dict(onnx="onnxruntime", tensorrt="onnxruntime", openvino="openvino")
_CALIBRATION_FRAMES, _SCORED_FRAMES = 64, 500
_FLOAT_SHARES = (0.0, 0.15, 0.4, 0.7)  # tried in turn until the loss is small enough


def _check_target(out: Path, format: str) -> None:
    if format != "openvino" and (out.suffix != ".onnx" or out.is_dir()):
        raise UserError(f"{out}: an ONNX export is a file whose name ends in .onnx")
    own = {OPENVINO_FILE, Path(OPENVINO_FILE).with_suffix(".bin").name}
    taken = out.is_file() or (out.is_dir() and contents(out) - own)
    if format == "openvino" and out.suffix != ".xml" and (taken or out.suffix in (".onnx", ".pth")):
        raise UserError(f"{out}: an OpenVINO export needs a folder of its own, or a file name that ends in .xml")
    graph = out / OPENVINO_FILE if out.is_dir() else out
    refuse_foreign(graph, b"max_candidates")  # a key of the spec, which every export carries
    if graph.suffix == ".xml" and not graph.exists():
        refuse_foreign(graph.with_suffix(".bin"))


class _Builder:
    def __init__(self, model: Any, spec: ModelSpec, format: str, scratch: Path) -> None:
        self.spec = spec
        self.format = format
        self.scratch = scratch
        self.proto = to_onnx.trace(model, spec)

    def build(self, frames: list[np.ndarray] | None = None, float_share: float = 0.0) -> Path:
        """In fp32, or in INT8 if there are `frames` to calibrate on."""
        proto, path = copy.deepcopy(self.proto), self.scratch / "model.onnx"
        if frames and self.format == "onnx":
            proto = quantise.quantise_onnx(proto, frames, float_share, self.scratch)
        onnx.save(to_onnx.finish(proto, self.spec, default_threshold=self.format == "onnx"), path)
        if self.format != "openvino":
            return path
        from mmuav.inference.backends.openvino import openvino, read_onnx

        model = read_onnx(path, simplified=True)
        if frames:
            model = quantise.quantise_openvino(model, proto, frames, float_share)
        # A loaded model maps its weights file, so each build gets a new one.
        path = Path(tempfile.mkdtemp(dir=self.scratch), OPENVINO_FILE)
        openvino.save_model(model, path, compress_to_fp16=False)
        return path


def _input_for(record: Record, detector: Detector) -> np.ndarray:
    framing, past = detector.framing, read_past(record, detector.motion_gaps)
    return detector.pad(with_motion(framing.scale(read_for_scoring(record)), past, framing))


def _quantised(builder: _Builder, exact: Path, corpus: Corpus, max_loss: float, say: Callable[[str], Any]) -> Path:
    first = next(iter(corpus.splits.values()))
    scored = spread(corpus.splits.get("val", first), _SCORED_FRAMES)

    def score(path: Path) -> tuple[Detector, float, float]:
        detector = Detector(path, SCORING_THRESHOLD, backend=RUNTIMES[builder.format])
        headline = Scores(scored, corpus.classes, Found.of(predict(detector, scored)), detector.classes).headline()
        return detector, headline["mAP_50"], headline["mAP"]

    detector, *before = score(exact)
    say(f"fp32: AP50 {before[0]:.4f}, AP {before[1]:.4f} on {len(scored)} images")
    chosen = spread(first, _CALIBRATION_FRAMES)
    frames = [_input_for(record, detector) for record in chosen]
    for share in _FLOAT_SHARES:
        _, *after = score(path := builder.build(frames, share))
        say(
            f"INT8: AP50 {after[0]:.4f}, AP {after[1]:.4f}"
            + (f", the first {share:.0%} of layers in fp32" if share else "")
        )
        if before[0] - after[0] <= max_loss:
            return path
    raise UserError(f"INT8 loses more than {max_loss} AP50, so nothing was written. Allow more with --max-loss.")


class Exporter:
    """Refuses what it can before any work is done."""

    def __init__(self, model: Path, format: str, out: Path) -> None:
        _check_target(out, format)
        if model.suffix in (".onnx", ".xml") or (model / OPENVINO_FILE).exists():
            raise UserError(f"{model} is an export already. Export from its checkpoint.")
        self.format = format
        self.out = out
        self.trained, self.spec = restore_model(model)
        if not isinstance(self.trained.data_preprocessor, FramePreprocessor):
            raise UserError(f"{model} has its own test pipeline. Export it with tools/deploy.py.")
        if not isinstance(self.trained, UAVDetector):
            if format == "tensorrt":
                raise UserError(f"{model} is an upstream detector, whose graph breaks TensorRT's rules. Use onnx.")
            self.trained = Unmerged(self.trained, self.spec).eval()
            self.spec = self.trained.spec

    def write(self, corpus: Corpus | None = None, max_loss: float = 0.01, say: Callable[[str], Any] = print) -> None:
        """With a `corpus`, INT8: calibrated on its first split, and scored on val before and after."""
        if corpus and self.format == "tensorrt":
            raise UserError("--int8 is for the formats onnx and openvino, on a CPU. TensorRT calibrates its own.")
        out = self.out
        with scratch_for(out) as scratch:
            model = self.trained if isinstance(self.trained, Unmerged) else Deployed(copy.deepcopy(self.trained))
            builder = _Builder(model, self.spec, self.format, scratch)
            path = builder.build()
            worst = compare(open_backend(path, RUNTIMES[self.format]), self.trained)
            say(f"Boxes are within {worst:.4f} px of PyTorch's")
            if corpus:
                path = _quantised(builder, path, corpus, max_loss, say)
            if self.format == "openvino":
                out = out if out.suffix == ".xml" else out / OPENVINO_FILE
                out.parent.mkdir(exist_ok=True)
                path.with_suffix(".bin").replace(out.with_suffix(".bin"))
            path.replace(out)
