import os
import warnings

import pytest
import torch
from filelock import FileLock
from helpers import make_dataset, mmuav

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)  # so that no test's weights depend on the tests before it


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Builds a named file or folder the first time that it is asked for."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root  # one for all workers

    def build(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                make(root / name)
        return root / name

    return build


@pytest.fixture(scope="session")
def data(once):
    return once("data", make_dataset)


@pytest.fixture(scope="session")
def trained(once):
    """The work directory of a Kestrel that has really learnt the synthetic scenes."""
    data = once("more_data", lambda path: make_dataset(path, 96, 16, (384, 256), sides=(5, 56)))
    options = [
        "train_dataloader.batch_size=16",
        "framing.size=1024",
        "framing.max_zoom=1",
    ]
    return once(
        "trained",
        lambda path: mmuav(
            "train", "kestrel_n", "--data", data, "--work-dir", path, "--steps", 350, "--cfg-options", *options
        ),
    )


@pytest.fixture(scope="session")
def exported(once, trained):
    return once("trained.onnx", lambda path: mmuav("export", trained, "--out", path))


@pytest.fixture(scope="session")
def ultralytics(tmp_path_factory):
    os.environ["YOLO_CONFIG_DIR"] = str(tmp_path_factory.mktemp("ultralytics"))
    import cv2
    from PIL import Image

    kept = [(Image, "open", Image.open), (cv2, "imread", cv2.imread), (cv2, "imwrite", cv2.imwrite)]
    package = pytest.importorskip("ultralytics")
    for module, name, original in kept:  # importing it patches them
        setattr(module, name, original)
    package.settings.update(sync=False)
    return package
