import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F

from mmuav.models.layers import MLCA, MSCA, SCSA, LinearCBAM
from mmuav.models.layers.mlca import adaptive_average


def test_adaptive_average_is_torchs():
    for height, width, *size in np.random.default_rng(0).integers(1, 24, (50, 4)).tolist():
        x = torch.randn(2, 3, height, width)
        torch.testing.assert_close(adaptive_average(x, *size), F.adaptive_avg_pool2d(x, size))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("block", [LinearCBAM, MLCA, MSCA, SCSA])
@torch.no_grad()
def test_an_image_depends_on_no_other_and_exports_for_any_size(block):
    torch.manual_seed(0)
    module = block(16).eval()
    names = dict(input_names=["x"], dynamic_axes=dict(x={2: "height", 3: "width"}))
    torch.onnx.export(module, (torch.randn(1, 16, 8, 10),), "block.onnx", opset_version=17, dynamo=False, **names)
    for shape in ((2, 3), (7, 14), (34, 60)):
        x = torch.randn(2, 16, *shape)
        exported = onnxruntime.InferenceSession("block.onnx").run(None, dict(x=x[1:].numpy()))[0]
        torch.testing.assert_close(torch.from_numpy(exported), module(x)[1:], atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_mlca_mixes_a_gate_for_the_whole_with_one_for_each_region():
    module, x = MLCA(64), torch.randn(1, 64, 10, 10)
    for conv in (module.whole, module.local):
        conv.weight.copy_(torch.tensor([0.0, 1.0, 0.0]))
    gates = x.mean((2, 3), keepdim=True).sigmoid() + F.interpolate(F.avg_pool2d(x, 2).sigmoid(), scale_factor=2)
    torch.testing.assert_close(module(x), x * gates / 2)
