import os

import pytest
import torch
from helpers import ROOT, write

from mmuav import Detector
from mmuav.errors import UserError
from mmuav.zoo import ASSETS


class Trap:
    def __reduce__(self):
        return os.makedirs, ("sprung",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda meta: meta.update(extra=Trap()), "run pickled code"),
        (lambda meta: meta["model"].update(neck=dict(type="os.makedirs", name="sprung")), "no registry component"),
        (
            lambda meta: meta["model"].update(neck=dict(type="subprocess.Popen", args=["mkdir", "sprung"])),
            "no registry",
        ),
        (lambda meta: meta["model"]["neck"].update(_scope_="os"), "scope"),
        (lambda meta: meta.update(format_version=99), "newer mmuav"),
        (lambda meta: meta.pop("format_version"), "no format version"),
    ],
)
def test_refused_by_name(trained, change, message):
    checkpoint = torch.load(trained / "best.pth", weights_only=True)
    change(checkpoint["meta"])
    torch.save(checkpoint, "changed.pth")
    with pytest.raises(UserError, match=f"changed.pth.*{message}"):
        Detector("changed.pth")
    assert not os.path.exists("sprung")


@pytest.mark.parametrize("name", ["model.pth", "model.onnx", "model.xml"])
@pytest.mark.parametrize("length", [0, 5000])
def test_a_damaged_model_is_named(trained, tmp_path, name, length):
    with pytest.raises(UserError, match=name):
        Detector(write(tmp_path / name, (trained / "best.pth").read_bytes()[:length]))


@pytest.mark.parametrize("name", ["model.pth", "model.onnx"])
def test_files_of_format_version_1_still_give_their_boxes(name):
    detector = Detector(ROOT / "tests/released/v1" / name)
    found = detector(ASSETS / "sample/images/val/V_DRONE_108_076.jpg")
    assert found.boxes[0] == pytest.approx([366.9, 116.3, 406.5, 145.1], abs=1.5)
    assert (detector.classes[found.labels[0]], found.scores[0]) == ("drone", pytest.approx(0.54, abs=0.05))
