"""MMEngine and mmcv look for `mmcv._ext` with `pkgutil.find_loader`, which Python 3.14 removed."""

import importlib.util
import pkgutil


def restore_find_loader() -> None:
    # Both only compare its result with None.
    vars(pkgutil).setdefault("find_loader", importlib.util.find_spec)
