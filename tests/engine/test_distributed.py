"""The launch scripts. What ranks do once they are started is in test_ranks.py, where starting them is cheap."""

import json
import os
import subprocess
import sys

import pytest
from helpers import ROOT, TINY, make_dataset, mmuav, write
from jobs import free_port

KILLED_WHILE_THE_OTHERS_WAIT = """
import os, signal, time
from mmengine.hooks import Hook
from mmuav.registry import HOOKS

@HOOKS.register_module()
class Killer(Hook):
    def after_train_step(self, runner):
        os.kill(os.getpid(), signal.SIGKILL) if runner.rank == 1 else time.sleep(600)
"""
ONE_FAILS = """
import os, pathlib, signal, sys, time
if os.environ["RANK"] == "0":
    signal.signal(signal.SIGTERM, lambda *_: pathlib.Path("asked").touch())
    pathlib.Path("ready").touch()
    time.sleep(600)
while not os.path.exists("ready"):
    time.sleep(0.05)
sys.exit(3)
"""


def launch(*commands, **shared):
    """Run scripts from tools/ at once, each with its own variables, and give their output."""
    shared = dict(
        os.environ, PYTHON=sys.executable, PYTHONPATH=os.getcwd(), PORT=free_port(), GLOO_SOCKET_IFNAME="lo", **shared
    )
    processes = [
        subprocess.Popen(
            [ROOT / "tools" / script, *map(str, args)],
            env=shared | own,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for own, script, *args in commands
    ]
    return [(process.communicate(timeout=240)[0], process.returncode) for process in processes]


def test_a_killed_rank_ends_the_other_node(data, tmp_path):
    write(tmp_path / "killer.py", KILLED_WHILE_THE_OTHERS_WAIT)
    hooks = 'custom_imports = dict(imports=["killer"])\ncustom_hooks = [dict(type="Killer")]'
    write(tmp_path / "killed.py", f'_base_ = "mmuav::kestrel/kestrel_n.py"\n{hooks}')
    command = ["dist_train.sh", "killed.py", 1, "--data", data, "--work-dir", "run", "--cfg-options", *TINY]
    for output, code in launch(*(({"NODE_RANK": str(node)}, *command) for node in range(2)), NNODES="2"):
        assert code != 0 and "Rank 1 ended with code -9" in output, output


def test_the_launcher_does_not_wait_for_the_other_ranks(tmp_path):
    script = os.path.relpath(write(tmp_path / "fail.py", ONE_FAILS), ROOT / "tools")
    command = ["bash", ROOT / "tools/_torchrun.sh", script, "2"]
    variables = dict(os.environ, PYTHON=sys.executable, PORT=free_port())
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=240)
    assert result.returncode == 1 and "Rank 1 ended with code 3" in result.stderr, result.stderr
    assert not (tmp_path / "asked").exists()


def test_distributed_scores_equal_one_process(trained, tmp_path):
    data = make_dataset(tmp_path / "data", 1, 9)
    mmuav("test", trained, "--data", data, "--out", "one")
    [(output, code)] = launch(
        ({}, "dist_test.sh", "kestrel_n", trained / "best.pth", 2, "--data", data, "--work-dir", "two")
    )
    assert code == 0 and "warn" not in output.lower(), output
    one, two = (json.loads((tmp_path / out / "metrics.json").read_text()) for out in ("one", "two"))
    keys = ("images", "mAP", "mAP_50", "precision", "recall")
    assert [two[key] for key in keys] == pytest.approx([one[key] for key in keys], abs=1e-6) and one["mAP"] > 0.3


def test_a_mistake_ends_every_rank_without_a_traceback(data, trained):
    [(output, code)] = launch(({}, "dist_train.sh", "kestrel_n", 2, "--data", data, "--work-dir", trained))
    assert code != 0 and "another run's checkpoints" in output and "Traceback" not in output, output


def test_slurm_scripts_start_a_task(data, tmp_path):
    """Against a stand-in for srun that starts one task with Slurm's variables."""
    variables = "SLURM_PROCID=0 SLURM_NTASKS=1 SLURM_LOCALID=0 SLURM_NODELIST=localhost"
    write(tmp_path / "bin/srun", f'#!/bin/bash\necho "$@" >srun.txt\nshift 8\n{variables} exec "$@"').chmod(0o755)
    write(tmp_path / "bin/scontrol", "#!/bin/bash\necho 127.0.0.1").chmod(0o755)
    own = dict(PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}", MASTER_PORT=free_port(), GPUS="1", GPUS_PER_NODE="1")
    for script, *more in (("slurm_train.sh", "--steps", 1), ("slurm_test.sh",)):
        [(output, code)] = launch((own, script, "queue", "job", "kestrel_n", "my run", "--data", data, *more))
        assert code == 0, output
    assert "-p queue --job-name=job --gres=gpu:1 --ntasks=1" in (tmp_path / "srun.txt").read_text()
    assert (tmp_path / "my run/test/metrics.json").exists()
