"""`_base_ = "package::file"` needs `pkg_resources`, which setuptools dropped, and does not know `mmuav`."""

import importlib.util
from pathlib import Path

from mmengine.config import config
from mmengine.config.utils import MODULE2PACKAGE

from mmuav.zoo import CONFIGS


def _installed_path(package: str) -> str | None:
    spec = importlib.util.find_spec(package)
    return str(Path(spec.origin).parent) if spec and spec.origin else None


def find_packages_without_setuptools() -> None:
    MODULE2PACKAGE["mmuav"] = "mmuav"
    config.is_installed = config.get_installed_path = _installed_path
    upstream = config.Config._get_cfg_path

    def config_path(base: str, filename: str) -> tuple[str, str | None]:
        # Upstream's look-up wants a folder in the name, and the papers' configs are at the top.
        scope, _, name = base.partition("::")
        return (str(CONFIGS / name), scope) if scope == "mmuav" and name else upstream(base, filename)

    config.Config._get_cfg_path = staticmethod(config_path)
