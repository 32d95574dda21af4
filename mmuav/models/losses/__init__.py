"""Losses with MMDetection's interface, which need no import of its models."""

from mmuav.models.losses.basic import BCELoss, DistributionFocalLoss, L1Loss
from mmuav.models.losses.ciou import CIoULoss
from mmuav.models.losses.nwd import NWDLoss
from mmuav.models.losses.wise_iou import WiseIoULoss

__all__ = ["BCELoss", "CIoULoss", "DistributionFocalLoss", "L1Loss", "NWDLoss", "WiseIoULoss"]
