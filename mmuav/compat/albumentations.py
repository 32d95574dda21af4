"""Albumentations asks the network for its latest version when it is imported, as MMDetection's transforms do."""

import os


def import_albumentations_offline() -> None:
    os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")
