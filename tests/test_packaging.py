import os
import shutil
import subprocess
import sys
import zipfile

from helpers import ROOT

from mmuav.zoo import ASSETS


def test_a_wheel_works_outside_the_checkout(tmp_path):
    """Built from a source archive, as pip builds it, so that a file missing from either shows."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "work_dirs", "tests")
    shutil.copytree(
        ROOT, "checkout", ignore=lambda at, names: ignored(at, names) | ({"data"} if at == str(ROOT) else set())
    )
    build = "import sys; from setuptools import build_meta; getattr(build_meta, sys.argv[1])(sys.argv[2])"
    subprocess.run([sys.executable, "-c", build, "build_sdist", tmp_path], cwd="checkout", check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.tar.gz")), "source")
    subprocess.run(
        [sys.executable, "-c", build, "build_wheel", tmp_path], cwd=next(tmp_path.glob("source/*")), check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    code = (
        # MMDetection's test.py imports this before it reads a config, and so before mmuav can adapt anything.
        "import mmcv; mmcv.__path__.insert(0, 'site/mmcv'); import mmdet.evaluation;"
        "from mmuav.cli.main import main; from mmuav.zoo import CONFIGS; assert 'site/mmuav/.mim' in str(CONFIGS);"
        "main(['zoo']); main(['demo', '--minutes', '0.05', '--work-dir', 'demo'])"
    )
    subprocess.run([sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": str(tmp_path / "site")}, check=True)
    assert (tmp_path / "demo/test/report.html").exists() and len(os.listdir("demo/detections/drawn")) == 64


def test_bundled_files_stay_small():
    assert sum(path.stat().st_size for path in (ASSETS / "sample").rglob("*") if path.is_file()) < 5e6
    assert 0 < sum(path.stat().st_size for path in ASSETS.glob("kestrel*")) < 5e6
