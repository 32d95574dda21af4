import helpers
import pytest
import torch
from helpers import CLASSES, ROOT, put, sky, write
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData

import mmuav
from mmuav.errors import UserError
from mmuav.models.layers import CSA, ResCBAM

mmuav.register_all_modules()


def one_step(model):
    from mmdet.structures import DetDataSample

    shapes = dict.fromkeys(("img_shape", "pad_shape", "ori_shape", "batch_input_shape"), (128, 128))
    sample = DetDataSample(metainfo=dict(scale_factor=(1, 1), **shapes))
    sample.gt_instances = InstanceData(bboxes=torch.tensor([[20.0, 20, 70, 80]]), labels=torch.tensor([0]))
    images = torch.rand(2, 3, 128, 128)
    model.parse_losses(model(images, [sample, sample], "loss"))[0].backward()
    with torch.no_grad():
        return model.eval()(images[:1], [sample], "predict")[0].pred_instances


@pytest.mark.parametrize(
    "name",
    ["C3k2", "C3k", "SPPF", "C2PSA", "CBAM", "ResCBAM", "CSA", "RVB", "C3k2RVB", "C3k2RC", "A2C2f", "CIB", "MSCA"],
)
def test_blocks_build_from_mmdets_registry(name):
    from mmdet.registry import MODELS

    assert MODELS.build(dict(type=f"mmuav.{name}", in_channels=64))(torch.rand(2, 64, 8, 8)).shape == (2, 64, 8, 8)


def test_plugins_and_neck_in_a_stock_detector(tmp_path):
    from mmdet.registry import MODELS

    example = helpers.documented_files()["retinanet.py"]
    with DefaultScope.overwrite_default_scope("mmdet"):
        model = MODELS.build(Config.fromfile(write(tmp_path / "retinanet.py", example)).model)
    one_step(model)
    ours = [module for module in model.backbone.modules() if isinstance(module, CSA | ResCBAM)]
    assert {type(module) for module in ours} == {CSA, ResCBAM}
    assert all(weight.grad is not None for module in (*ours, model.neck) for weight in module.parameters())


def test_plugin_in_an_mmyolo_backbone():
    from mmyolo.registry import MODELS

    plugins = [dict(cfg=dict(type="mmuav.ResCBAM"), stages=(False, True, True, False))]
    backbone = MODELS.build(
        dict(type="mmyolo.YOLOv8CSPDarknet", widen_factor=0.25, deepen_factor=0.33, plugins=plugins)
    )
    assert sum(isinstance(module, ResCBAM) for module in backbone.modules()) == 2
    assert len(backbone(torch.rand(2, 3, 64, 64))) == 3


def test_backbone_neck_and_head_in_a_stock_detector():
    from mmdet.registry import MODELS

    config = Config(
        dict(
            type="mmyolo.YOLODetector",
            backbone=dict(type="mmuav.YOLOv11Backbone"),
            neck=dict(type="mmuav.YOLOv11PAN", in_channels=[128, 128, 256]),
            bbox_head=dict(type="mmuav.YOLOv11Head", num_classes=2, in_channels=[64, 128, 256], strides=[8, 16, 32]),
            test_cfg=dict(score_thr=0.0, max_per_img=7),
        )
    )
    assert one_step(MODELS.build(config.to_dict())).bboxes.shape == (7, 4)


def test_an_operator_without_a_stand_in_is_named():
    from mmcv.ops import box_iou_rotated, nms

    assert nms(torch.tensor([[0.0, 0, 9, 9], [1, 1, 9, 9]]), torch.tensor([0.5, 0.9]), 0.5)[1].tolist() == [1]
    with pytest.raises(NotImplementedError, match="box_iou_rotated"):
        box_iou_rotated(torch.rand(1, 5), torch.rand(1, 5))


@pytest.mark.filterwarnings("ignore")
def test_inheriting_and_init_detector(tmp_path):
    from mmdet.apis import init_detector

    path = write(tmp_path / "mine.py", '_base_ = "mmuav::rsb_yolov11.py"\nmodel = dict(bbox_head=dict(num_classes=5))')
    assert init_detector(str(path), device="cpu").bbox_head.num_classes == 5


