"""Blocks. Each takes `in_channels`, as a plugin of an upstream backbone must."""

from mmuav.models.layers.a2c2f import A2C2f
from mmuav.models.layers.c2psa import C2PSA
from mmuav.models.layers.c3k2 import Bottleneck, C3k, C3k2, C3k2RC, C3k2RVB
from mmuav.models.layers.cbam import CBAM, LinearCBAM, ResCBAM
from mmuav.models.layers.cib import CIB
from mmuav.models.layers.conv import Conv
from mmuav.models.layers.csa import CSA
from mmuav.models.layers.fbrt import FCM, MKP, GroupedDown
from mmuav.models.layers.mamba import VSSBlock
from mmuav.models.layers.mlca import MLCA
from mmuav.models.layers.msca import MSCA
from mmuav.models.layers.rvb import RVB
from mmuav.models.layers.scdown import SCDown
from mmuav.models.layers.scsa import SCSA
from mmuav.models.layers.sppf import SPPF
from mmuav.models.layers.weighted_sum import WeightedSum

__all__ = [
    "C2PSA", "CBAM", "CIB", "CSA", "FCM", "MKP", "MLCA", "MSCA", "RVB", "SCSA", "SPPF", "A2C2f", "Bottleneck", "C3k",
    "C3k2", "C3k2RC", "C3k2RVB", "Conv", "GroupedDown", "LinearCBAM", "ResCBAM", "SCDown", "VSSBlock", "WeightedSum",
]  # fmt: skip
