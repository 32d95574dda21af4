from collections.abc import Sequence

import torch
from torch import Tensor


def constant(values: Sequence, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """As `torch.tensor`, which would wait for all that a GPU has queued."""
    tensor = torch.tensor(values, dtype=dtype)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)