@pytest.mark.filterwarnings("ignore")
def test_mmdets_inference_gives_the_detectors_boxes(trained, tmp_path):
    from mmdet.apis import DetInferencer, inference_detector, init_detector

    image = put(sky(300, 200), [100, 80, 120, 96], 1)
    expected, files = mmuav.Detector(trained)(image), (str(trained / "config.py"), str(trained / "best.pth"))
    model = init_detector(*files, device="cpu")
    assert model.dataset_meta["classes"] == CLASSES
    for source in (str(write(tmp_path / "a.png", image)), image):
        found = inference_detector(model, source).pred_instances
        assert found.bboxes[0].tolist() == pytest.approx(expected.boxes[0].tolist(), abs=0.01)
    predictions = DetInferencer(*files, device="cpu", show_progress=False)(image, out_dir="drawn")["predictions"][0]
    assert predictions["bboxes"][0] == pytest.approx(expected.boxes[0].tolist(), abs=0.01)


@pytest.mark.filterwarnings("ignore")
def test_another_class_count_raises_in_upstreams_loader(trained):
    from mmdet.apis import init_detector

    with pytest.raises(UserError, match="checkpoint has 2 classes and the config has 1"):
        init_detector(str(ROOT / "configs/kestrel/kestrel_n.py"), str(trained / "best.pth"), device="cpu")


@pytest.mark.filterwarnings("ignore")
def test_a_zoo_config_takes_the_zooms_from_the_weights(trained):
    from mmdet.apis import inference_detector, init_detector

    files = (str(ROOT / "configs/kestrel/kestrel_n.py"), str(trained / "best.pth"))
    model = init_detector(*files, device="cpu", cfg_options={"model.bbox_head.num_classes": 2})
    image = put(sky(800, 600), [200, 100, 500, 400])
    found = inference_detector(model, image).pred_instances
    assert found.bboxes[0].tolist() == pytest.approx(mmuav.Detector(trained)(image).boxes[0].tolist(), abs=0.01)


STOCK = """
_base_ = ["mmdet::_base_/models/retinanet_r50_fpn.py", "mmdet::_base_/default_runtime.py"]
model = dict(
    backbone=dict(depth=18, base_channels=8, stem_channels=8, init_cfg=None),
    neck=dict(_delete_=True, type="mmuav.SBiFPN", in_channels=[8, 16, 32, 64], out_channels=8, width=8),
    bbox_head=dict(num_classes=2, in_channels=8, feat_channels=8, anchor_generator=dict(strides=[4, 8, 16, 32])),
)
steps = ["LoadImageFromFile", "LoadAnnotations", "Resize", "PackDetInputs"]
train_dataloader = test_dataloader = dict(
    batch_size=2,
    num_workers=0,
    sampler=dict(type="DefaultSampler"),
    dataset=dict(
        type="CocoDataset",
        ann_file="coco/annotations/val.json",
        data_prefix=dict(img="coco/images/val"),
        metainfo=dict(classes=["drone", "bird"]),
        pipeline=[dict(type=step, **(dict(scale=(64, 64)) if step == "Resize" else {})) for step in steps],
    ),
)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=1)
test_cfg = dict(type="TestLoop")
test_evaluator = dict(type="mmuav.DetectionMetric")
optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.01))
param_scheduler = [dict(type="MultiStepLR", milestones=[1], end=9)]
"""


@pytest.mark.filterwarnings("ignore")
def test_a_stock_config_trains_resumes_and_tests(data, tmp_path, capsys):
    helpers.mmuav("data", "convert", data, "--format", "coco", "--out", "coco")
    config = write(tmp_path / "stock.py", STOCK)
    helpers.tool("train.py", config, "--work-dir", "run")
    helpers.tool("train.py", config, "--work-dir", "run", "--resume", "--epochs", 2)
    checkpoint = torch.load("run/epoch_2.pth", weights_only=True)
    assert checkpoint["meta"]["iter"] == 8
    assert checkpoint["training"]["optimizer"]["param_groups"][0]["lr"] == pytest.approx(0.001)
    helpers.tool("test.py", config, "run/epoch_2.pth")
    assert "mAP_50" in capsys.readouterr().out
