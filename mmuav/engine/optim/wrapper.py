"""Precision and accumulation, applied to the model from outside."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine import optim
from torch import Tensor, nn

from mmuav.engine.machine import mixed_precision
from mmuav.errors import UserError
from mmuav.registry import OPTIM_WRAPPERS

_DTYPES = {"fp32": None, "fp16": torch.float16, "bf16": torch.bfloat16}


@OPTIM_WRAPPERS.register_module()
class MixedOptimWrapper(optim.OptimWrapper):
    """Upstream's wrapper with autocast on a CPU or a GPU. `max_norm` is short for `clip_grad.max_norm`.

    Gradients are averaged over upstream's `accumulative_counts` if that is given. Otherwise they add up over
    `summed_batches`, which the schedule may change. A step with a non-finite gradient is skipped, and `failures`
    counts those in a row.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        precision: str = "auto",
        accumulative_counts: int | None = None,
        clip_grad: dict | None = None,
        max_norm: float | None = None,
    ) -> None:
        super().__init__(optimizer, accumulative_counts or 1, dict(max_norm=max_norm) if max_norm else clip_grad)
        if self.clip_grad_kwargs:  # upstream would find a wrong key only at the first update
            inspect.signature(self.clip_func).bind([], **self.clip_grad_kwargs)
        self.precision = mixed_precision() if precision == "auto" else precision
        if self.precision not in _DTYPES:
            raise UserError(f"optim_wrapper.precision must be auto, fp32, fp16 or bf16, not {precision!r}")
        self.weights: list[Tensor] = [weight for group in optimizer.param_groups for weight in group["params"]]
        self.device = self.weights[0].device.type
        self.scaler = torch.amp.GradScaler(self.device, init_scale=2.0**7, enabled=self.precision == "fp16")
        self.averages = accumulative_counts is not None
        self.summed_batches = 1
        self.pending = 0  # batches since the last update
        self.updates = 0
        self.failures = 0
        self._norm: float | None = None  # the gradients', during an update

    def should_sync(self) -> bool:
        """Whether the coming batch ends in an update. Until then, ranks keep their gradients to themselves."""
        return super().should_sync() if self.averages else self.pending + 1 >= self.summed_batches

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        enabled = self.precision != "fp32"
        with super().optim_context(model), torch.autocast(self.device, _DTYPES[self.precision], enabled=enabled):
            yield

    def update_params(self, loss: Tensor, step_kwargs: dict | None = None, zero_kwargs: dict | None = None) -> None:
        due = self.should_sync()
        self.backward(self.scaler.scale(self.scale_loss(loss)))
        self.pending += 1
        if not due:
            return
        self.scaler.unscale_(self.optimizer)
        self._norm = float(nn.utils.get_total_norm(self._gradients, foreach=True))
        if math.isfinite(self._norm):
            self.step(**(step_kwargs or {}))
            self.updates += 1
            self.failures = 0
        else:
            self.failures += 1
        self.scaler.update()
        self.zero_grad(**(zero_kwargs or {}))
        self.pending = 0
        self._norm = None

    @property
    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.weights if weight.grad is not None]

    def _clip_grad(self) -> None:
        """By the norm that is known already. Upstream would compute it again, and wait for a GPU again."""
        if self._norm is None or self.clip_grad_kwargs.keys() != {"max_norm"}:
            return super()._clip_grad()
        self.message_hub.update_scalar("train/grad_norm", self._norm)
        if self._norm > (limit := self.clip_grad_kwargs["max_norm"]):
            torch._foreach_mul_(self._gradients, limit / self._norm)

    def state_dict(self) -> dict[str, Any]:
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
