"""mmuav installs this as `mmcv/_ext.py`, for scripts that import mmcv's operators before they import mmuav.

MMDetection's test.py is one. A compiled `_ext` comes before this file.
"""

from mmuav.compat.mmcv_ops import Extension

__getattr__ = Extension(__name__).__getattr__
