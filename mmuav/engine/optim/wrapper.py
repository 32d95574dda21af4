"""Precision, accumulation and parameter groups, applied to the model from outside."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine import optim
from mmengine.model import is_model_wrapper
from torch import Tensor, nn

from mmuav.engine.machine import mixed_precision
from mmuav.errors import UserError
from mmuav.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS

_DTYPES = {"fp32": None, "fp16": torch.float16, "bf16": torch.bfloat16}


@OPTIM_WRAPPERS.register_module()
class MixedOptimWrapper(optim.OptimWrapper):
    """Autocast on a CPU or a GPU. Gradients add up over `accumulate` batches, which the schedule may change.

    A step with a non-finite gradient is skipped; `failures` counts those in a row.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, precision: str = "auto", max_norm: float = 10.0) -> None:
        super().__init__(optimizer)
        self.precision = mixed_precision() if precision == "auto" else precision
        if self.precision not in _DTYPES:
            raise UserError(f"optim_wrapper.precision must be auto, fp32, fp16 or bf16, not {precision!r}")
        self.max_norm = max_norm
        self.weights: list[Tensor] = [weight for group in optimizer.param_groups for weight in group["params"]]
        self.device = self.weights[0].device.type
        self.scaler = torch.amp.GradScaler(self.device, init_scale=2.0**7, enabled=self.precision == "fp16")
        self.accumulate, self.pending, self.updates, self.failures = 1, 0, 0, 0

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with torch.autocast(self.device, _DTYPES[self.precision], enabled=self.precision != "fp32"):
            yield

    def update_params(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        self.scaler.scale(loss).backward()
        self.pending += 1
        if self.pending < self.accumulate:
            return
        self.scaler.unscale_(self.optimizer)
        if nn.utils.clip_grad_norm_(self.weights, self.max_norm, foreach=True).isfinite():
            self.scaler.step(self.optimizer)
            self.updates, self.failures = self.updates + 1, 0
        else:
            self.failures += 1
        self.scaler.update()
        self.zero_grad()
        self.pending = 0

    def state_dict(self) -> dict:
        gradients = [weight.grad for weight in self.weights]  # of a half-accumulated step
        counts = (self.pending, self.updates)
        return dict(optimizer=super().state_dict(), scaler=self.scaler.state_dict(), counts=counts, gradients=gradients)

    def load_state_dict(self, state_dict: dict) -> None:
        super().load_state_dict(state_dict["optimizer"])
        self.pending, self.updates = state_dict["counts"]
        if bool(state_dict["scaler"]) != self.scaler.is_enabled():
            self.pending = 0  # another machine's gradients have another scale
            return
        self.scaler.load_state_dict(state_dict["scaler"])
        for weight, gradient in zip(self.weights, state_dict["gradients"], strict=True):
            weight.grad = None if gradient is None else torch.empty_like(weight).copy_(gradient)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class DecayGroupsConstructor:
    """Three groups: kernels and matrices, which alone decay; scales; and biases, which may warm up their own way."""

    def __init__(self, optim_wrapper_cfg: dict, paramwise_cfg: dict | None = None) -> None:
        if paramwise_cfg:
            raise UserError("paramwise_cfg needs optim_wrapper.constructor='DefaultOptimWrapperConstructor'")
        self.config = dict(optim_wrapper_cfg)

    def __call__(self, model: Any) -> optim.OptimWrapper:
        groups: dict[str, list[Tensor]] = dict(matrix=[], scale=[], bias=[])
        for name, weight in (model.module if is_model_wrapper(model) else model).named_parameters():
            if weight.requires_grad:
                groups["matrix" if weight.ndim > 1 else "bias" if name.endswith("bias") else "scale"].append(weight)
        no_decay = dict(weight_decay=0.0)
        params = [
            dict(params=x, role=role, **({} if role == "matrix" else no_decay)) for role, x in groups.items() if x
        ]
        optimizer = OPTIMIZERS.build({**self.config["optimizer"], "params": params})
        return OPTIM_WRAPPERS.build({**self.config, "optimizer": optimizer})
