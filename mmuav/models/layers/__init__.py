"""Blocks. Each takes `in_channels`, as a plugin of an upstream backbone must."""

from mmuav.models.layers.c2psa import C2PSA
from mmuav.models.layers.c3k2 import Bottleneck, C3k, C3k2, C3k2RC, C3k2RVB
from mmuav.models.layers.cbam import CBAM, ResCBAM
from mmuav.models.layers.conv import Conv
from mmuav.models.layers.csa import CSA
from mmuav.models.layers.rvb import RVB
from mmuav.models.layers.sppf import SPPF
from mmuav.models.layers.weighted_sum import WeightedSum

__all__ = [
    "C2PSA", "CBAM", "CSA", "RVB", "SPPF", "Bottleneck", "C3k", "C3k2", "C3k2RC", "C3k2RVB", "Conv", "ResCBAM",
    "WeightedSum",
]  # fmt: skip
