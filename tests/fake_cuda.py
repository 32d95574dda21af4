"""CPU tensors that claim to be on a GPU, under CUDA's rules for mixing devices.

Unlike the meta device they have values, so shapes may depend on data. The backward pass is not watched.
"""

import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
_MARK = "_on_fake_gpu"
# What the host can only answer once the GPU has caught up.
_WAITING = {
    "item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose", "nonzero", "argwhere",
    "unique", "unique_consecutive", "bincount", "masked_select", "__contains__",
}  # fmt: skip
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}
_FROM_VALUES = {"tensor", "as_tensor", "new_tensor"}
_SHAPE_ONLY = {"_has_compatible_shallow_copy_type", "view_as", "reshape_as", "expand_as"}


def on_gpu(tensor):
    return vars(tensor).get(_MARK, False)


def _tensors(value):
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for part in value:
            yield from _tensors(part)


def _marked(result, gpu):
    for tensor in _tensors(result):
        vars(tensor)[_MARK] = gpu
    return result


def _is_gpu(device):
    return torch.device(device).type == "cuda"


class FakeCuda(TorchFunctionMode):
    """`waits` counts the host's waits for the GPU, by file and function."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()

    def __enter__(self):
        def parameter(cls, data=None, requires_grad=True, new=nn.Parameter.__new__):  # which no mode hears of
            return _marked(new(cls, data, requires_grad), data is not None and on_gpu(data))

        self._patch = mock.patch.object(nn.Parameter, "__new__", parameter)
        self._patch.start()
        return super().__enter__()

    def __exit__(self, *error):
        self._patch.stop()
        return super().__exit__(*error)

    def _wait(self, name):
        frame = sys._getframe()
        while (path := Path(frame.f_code.co_filename)) == Path(__file__) or "torch" in path.parts:
            frame = frame.f_back
        self.waits[f"{path.name}:{frame.f_code.co_name}:{name}"] += 1

    def _attribute(self, func, args):
        name, tensor = func.__self__.__name__, args[0]
        if func.__name__ == "__set__":
            if name == "data":
                _marked(tensor, on_gpu(args[1]))
            return func(*args)
        if on_gpu(tensor) and name in ("device", "is_cuda", "is_cpu"):
            return dict(device=GPU, is_cuda=True, is_cpu=False)[name]
        return _marked(func(*args), on_gpu(tensor))

    def _move(self, name, tensor, args, kwargs):
        places = [x for x in (*args, kwargs.pop("device", None)) if isinstance(x, str | torch.device | Tensor)]
        gpu = {"cpu": False, "cuda": True}.get(name, on_gpu(tensor))
        dtypes = [x for x in (*args, kwargs.pop("dtype", None)) if isinstance(x, torch.dtype)]
        if places and isinstance(places[0], Tensor):
            gpu, dtypes = on_gpu(places[0]), [places[0].dtype]
        elif places:
            gpu = _is_gpu(places[0])
        moves = gpu != on_gpu(tensor)
        if moves and not (kwargs.get("non_blocking") or any(x is True for x in args)):
            self._wait(name)
        kwargs["copy"] = moves or kwargs.get("copy", False)
        return _marked(tensor.to(dtypes[0] if dtypes else tensor.dtype, **kwargs), gpu)

    def _index(self, name, args):
        indices = list(_tensors(args[1]))
        values = list(_tensors(args[2:3]))
        if not on_gpu(args[0]):
            if any(on_gpu(index) and index.ndim for index in indices):
                raise RuntimeError("A tensor on the CPU is indexed by one on the GPU")
            return
        if indices and any(value.ndim and not on_gpu(value) for value in values):
            raise RuntimeError("Values on the CPU are put into a tensor on the GPU")
        masks = [index for index in indices if index.dtype == torch.bool]
        fills = len(args) > 2 and not values
        if fills and len(masks) == len(indices) == 1:
            return  # becomes masked_fill
        if masks or (fills and indices) or not all(on_gpu(index) == bool(index.ndim) for index in indices):
            self._wait(name)

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = func.__name__, dict(kwargs or {})
        if name in ("__get__", "__set__"):
            return self._attribute(func, args)
        if name == "_shape_as_tensor":  # always on the CPU
            return func(*args)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, args[0], args[1:], kwargs)
        tensors = list(_tensors([args, list(kwargs.values())]))
        gpu = any(map(on_gpu, tensors))
        if name in _INDEXING:
            self._index(name, args)
            gpu = on_gpu(args[0])
        elif name == "copy_" or name in _SHAPE_ONLY or name.startswith("new_"):
            gpu = on_gpu(args[0])
        elif gpu and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the GPU is converted to NumPy")
        elif gpu and any(tensor.ndim and not on_gpu(tensor) for tensor in tensors):
            raise RuntimeError(f"{name} is given tensors on both the GPU and the CPU")
        if kwargs.get("device") is not None:
            gpu, kwargs["device"] = _is_gpu(kwargs["device"]), "cpu"
        counted_by_data = name == "repeat_interleave" and isinstance(args[-1], Tensor) and "output_size" not in kwargs
        if gpu and (name in _WAITING | _FROM_VALUES or counted_by_data or (name == "where" and len(args) == 1)):
            self._wait(name)
        result = func(*args, **kwargs)
        return _marked(result, gpu) if gpu else result
