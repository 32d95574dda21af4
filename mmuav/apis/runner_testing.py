"""Scoring a checkpoint on MMEngine's Runner, on one process or many, as `tools/test.py` does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.config import Config
from mmengine.evaluator import DumpResults
from mmengine.hooks import Hook

from mmuav.apis.training import fit_to_machine
from mmuav.checkpoints.format import find_checkpoint
from mmuav.data.classes import match_classes
from mmuav.data.records import Corpus
from mmuav.engine.config import load_config
from mmuav.engine.fit import fit_to_checkpoint, raise_caps, read_data, spread_framing
from mmuav.engine.runner import Runner
from mmuav.errors import UserError
from mmuav.evaluation.report import write_report
from mmuav.evaluation.scoring import Scores


def _fit(config: Config, checkpoint: str, options: Mapping[str, Any]) -> Corpus:
    classes = fit_to_checkpoint(config, checkpoint)
    config.merge_from_dict(dict(options))
    spread_framing(config)
    corpus = read_data(config)
    match_classes(classes, corpus.classes)
    config.test_evaluator.model_classes = classes
    raise_caps(config.model, corpus)
    return corpus


def test(
    config_name: str | Path,
    checkpoint: str | Path,
    options: Mapping[str, Any] | None = None,
    dump: str | None = None,
    hooks: Sequence[Hook] = (),
) -> dict[str, Any]:
    """Gives the metrics, and writes the report to the work directory. `dump` is a pickle file for predictions."""
    config, checkpoint = load_config(config_name, options), str(find_checkpoint(checkpoint))
    corpus = _fit(config, checkpoint, options or {}) if "data" in config else None
    fit_to_machine(config)
    if not (options or {}).get("work_dir"):
        config.work_dir = str(Path(checkpoint).parent / "test")
    config.update(load_from=checkpoint, resume=False, train_dataloader=None, train_cfg=None, optim_wrapper=None)
    config.param_scheduler = None
    runner = Runner.from_cfg(config)
    runner.corpus = corpus
    for hook in hooks:
        runner.register_hook(hook)
    if dump:
        if not dump.endswith((".pkl", ".pickle")):
            raise UserError(f"{dump}: the file for predictions must end in .pkl")
        runner.test_evaluator.metrics.append(DumpResults(dump))
    metrics = runner.test()
    scores = getattr(runner.test_evaluator.metrics[0], "scores", None)
    if corpus and scores and dist.is_main_process():
        dataset = runner.test_dataloader.dataset
        # The dataset's records know their scenes and video frames, which data samples do not.
        scores = Scores(
            dataset.records, corpus.classes, scores.predicted, config.test_evaluator.model_classes, scores.settings
        )
        if scores.note:
            runner.logger.warning(f"Only shared classes are scored. {scores.note}")
        about = dict(model=checkpoint, data=", ".join(config.data.paths), split=config.test_dataloader.dataset.split)
        metrics = write_report(scores, Path(config.work_dir), **about)
        runner.logger.info(f"Wrote {Path(config.work_dir, 'report.html')}")
    return metrics
