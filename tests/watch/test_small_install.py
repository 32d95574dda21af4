"""The `camera` group of pyproject.toml is all that a camera box needs."""

import importlib.metadata
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import requests
from helpers import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from watch.rig import decoded, records, until, write_site

from mmuav.zoo import ASSETS

ONLY_THE_GROUP = """
import sys
sys.modules.update(dict.fromkeys({absent}))
from mmuav.cli.main import main
main(["detect", {image!r}, "--track", "--out", "found"])
try:
    main(["train", "kestrel_n", "--data", "sample"])
except SystemExit as stop:
    print(stop, flush=True)
main(["watch", "site.yaml"])
"""


def installed_by(requirements):
    names = set()
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate(dict(extra="")):
            name = canonicalize_name(requirement.name).removesuffix("-headless")  # the same modules
            names |= {name} | installed_by(importlib.metadata.requires(name) or [])
    return names


def test_watch_and_detect_run_on_the_bundled_model_with_nothing_else():
    group = installed_by(tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["camera"])
    absent = [
        module
        for module, owners in importlib.metadata.packages_distributions().items()
        if module not in sys.stdlib_module_names and not {*map(canonicalize_name, owners)} & {*group, "mmuav"}
    ]
    assert {"torch", "mmengine", "openvino", "scipy"} <= set(absent)
    write_site(dict(gate=ASSETS / "sample_clip.mp4"), confirm=1)
    code = ONLY_THE_GROUP.format(absent=absent, image=str(next((ASSETS / "sample/images/val").iterdir())))
    with open("log.txt", "w") as log, subprocess.Popen([sys.executable, "-c", code], stdout=log, stderr=log) as box:
        try:
            until(lambda: box.poll() is not None or records("out"), 120)
            assert box.poll() is None, Path("log.txt").read_text()
            page = until(lambda: re.search(r"at (http://\S+),", Path("log.txt").read_text()))[1]
            alert = records("out")[0]
            assert alert["id"] in requests.get(f"{page}/alerts").text and requests.get(f"{page}/metrics").ok
        finally:
            box.terminate()
    assert box.returncode == 0 and decoded(Path("out", alert["clip"])) and Path("found/detections.jsonl").exists()
    assert "comes with the full install" in Path("log.txt").read_text()
