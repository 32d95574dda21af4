"""Export through MMDeploy, and run what it made on its own back end."""

import importlib.util
import tempfile
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from mmengine.config import Config

from mmuav.checkpoints.format import find_checkpoint, read_checkpoint, spec_of
from mmuav.compat.mmdeploy_export import torchscript_exporter
from mmuav.compat.openvino_core import lasting_core
from mmuav.compat.telemetry import import_without_telemetry
from mmuav.datasets.transforms.testing import Letterbox
from mmuav.deploy.scan_nodes import fill_in_scans
from mmuav.deploy.self_check import MAX_SCORE_OFF, largest_difference
from mmuav.engine.config import load_config
from mmuav.engine.fit import fit_to_spec, steps_of
from mmuav.errors import UserError, import_optional
from mmuav.models.resolving import is_upstream

# Its own list caps protobuf at a release that today's onnx cannot use.
REQUIREMENTS = "--no-deps mmdeploy==1.3.1 aenum grpcio multiprocess dill"


@torch.no_grad()
def _check(processor: Any, onnx_file: str, checkpoint: str, image: str, score_thr: float | None) -> float:
    """Each exported box must be one of PyTorch's candidates, and PyTorch's best must be exported.

    The merged lists are not compared, since which of two tied boxes survives is arbitrary.
    """
    model, (data, _) = processor.build_pytorch_model(checkpoint), processor.create_input(image)
    found = processor.build_backend_model([onnx_file]).test_step(data)[0].pred_instances
    scale, score_thr = data["data_samples"][0].scale_factor * 2, score_thr or model.bbox_head.settings.score_thr
    exported = (found.bboxes.numpy() * scale, found.scores.numpy(), found.labels.numpy())
    model.bbox_head.settings.nms_pre = 10**9
    expected = [
        x.numpy() for x in model.candidates(model.scan(model.data_preprocessor(data)["inputs"]), 0.99 * score_thr)
    ]
    if abs(exported[1].max(initial=score_thr) - expected[1].max(initial=score_thr)) > MAX_SCORE_OFF:
        raise UserError("The export's best score differs from PyTorch's, so it was not kept")
    return largest_difference(expected, exported, 0.0, "MMDeploy")


def deploy(deploy_path: str, config_name: str, checkpoint: str, image: str, work_dir: Path, device: str) -> list[str]:
    """Write the ONNX file, and the back end's own where it has one. Gives what the user should be told."""
    apis, utils = (import_optional(f"mmdeploy.{name}", REQUIREMENTS) for name in ("apis", "utils"))
    for path in (deploy_path, image):
        if not Path(path).is_file():
            raise UserError(f"{path}: no such file")
    deploy_config, config = Config.fromfile(deploy_path), load_config(config_name)
    checkpoint = str(find_checkpoint(checkpoint))
    if is_upstream(config.model):
        raise UserError(f"{config_name} is an upstream model. Export it with MMDeploy's own tools and configs.")
    fit_to_spec(config, spec_of(read_checkpoint(checkpoint)))
    for step in steps_of(config, Letterbox):
        step["canvas"] = utils.get_input_shape(deploy_config)
    config.test_pipeline = config.test_dataloader.dataset.pipeline
    backend, name = utils.get_backend(deploy_config).value, utils.get_ir_config(deploy_config)["save_file"]
    work_dir.mkdir(parents=True, exist_ok=True)
    # Its OpenVINO back end needs tools that OpenVINO has removed, and its TensorRT rewrites need plugins.
    portable = deploy_config.copy()
    portable.backend_config = dict(type="onnxruntime")
    with tempfile.TemporaryDirectory(prefix=".partial", dir=work_dir) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with torchscript_exporter():
            apis.torch2onnx(image, scratch, name, portable, config, checkpoint, "cpu")
        onnx.save(fill_in_scans(onnx.load(f"{scratch}/{name}")), f"{scratch}/{name}")
        processor = apis.build_task_processor(config, portable, "cpu")
        score_thr = deploy_config.codebase_config.post_processing.get("score_threshold")
        worst = _check(processor, f"{scratch}/{name}", checkpoint, image, score_thr)
        onnx_file = Path(scratch, name).replace(work_dir / name)
    notes = [f"Wrote {onnx_file}. On MMDeploy's ONNX Runtime back end, boxes are within {worst:.4f} px of PyTorch's."]
    if backend == "openvino":
        openvino = import_without_telemetry("openvino")
        openvino.save_model(lasting_core().read_model(onnx_file), onnx_file.with_suffix(".xml"), compress_to_fp16=False)
        notes.append(f"Wrote {onnx_file.with_suffix('.xml')}")
    elif backend == "tensorrt" and not importlib.util.find_spec("tensorrt"):
        notes.append(f"TensorRT is not installed, so no engine was built. On the target: trtexec --onnx={name}")
    elif backend != "onnxruntime":
        from mmdeploy.apis.utils import to_backend

        device = "cuda" if (backend, device) == ("tensorrt", "cpu") else device  # it builds on nothing else
        try:
            files = to_backend(backend, [str(onnx_file)], str(work_dir), deploy_config, device=device)
        except (AssertionError, AttributeError, RuntimeError) as error:
            raise UserError(f"Wrote {onnx_file}, but MMDeploy could not convert it for {backend}: {error}") from error
        notes += [f"Wrote {file}" for file in files]
    return notes
