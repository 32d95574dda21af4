"""Export through MMDeploy, and run what it made on its own back end."""

import importlib.util
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config

from mmuav.checkpoints import find_checkpoint
from mmuav.compat.mmdeploy_export import torchscript_exporter
from mmuav.compat.telemetry import import_without_telemetry
from mmuav.deploy.self_check import largest_difference
from mmuav.engine.config import dicts_in, load_config
from mmuav.engine.fit import fit_to_checkpoint
from mmuav.errors import UserError, import_extra


def _predict(processor: Any, model: Any, image: str) -> tuple[np.ndarray, ...]:
    with torch.no_grad():
        found = model.test_step(processor.create_input(image)[0])[0].pred_instances
    return found.bboxes.cpu().numpy(), found.scores.cpu().numpy(), found.labels.cpu().numpy()


def deploy(deploy_path: str, config_name: str, checkpoint: str, image: str, work_dir: Path, device: str) -> list[str]:
    """Write the ONNX file, and the back end's own where it has one. Gives what the user should be told."""
    apis, utils = (import_extra(f"mmdeploy.{name}", "mmdeploy") for name in ("apis", "utils"))
    for path in (deploy_path, image):
        if not Path(path).is_file():
            raise UserError(f"{path}: no such file")
    deploy_config, config = Config.fromfile(deploy_path), load_config(config_name)
    checkpoint = str(find_checkpoint(checkpoint))
    fit_to_checkpoint(config, checkpoint)
    for part in dicts_in(config.test_pipeline):
        if part.get("type") == "mmuav.Letterbox":
            part["canvas"] = utils.get_input_shape(deploy_config)
    backend, name = utils.get_backend(deploy_config).value, utils.get_ir_config(deploy_config)["save_file"]
    work_dir.mkdir(parents=True, exist_ok=True)
    # Its OpenVINO back end needs tools that OpenVINO has removed, and its TensorRT rewrites need plugins.
    portable = deploy_config.copy()
    portable.backend_config = dict(type="onnxruntime")
    with tempfile.TemporaryDirectory(prefix=".partial", dir=work_dir) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with torchscript_exporter():
            apis.torch2onnx(image, scratch, name, portable, config, checkpoint, "cpu")
        processor = apis.build_task_processor(config, portable, "cpu")
        exported = _predict(processor, processor.build_backend_model([f"{scratch}/{name}"]), image)
        reference = _predict(processor, processor.build_pytorch_model(checkpoint), image)
        height, width = processor.create_input(image)[0]["data_samples"][0].ori_shape
        floor = max(
            exported[1].min(initial=1), deploy_config.codebase_config.post_processing.get("score_threshold") or 0
        )
        clipped = (exported[0].clip(0, [width, height] * 2), *exported[1:])
        worst = largest_difference(clipped, reference, floor if len(exported[1]) else 0.05, "MMDeploy")
        onnx_file = Path(scratch, name).replace(work_dir / name)
    notes = [f"Wrote {onnx_file}. On MMDeploy's ONNX Runtime back end, boxes are within {worst:.4f} px of PyTorch's."]
    if backend == "openvino":
        openvino = import_without_telemetry("openvino")
        openvino.save_model(
            openvino.Core().read_model(onnx_file), onnx_file.with_suffix(".xml"), compress_to_fp16=False
        )
        notes.append(f"Wrote {onnx_file.with_suffix('.xml')}")
    elif backend == "tensorrt" and not importlib.util.find_spec("tensorrt"):
        notes.append(f"TensorRT is not installed, so no engine was built. On the target: trtexec --onnx={name} --fp16")
    elif backend != "onnxruntime":
        from mmdeploy.apis.utils import to_backend

        notes += [
            f"Wrote {file}"
            for file in to_backend(backend, [str(onnx_file)], str(work_dir), deploy_config, device=device)
        ]
    return notes
