"""Everything is in pyproject.toml, but for copying the zoo into the package, where OpenMMLab keeps its configs."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithZoo(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            zoo = Path(self.build_lib, "mmuav", ".mim")
            shutil.rmtree(zoo, ignore_errors=True)
            for folder in ("configs", "tools"):
                shutil.copytree(folder, zoo / folder, ignore=shutil.ignore_patterns("__pycache__"))
            shutil.copy("model-index.yml", zoo)


setup(cmdclass={"build_py": BuildWithZoo})
