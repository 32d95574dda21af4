import numpy as np
import onnx
import pytest
import torch
from fake_cuda import GPU, FakeCuda
from helpers import mmuav, random_checkpoint, zoo_model
from mmdet.structures import DetDataSample
from mmengine.logging import MessageHub

from mmuav.apis.measuring import model_size
from mmuav.engine.config import dicts_in, load_config
from mmuav.engine.resolving import without_variables
from mmuav.models.backbones import TimmBackbone
from mmuav.models.detector import fold
from mmuav.zoo import ZOO_ROOT, zoo_configs, zoo_entries

ENTRIES = {entry["Name"]: entry for entry in zoo_entries()}
# One of each family. An export checks itself against PyTorch.
EXPORTED = ["kestrel_s", "rsb_yolov11", "rescbam_yolov11", "yolov10n_cbam", "yolov12n", "nanodet_m", "fbrt_yolo_n"]
SLOW_TO_COUNT = [
    "yolov3",
    "faster_rcnn_r50",
    "deformable_detr_r50",
    "dino_r50",
    "rtdetr_l",
    "rfdetr_nano",
    "mamba_yolo_t",
]


def test_the_index_lists_every_config():
    assert {name: ZOO_ROOT / entry["Config"] for name, entry in ENTRIES.items()} == zoo_configs()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ENTRIES)
def test_every_config_takes_a_step_and_predicts_on_a_gpu_has_its_listed_size_and_each_family_exports(name, tmp_path):
    config = without_variables(load_config(name))  # which refuses a key that nothing reads
    model, listed = zoo_model(name).train(), ENTRIES[name]["Metadata"]
    for part in model.modules():
        if isinstance(part, TimmBackbone):
            part.pretrained = False  # no download
    assert "Pretrained" not in [part.get("type") for part in dicts_in(config.model)] and not config.load_from
    model.init_weights()  # as a run does; until then the DETRs' level embeddings are whatever was in memory
    MessageHub.get_current_instance().update_info("epoch", 0)
    frames = torch.from_numpy(np.random.default_rng(0).integers(0, 255, (2, 3, 64, 64), np.uint8))
    batch = dict(inputs=frames, data_samples=dict(bboxes_labels=torch.tensor([[0, 0, 10, 10, 40, 50.0]])))
    sample = DetDataSample(metainfo=dict(img_shape=(64, 64), ori_shape=(64, 64), scale_factor=(1.0, 1.0)))
    with FakeCuda():  # which refuses a tensor that was left on the CPU
        torch.nn.Sequential(model).to(GPU)  # as a part of another module, which upstream's own `to` never hears of
        model.parse_losses(model(**model.data_preprocessor(batch, True), mode="loss"))[0].backward()
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in trained)
        assert sum(weight.numel() for weight in model.parameters()) == listed["Parameters"]
        with torch.no_grad():
            [result] = fold(model).test_step(dict(inputs=frames[:1], data_samples=[sample]))
        assert result.pred_instances.bboxes.is_cuda
    if name not in SLOW_TO_COUNT:
        assert model_size(config)["gflops"] * 1e9 == pytest.approx(listed["FLOPs"], abs=1e7)
    if name in EXPORTED:
        mmuav("export", random_checkpoint(name, tmp_path / "model.pth"), "--out", "model.onnx")
        assert "BatchNormalization" not in {node.op_type for node in onnx.load("model.onnx").graph.node}
