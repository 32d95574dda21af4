"""Scoring a checkpoint on MMEngine's Runner, on one process or many, as `tools/test.py` does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.evaluator import DumpResults
from mmengine.hooks import Hook

from mmuav.checkpoints.format import find_checkpoint
from mmuav.engine.config import load_config
from mmuav.engine.processes import process_group
from mmuav.engine.runner import Runner
from mmuav.errors import UserError
from mmuav.evaluation.report import write_report
from mmuav.evaluation.scoring import Scores


def _report(runner: Runner, scores: Scores) -> dict[str, Any]:
    # The dataset's records know their scenes and video frames, which data samples do not.
    dataset, config = runner.test_dataloader.dataset, runner.cfg
    classes = dataset.metainfo["classes"]
    scores = Scores(dataset.records, classes, scores.predicted, runner.spec.classes, scores.settings)
    if scores.note:
        runner.logger.warning(f"Only shared classes are scored. {scores.note}")
    about = dict(model=config.load_from, data=", ".join(config.data.paths), split=config.test_dataloader.dataset.split)
    metrics = write_report(scores, Path(config.work_dir), **about)
    runner.logger.info(f"Wrote {Path(config.work_dir, 'report.html')}")
    return metrics


def test_with_runner(
    config_name: str | Path,
    checkpoint: str | Path,
    options: Mapping[str, Any],
    dump: str | None = None,
    hooks: Sequence[Hook] = (),
) -> dict[str, Any]:
    """Gives the metrics, and writes the report to the work directory. `dump` is a pickle file for predictions."""
    if dump and not dump.endswith((".pkl", ".pickle")):
        raise UserError(f"{dump}: the file for predictions must end in .pkl")
    checkpoint = find_checkpoint(checkpoint)
    config = load_config(config_name, options)
    config.update(load_from=str(checkpoint), train_cfg=None)
    config.work_dir = options.get("work_dir") or str(checkpoint.parent / "test")
    with process_group(config):
        runner = Runner.from_cfg(config, options)
        for hook in hooks:
            runner.register_hook(hook)
        if dump:
            runner.test_evaluator.metrics.append(DumpResults(dump))
        metrics = runner.test()
        scores = getattr(runner.test_evaluator.metrics[0], "scores", None)
        return _report(runner, scores) if runner.resolved.corpus and scores and dist.is_main_process() else metrics
