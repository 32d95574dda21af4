"""Several ranks train as one does, and a failure in any rank or worker ends them all."""

import functools
import signal

import pytest
import torch
from jobs import Fault, Spy, kill_the_newest_worker, run_job, run_out_of_memory, signal_the_job

from mmuav.checkpoints.format import read_checkpoint

WORKERS = {"train_dataloader.num_workers": 2, "val_dataloader.num_workers": 2, "val_dataloader.prefetch_factor": 1}
FORK_SERVER = {"env_cfg.mp_cfg.mp_start_method": "forkserver"}


def finished(ranks, spy, *arguments, **keywords):
    codes, outputs = run_job(ranks, spy, *arguments, **keywords)
    assert codes == [0] * ranks and "warn" not in "".join(outputs).lower(), outputs
    return [torch.load(f"{spy.name}{rank}.pt") for rank in range(ranks)]


def test_the_fast_recipe_is_the_same_on_one_process_and_on_two(data):
    hooks = [dict(type="mmuav.EMAHook", decay=0.99), dict(type="mmuav.MiningHook", min_score=0)]
    options = {"custom_hooks": hooks, "train_dataloader.batch_size": 7, "optim_wrapper.optimizer.lr": 0}
    [one] = finished(1, Spy("one", frozen=True), data, options=options, steps=4, work_dir="one")
    first, second = finished(2, Spy("two", frozen=True), data, options=options, steps=4)
    assert one["hard_negatives"] and one["hard_negatives"] == first["hard_negatives"] == second["hard_negatives"]
    assert all(map(torch.equal, one["inputs"], map(torch.cat, zip(first["inputs"], second["inputs"]))))
    assert one["losses"] == pytest.approx([sum(pair) / 2 for pair in zip(first["losses"], second["losses"])], rel=1e-4)
    assert len(one["gradients"]) == 4
    for alone, shared in zip(one["gradients"], first["gradients"], strict=True):
        assert (alone - shared).norm() < 1e-3 * alone.norm()
    # The loss's scale, the gradients, the hard negatives, and progress with any signal.
    assert first["collectives"][2:] == [4, 4]


def test_ranks_share_a_cache_reduce_once_an_update_and_end_with_equal_weights(data):
    # One image a rank, so that a rank meets an image with no boxes alone.
    options = {"train_dataloader.batch_size": 2, "train_dataloader.dataset.mosaic": 0}
    options["default_hooks.param_scheduler.nominal_batch"] = 6
    first, second = finished(2, Spy("rank"), data, "yolov11", options, epochs=1)
    assert first["cache"] == second["cache"]
    updates = len(first["gradients"])
    assert 3 < updates < len(first["losses"]) == 12
    assert first["reduced"] == updates * len(first["gradients"][0])
    assert min(first["collectives"]) == 2
    for key in ("weights", "averaged"):
        torch.testing.assert_close(first[key], second[key], rtol=0, atol=0)
    torch.testing.assert_close(read_checkpoint("run/last.pth")["state_dict"], first["averaged"], rtol=0, atol=0)


def test_ranks_on_a_time_budget_keep_in_step(data):
    first, second = finished(2, Spy("rank"), data, minutes=0.05)
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)


@pytest.mark.parametrize("when", ["train", "val"])
@pytest.mark.parametrize(
    ("fault", "message"), [(run_out_of_memory, "out of memory"), (kill_the_newest_worker, "DataLoader worker")]
)
def test_a_failure_with_workers_ends_the_process(data, when, fault, message):
    [code], [output] = run_job(1, Fault(when, fault), data, options=WORKERS, steps=12 if when == "train" else 1)
    assert code == 1 and message in output, output


@pytest.mark.parametrize("when", ["train", "val"])
def test_a_failed_rank_ends_one_that_waits_for_it(data, when):
    codes, outputs = run_job(2, Fault(when, run_out_of_memory, others_wait=True), data, options=WORKERS)
    assert codes == [1, 1] and "Rank 1 failed with OutOfMemoryError" in outputs[0], outputs


@pytest.mark.parametrize(
    ("ranks", "when", "number", "options"), [(2, "train", signal.SIGINT, {}), (1, "val", signal.SIGTERM, FORK_SERVER)]
)
def test_a_signal_to_a_rank_and_its_workers_saves_the_run(data, ranks, when, number, options):
    fault = Fault(when, functools.partial(signal_the_job, number))
    codes, outputs = run_job(ranks, fault, data, options=WORKERS | options, steps=3)
    assert codes == [128 + number] * ranks and "Traceback" not in "".join(outputs), outputs
    assert read_checkpoint("run/last.pth")["meta"]["iter"] == (1 if when == "train" else 3)
