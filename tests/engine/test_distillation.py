from pathlib import Path

import pytest
import torch
from helpers import make_dataset, put, quick_run, sky

from mmuav import Detector, train
from mmuav.checkpoints.format import read_checkpoint, spec_of
from mmuav.datasets.base import BatchRequest
from mmuav.errors import UserError
from mmuav.models.losses.distillation import unexplained_share


def test_a_linear_map_of_the_teacher_leaves_nothing_unexplained_and_noise_nearly_all():
    teacher, weights = torch.randn(4, 6, 16, 16), torch.rand(4, 1, 16, 16)
    mixed = torch.einsum("bchw,dc->bdhw", teacher, torch.randn(9, 6)) + 3
    assert unexplained_share(mixed, teacher, weights) < 1e-3
    assert 0.95 < unexplained_share(torch.randn(4, 9, 16, 16), teacher, weights) <= 1


@pytest.mark.parametrize("recipe", ["kestrel_n", "yolov11"])
def test_a_teacher_moves_the_student_and_leaves_no_trace_in_its_checkpoint(data, trained, recipe):
    hooks = [dict(type="mmuav.DistillationHook", teacher=str(trained))]
    runs = [quick_run(data, recipe, {"custom_hooks": chosen}) for chosen in ([], hooks)]
    alone, taught = (read_checkpoint(run.checkpoint)["state_dict"] for run in runs)
    assert alone.keys() == taught.keys()
    assert not alone["backbone.stem.conv.weight"].allclose(taught["backbone.stem.conv.weight"], atol=1e-7)
    assert runs[1].runner.message_hub.get_scalar("train/loss_features").current() > 0


def test_an_upstream_detector_can_be_a_student(data, trained):
    options = {"custom_hooks": [dict(type="mmuav.DistillationHook", teacher=str(trained))]}
    options |= {"framing.size": 64, "train_dataloader.batch_size": 2, "train_cfg.val_begin": 9}
    run = train("yolov8n", data, steps=1, options=options)
    assert 0 < run.runner.message_hub.get_scalar("train/loss_features").current() <= 5


def test_classes_to_teach_must_be_the_teacher_s(data, trained):
    hook = dict(type="mmuav.DistillationHook", teacher=str(trained), classes=["kite"])
    with pytest.raises(UserError, match=r"\['kite'\] must be among"):
        quick_run(data, options={"custom_hooks": [hook]})


def test_fine_tuning_on_drones_alone_keeps_birds_unless_told_not_to(trained, tmp_path):
    drones = make_dataset(tmp_path / "drones", 16, 4, classes=["Drone"])
    options = {"train_dataloader.batch_size": 8, "framing.size": 1024, "framing.max_zoom": 1}
    train("kestrel_n", drones, weights=trained, steps=20, work_dir="run", options=options)
    kept = train("kestrel_n", work_dir="run", resume=True, steps=30)
    detector = Detector(kept.work_dir / "last.pth", score_thr=0.25)
    found = detector(put(put(sky(160, 128), (20, 20, 36, 34), 0), (100, 70, 116, 84), 1))
    assert detector.classes == ["Drone", "bird"]
    assert {(label, box[0] > 60) for label, box in zip(found.labels, found.boxes)} == {(0, False), (1, True)}

    dropped = train("kestrel_n", drones, weights=trained, steps=1, options=options | {"keep_classes": False})
    assert spec_of(read_checkpoint(dropped.checkpoint)).classes == ["Drone"]


def test_kept_classes_are_drawn_onto_the_crops():
    drones, options = make_dataset(Path("drones"), 8, 2, classes=["drone"]), {"train_dataloader.batch_size": 2}
    runner = train("kestrel_n", drones, steps=1, weights="kestrel_n_sky", options=options).runner
    samples = runner.train_dataloader.dataset.samples(BatchRequest(0, 0, 128, range(128)))
    shown = {runner.spec.classes[label] for sample in samples for label in sample.labels}
    assert shown >= {
        "drone",
        "bird",
        "airplane",
    }
