"""Training in processes of its own, forked from a server that has done the imports once."""

import functools
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
import warnings
from pathlib import Path

import psutil
import torch
from helpers import quick_run
from mmengine.hooks import Hook

from mmuav.interrupts import Interrupted

DEADLINE = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def _rank(variables, hook, arguments, keywords):
    from mmuav.engine.runner import Runner

    os.setsid()
    multiprocessing.set_start_method(None, force=True)  # as in a process that a launcher started
    os.environ.update(variables)
    with open(f"output{variables['RANK']}.txt", "w") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    warnings.filterwarnings("ignore", category=FutureWarning)  # as the command does
    torch.set_num_threads(1)
    train = Runner.train
    Runner.train = lambda runner: (runner.register_hook(hook, "HIGHEST"), train(runner))[1]
    try:
        keywords.pop("train", quick_run)(*arguments, **keywords)
    except Interrupted as stop:
        sys.exit(128 + stop.number)


@functools.cache
def _server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["mmuav.engine.runner", "mmuav.evaluation.plots", "torch._dynamo", "pytest", "av"])
    return context


def run_job(ranks, hook, *arguments, **keywords):
    """`quick_run`, or the keyword `train`, with a `hook` and no launcher. Gives each rank's exit code and output."""
    variables = dict(MASTER_ADDR="127.0.0.1", MASTER_PORT=free_port(), WORLD_SIZE=str(ranks), GLOO_SOCKET_IFNAME="lo")
    keywords = dict(work_dir="run", launcher="pytorch" if ranks > 1 else None) | keywords
    own = [variables | dict(RANK=str(rank), LOCAL_RANK=str(rank)) for rank in range(ranks)]
    processes = [_server().Process(target=_rank, args=(each, hook, arguments, keywords)) for each in own]
    for process in processes:
        process.start()
    sessions, deadline = [process.pid for process in processes], time.monotonic() + DEADLINE
    for process in processes:
        process.join(deadline - time.monotonic())
    while (left := _members(sessions)) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in left:
        process.kill()
    outputs = [Path(f"output{rank}.txt").read_text() for rank in range(ranks)]
    assert not left, f"The job did not end: {outputs}"
    return [process.exitcode for process in processes], outputs


def _members(sessions):
    found = []
    for process in psutil.process_iter():
        try:
            if os.getsid(process.pid) in sessions and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
        except OSError, psutil.Error:
            continue
    return found


class Fault(Hook):
    """Does `what` on the last rank at the hook `when`. With `others_wait`, the rest stand still, as they do on NCCL."""

    def __init__(self, when, what, others_wait=False):
        self.when = when
        self.what = what
        self.others_wait = others_wait

    def _strike(self, when, runner):
        if when != self.when:
            return
        self.when = None
        if runner.rank == runner.world_size - 1:
            self.what()
        elif self.others_wait:
            time.sleep(600)

    def after_train_iter(self, runner, *args, **kwargs):
        self._strike("train", runner)

    def after_val_iter(self, runner, *args, **kwargs):
        self._strike("val", runner)


def run_out_of_memory():
    raise torch.OutOfMemoryError("CUDA out of memory")


def kill_the_newest_worker():
    os.kill(max(multiprocessing.active_children(), key=lambda worker: worker._identity).pid, signal.SIGKILL)


def signal_the_job(number):
    subprocess.run(["sh", "-c", f"kill -{int(number)} 0"])  # not from the rank itself, which its workers would obey


class Spy(Hook):
    """Saves what a rank saw, as `name` and the rank. With `frozen`, batch norm keeps to its running statistics."""

    def __init__(self, name, frozen=False):
        self.name = name
        self.frozen = frozen
        self.seen = dict(inputs=[], losses=[], gradients=[], reduced=0, collectives=[])

    def before_train(self, runner):
        def record(*args):
            self.seen["gradients"].append(torch.cat([x.grad.flatten() for x in runner.model.parameters()]))

        def reduce(state, bucket):
            self.seen["reduced"] += bucket.buffer().numel()
            total = bucket.buffer().div_(runner.world_size)
            return torch.distributed.all_reduce(total, async_op=True).get_future().then(lambda done: done.value()[0])

        runner.optim_wrapper.optimizer.register_step_pre_hook(record)
        if runner.distributed:
            runner.model.register_comm_hook(None, reduce)

    @staticmethod
    def _collectives(runner):
        return torch.distributed.group.WORLD._get_sequence_number_for_group() if runner.distributed else 0

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.seen["inputs"].append(data_batch["inputs"])
        self.before = self._collectives(runner)
        if self.frozen:
            runner.model.eval()

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.seen["losses"].append(float(outputs["loss"]))

    def after_train_step(self, runner):
        self.seen["collectives"].append(self._collectives(runner) - self.before)

    def after_train(self, runner):
        [averaged] = [hook.ema_model.module for hook in runner.hooks if hasattr(hook, "ema_model")]
        loop = runner.train_loop
        self.seen |= dict(
            weights=runner.plain_model.state_dict(),
            averaged=averaged.state_dict(),
            hard_negatives=loop.state.hard_negatives,
            cache=loop.dataset.cache._slots.memory.address.name,
        )
        torch.save(self.seen, f"{self.name}{runner.rank}.pt")
