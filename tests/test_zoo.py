import pytest
import torch
from helpers import zoo_model

from mmuav.engine.config import load_config
from mmuav.engine.measuring import model_size
from mmuav.zoo import ZOO_ROOT, zoo_configs, zoo_entries

ENTRIES = {entry["Name"]: entry for entry in zoo_entries()}


def test_the_index_lists_every_config():
    assert {name: ZOO_ROOT / entry["Config"] for name, entry in ENTRIES.items()} == zoo_configs()


@pytest.mark.parametrize("name", ENTRIES)
def test_every_config_takes_a_step_and_has_its_listed_size(name):
    model = zoo_model(name).train()
    losses = model(torch.rand(2, 3, 64, 64), dict(bboxes_labels=torch.tensor([[0, 0, 10, 10, 30, 40.0]])), "loss")
    sum(losses.values()).backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in model.parameters())
    size, listed = model_size(load_config(name)), ENTRIES[name]["Metadata"]
    assert (size["parameters"], size["gflops"] * 1e9) == (listed["Parameters"], pytest.approx(listed["FLOPs"], abs=1e7))
