"""Everything is in pyproject.toml, but for copying the zoo and mmcv's missing module to where OpenMMLab looks."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithZoo(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel takes nothing from `build_lib`.
        top = Path(self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib)
        (top / "mmcv").mkdir(parents=True, exist_ok=True)
        shutil.copy("mmuav/compat/mmcv_ext.py", top / "mmcv" / "_ext.py")
        if not self.editable_mode:
            zoo = Path(self.build_lib, "mmuav", ".mim")
            shutil.rmtree(zoo, ignore_errors=True)
            for folder in ("configs", "tools"):
                shutil.copytree(folder, zoo / folder, ignore=shutil.ignore_patterns("__pycache__"))
            shutil.copy("model-index.yml", zoo)


setup(cmdclass={"build_py": BuildWithZoo})
