from torch import nn

from mmuav.registry import MODELS


def optional_block(config: dict | None, channels: int) -> nn.Module:
    """The registered block that `config` names, keeping `channels`; without one, the identity."""
    return MODELS.build(config, default_args=dict(in_channels=channels)) if config else nn.Identity()
