"""Parameter groups."""

from typing import Any

from mmengine import optim
from mmengine.model import is_model_wrapper
from torch import nn

from mmuav.errors import UserError, refuse_unread
from mmuav.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS

_ROLES = ("matrix", "scale", "bias")
_PARAMWISE = (
    "custom_keys", "bias_lr_mult", "bias_decay_mult", "norm_decay_mult", "dwconv_decay_mult", "flat_decay_mult",
    "dcn_offset_lr_mult", "bypass_duplicate",
)  # fmt: skip


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class DecayGroupsConstructor(optim.DefaultOptimWrapperConstructor):
    """Kernels and matrices decay; scales and biases do not, and biases may warm up their own way.

    What `paramwise_cfg` says of a parameter, by upstream's rules, comes before that.
    """

    def _paramwise(self, model: nn.Module) -> dict[nn.Parameter, dict]:
        refuse_unread("optim_wrapper.paramwise_cfg", self.paramwise_cfg, _PARAMWISE)
        for key in self.paramwise_cfg.get("custom_keys", ()):
            if not any(key in name for name, _ in model.named_parameters()):
                raise UserError(f"optim_wrapper.paramwise_cfg.custom_keys: no parameter's name contains {key!r}")
        groups: list[dict] = []
        if self.paramwise_cfg:
            self.add_params(groups, model)
        return {group.pop("params")[0]: group for group in groups}

    def __call__(self, model: Any) -> optim.OptimWrapper:
        model = model.module if is_model_wrapper(model) else model
        paramwise = self._paramwise(model)
        # Upstream makes a group of each parameter. Joining equal ones lets the optimiser batch them.
        groups: dict[str, dict] = {}
        for name, weight in model.named_parameters():
            if weight.requires_grad:
                role = "matrix" if weight.ndim > 1 else "bias" if name.endswith("bias") else "scale"
                decay = {} if role == "matrix" else dict(weight_decay=0.0)
                options = dict(role=role) | decay | paramwise.get(weight, {})
                groups.setdefault(repr(options), dict(options, params=[]))["params"].append(weight)
        params = sorted(groups.values(), key=lambda group: _ROLES.index(group["role"]))
        optimizer = OPTIMIZERS.build({**self.optimizer_cfg, "params": params})
        return OPTIM_WRAPPERS.build({"type": "OptimWrapper", **self.optim_wrapper_cfg, "optimizer": optimizer})
