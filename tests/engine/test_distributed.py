import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from helpers import ROOT, TINY, make_dataset, mmuav, write

SPY = """
import torch
from mmengine.hooks import Hook
from mmuav.registry import HOOKS

@HOOKS.register_module()
class Spy(Hook):
    def after_train(self, runner):
        [averaged] = [hook.ema_model.module for hook in runner.hooks if hasattr(hook, "ema_model")]
        seen = (runner.plain_model.state_dict(), averaged.state_dict(), len(runner.train_loop.requests.slots))
        torch.save(seen, f"rank{runner.rank}.pt")
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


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


@pytest.mark.parametrize("nodes", [1, 2])
def test_ranks_end_with_equal_weights(tmp_path, nodes):
    data = make_dataset(tmp_path / "data", 8, 3)
    write(tmp_path / "spy.py", SPY)
    base = "rsb_yolov11.py" if nodes == 1 else "kestrel/kestrel_n.py"
    hooks = 'custom_hooks = [*_base_.custom_hooks, dict(type="Spy")]'
    write(tmp_path / "spied.py", f'_base_ = "mmuav::{base}"\ncustom_imports = dict(imports=["spy"])\n{hooks}')
    # One image a rank, so that a rank meets the image with no boxes alone. Time must not let ranks drift apart.
    options = ["--epochs", 1, "--cfg-options", "framing.size=64", "train_dataloader.dataset.mosaic=0"]
    options = options if nodes == 1 else ["--minutes", 0.3, "--cfg-options", *TINY]
    command = ["dist_train.sh", "spied.py", 2 // nodes, "--data", data, "--work-dir", "run", *options]
    command.append("train_dataloader.batch_size=2")
    for output, code in launch(*(({"NODE_RANK": str(rank)}, *command) for rank in range(nodes)), NNODES=str(nodes)):
        assert code == 0, output
    first, second = (torch.load(f"rank{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first[2] == 1
    torch.testing.assert_close(torch.load("run/last.pth")["state_dict"], first[1], rtol=0, atol=0)


def test_distributed_scores_equal_one_process(trained, tmp_path):
    data = make_dataset(tmp_path / "data", 1, 9)
    mmuav("test", trained, "--data", data, "--out", "one")
    [(output, code)] = launch(
        ({}, "dist_test.sh", "kestrel_n", trained / "best.pth", 2, "--data", data, "--work-dir", "two")
    )
    assert code == 0, output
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
