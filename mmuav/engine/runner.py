"""MMEngine's Runner, for a config that is fitted to its data, with checkpoints that load safely."""

import copy
import functools
import inspect
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from mmengine import dist, hooks, runner
from mmengine.config import Config
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from torch import nn
from torch.utils.data import DataLoader

from mmuav.checkpoints.format import BEST, describe, find_checkpoint, write_checkpoint
from mmuav.checkpoints.transfer import OfAnotherModel, transfer
from mmuav.engine import machine, resuming
from mmuav.engine.config import config_errors, config_text
from mmuav.engine.cpu_training import speed_up
from mmuav.engine.fit import fit_to_machine
from mmuav.engine.hooks import CheckpointHook
from mmuav.engine.loaders import scoring_loader_config
from mmuav.engine.processes import join_processes
from mmuav.engine.resolving import Resolved, resolve_for_testing, resolve_for_training
from mmuav.engine.train_loop import TrainLoop
from mmuav.engine.work_dir import claimed_by_first_rank
from mmuav.errors import UserError, refuse_unread
from mmuav.io.ownership import Ledger
from mmuav.models.building import in_scope
from mmuav.models.detector import UAVDetector
from mmuav.registry import DATASETS, HOOKS, LOOPS, MODEL_WRAPPERS, RUNNERS, class_of
from mmuav.structures.spec import ModelSpec

_STARTS = Counter[str]()
_CHATTER = (
    "Hooks will be", "Distributed training is not used", "\nName of parameter", '"FileClient"', '"HardDisk',
    "Checkpoints will be saved", "paramwise_options",
)  # fmt: skip


@RUNNERS.register_module()
class Runner(runner.Runner):
    """`spec` is the model's as it stands. `resolved.corpus` is the data that `cfg.data` names, if there is that key."""

    resolved: Resolved
    spec: ModelSpec
    started: float
    is_training = False
    _given: tuple[Config, Mapping[str, Any]]
    _cannot_train: UserError | None = None
    _has_loaded: bool
    model: Any
    cfg: Config
    _timestamp: str
    optim_wrapper: Any

    @classmethod
    def from_cfg(cls, cfg: Config | dict, options: Mapping[str, Any] | None = None) -> Self:
        """`options` are the dotted keys that were merged into `cfg`. They win over what a checkpoint recalls."""
        started = time.time()
        given = (copy.deepcopy(cfg) if isinstance(cfg, Config) else Config(cfg)), options or {}
        machine.prepare_process()
        join_processes(given[0])
        refusal = None
        try:
            resolved = (resolve_for_training if cfg.get("train_cfg") else resolve_for_testing)(*given)
        except UserError as error:
            # Upstream's test script leaves the training keys in, and its data need not be fit to train on.
            if options is not None or cfg.get("resume") or not cfg.get("load_from"):
                raise
            resolved, refusal = resolve_for_testing(*given), error
        with config_errors(resolved.config):
            built = super().from_cfg(_for_this_machine(resolved.config))
        built._given = given
        built._cannot_train = refusal
        built.started = started
        built.resolved = resolved
        built.spec = resolved.spec
        return built

    def setup_env(self, env_cfg: dict) -> None:
        super().setup_env(env_cfg)
        # Upstream names its logger and message hub by the second, and two runs in one would share them.
        _STARTS[self._timestamp] += 1
        if (number := _STARTS[self._timestamp]) > 1:
            self._timestamp += f"_{number}"

    def _log_env(self, env_cfg: dict) -> None:
        self.logger.addFilter(lambda record: not str(record.msg).startswith(_CHATTER))

    def dump_config(self) -> None:
        """Left to `train`, which first makes sure that the directory is this run's."""

    def build_visualizer(self, visualizer: Any = None) -> Any:
        configured = [*(self.cfg.get("default_hooks") or {}).values(), *(self.cfg.get("custom_hooks") or ())]
        owners = {class_of(HOOKS, hook).__module__.partition(".")[0] for hook in configured if hook}
        if "data" in self.cfg and isinstance(visualizer, dict) and owners <= {"mmuav", "mmengine"}:
            # These hooks only log through it. MMDetection's takes seconds to import.
            visualizer = dict(type="Visualizer", vis_backends=visualizer.get("vis_backends"))
        built = super().build_visualizer(visualizer)
        built.add_config = lambda *args, **kwargs: None  # config.py is written once, with users' text escaped
        return built

    @property
    def plain_model(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def failed_steps(self) -> int:
        """Steps in a row that were skipped for a gradient that was not finite."""
        return getattr(self.optim_wrapper, "failures", 0)

    @functools.cached_property
    def fingerprints(self) -> dict[str, str]:
        splits = self.resolved.corpus.splits if self.resolved.corpus else {}
        return {split: resuming.fingerprint(splits.get(split, ())) for split in ("train", "val")}

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if isinstance(model, UAVDetector):
            model = model.to(memory_format=torch.channels_last)
        if torch.cuda.is_available():
            return super().wrap_model(model_wrapper_cfg, model)
        model = speed_up(revert_sync_batchnorm(model))  # SyncBN has no CPU kernel
        if not self.distributed:
            return model
        default = dict(broadcast_buffers=False, find_unused_parameters=self.cfg.get("find_unused_parameters", False))
        return MODEL_WRAPPERS.build(
            {"type": "MMDistributedDataParallel", **(model_wrapper_cfg or default), "module": model}
        )

    def build_dataset(self, config: dict) -> Any:
        corpus = self.resolved.corpus
        return DATASETS.build(config, default_args=dict(corpus=corpus) if corpus else None)

    def build_dataloader(self, dataloader: Any, seed: int | None = None, diff_rank_seed: bool = False) -> DataLoader:
        if isinstance(dataloader, dict) and self.resolved.corpus:
            dataloader = scoring_loader_config(self.build_dataset(dataloader["dataset"]), dataloader)
        return super().build_dataloader(dataloader, seed, diff_rank_seed)

    def build_param_scheduler(self, scheduler: Any) -> Any:
        with config_errors(self.cfg):
            return super().build_param_scheduler(scheduler)

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: dict | None = None) -> None:
        if auto_scale_lr and auto_scale_lr.get("enable"):
            if "base_batch_size" not in auto_scale_lr:
                raise UserError(
                    "auto_scale_lr.base_batch_size is not set. The zoo's configs need none: their batch is global, so "
                    "more processes do not change it."
                )
            ranks = self.world_size if isinstance(self.train_loop, TrainLoop) else 1
            super().scale_lr(
                optim_wrapper, {**auto_scale_lr, "base_batch_size": auto_scale_lr["base_batch_size"] * ranks}
            )

    def _init_model_weights(self) -> None:
        if not self._resume:  # which would fetch pretrained weights only to replace them
            super()._init_model_weights()

    def _build_for_training(self) -> None:
        if self._cannot_train:
            raise self._cannot_train
        if self.resolved.corpus and not issubclass(class_of(LOOPS, dict(self.cfg.train_cfg)), TrainLoop):
            raise UserError("train_cfg.type: our datasets need mmuav.TrainLoop, which takes EpochBasedTrainLoop's keys")
        self.spec = replace(self.spec, classes=list(self.train_dataloader.dataset.metainfo.get("classes", ())))
        self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
        self.val_loop  # noqa: B018 - builds it
        for hook in self.hooks:
            if isinstance(hook, hooks.CheckpointHook):  # it keeps what it does not know for the first save
                refuse_unread("default_hooks.checkpoint", hook.args, inspect.signature(hooks.CheckpointHook).parameters)
        kinds = [type(hook) for hook in self.hooks]
        if hooks.CheckpointHook in kinds and CheckpointHook not in kinds and isinstance(self.train_loop, TrainLoop):
            self.register_hook(CheckpointHook())  # the commands look for best.pth and last.pth
        if self.cfg.get("log_processor") and not any(issubclass(kind, hooks.LoggerHook) for kind in kinds):
            raise UserError("Nothing reads the config key log_processor. Set default_hooks.logger.type='LoggerHook'.")

    def train(self) -> nn.Module:
        work_dir = Path(self.work_dir)
        # Only a run's own checkpoint entitles it to a directory that holds checkpoints.
        own = self._resume and Path(self._load_from).resolve().parent == work_dir.resolve()
        with claimed_by_first_rank(work_dir, own):
            for note in [*self.resolved.notes, f"Writing to {work_dir}"]:
                self.logger.info(note)
            with config_errors(self.cfg):
                self._build_for_training()
            if dist.is_main_process():
                Ledger(work_dir).write("config.py", config_text(self.resolved.config).encode())
            self.logger.info(f"{len(self.train_dataloader):,} steps an epoch, on {self.world_size} process(es)")
            self.is_training = True
            try:
                return super().train()
            finally:
                self.is_training = False
                self._has_loaded = True  # a later test is of the weights just trained

    def _become_the_checkpoints(self) -> None:
        """A config that can train was fitted to its data. To be tested, it must fit `load_from` instead."""
        if self._has_loaded or not (self._load_from and self.cfg.get("train_cfg") and self.resolved.corpus):
            return
        self.resolved = resolve_for_testing(*self._given)
        self.spec = self.resolved.spec
        self.cfg = _for_this_machine(self.resolved.config)
        self.model = self.wrap_model(self.cfg.get("model_wrapper_cfg"), self.build_model(self.cfg.model))
        for key in ("val_dataloader", "val_evaluator", "test_dataloader", "test_evaluator"):
            setattr(self, f"_{key}", self.cfg.get(key))
        self._cannot_train = UserError("This runner was used to test a checkpoint. Build another one to train.")

    def build_test_loop(self, loop: Any) -> Any:
        self._become_the_checkpoints()
        with config_errors(self.cfg):
            return super().build_test_loop(loop)

    def val(self) -> dict:
        self._become_the_checkpoints()
        return super().val()

    def use_score_thr(self, score_thr: float) -> None:
        self.spec = replace(self.spec, score_thr=score_thr)

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if fn_name == "after_val_epoch":  # before any hook saves
            found = [value for name, value in kwargs["metrics"].items() if name.endswith("best_score_thr") and value]
            self.use_score_thr(found[0] if found else ModelSpec.score_thr)
        super().call_hook(fn_name, **kwargs)

    def save_good_checkpoint(self, name: str) -> None:
        """While steps are failing, what is on disk is the last good state."""
        if self.failed_steps < 2:
            self.save_checkpoint(self.work_dir, name, save_optimizer=name != BEST)

    def save_checkpoint(
        self,
        out_dir: str,
        filename: str,
        file_client_args: dict | None = None,
        save_optimizer: bool = True,
        save_param_scheduler: bool = True,
        meta: dict | None = None,
        by_epoch: bool = True,
        backend_args: dict | None = None,
    ) -> None:
        """`state_dict` holds the weights to predict with. What only resuming needs is under `training`."""
        if file_client_args or backend_args:
            raise UserError("default_hooks.checkpoint.backend_args: checkpoints go to the local file system only")
        if not dist.is_main_process():
            return
        meta = {"epoch": self.epoch, "iter": self.iter, "seed": self.seed, **(meta or {})}
        checkpoint = dict(meta=describe(self.cfg, self.spec) | meta, state_dict=self.plain_model.state_dict())
        if save_optimizer:
            checkpoint["training"] = resuming.training_state(self, meta["epoch"], meta["iter"], save_param_scheduler)
        self.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        if not save_optimizer:
            checkpoint.pop("ema_state_dict", None)  # which by now holds the raw weights
        if not all(tensor.isfinite().all() for tensor in checkpoint["state_dict"].values()):
            raise UserError(f"The weights are no longer finite. The checkpoints in {out_dir} are untouched.")
        write_checkpoint(checkpoint, Path(out_dir) / filename)

    def load_or_resume(self) -> None:
        """With `resume`, `load_from` is the run to go on with. Without, it is what is tested or fine-tuned."""
        if self._has_loaded:
            return
        if not self._load_from:
            return self._start_from_pretrained()
        if self._resume and self.is_training:
            self.resume(self._load_from)
        elif self.is_training:
            for line in transfer(self.plain_model, self.spec.classes, self._load_from):
                self.logger.info(line)
        else:
            with config_errors(self.cfg):
                self.load_checkpoint(str(find_checkpoint(self._load_from)), strict=True)
        self._has_loaded = True

    def _start_from_pretrained(self) -> None:
        """A config's `pretrained` weights are an offer, which a changed model may have no use for."""
        if not (self.is_training and self.cfg.get("pretrained")):
            return
        try:
            report = transfer(self.plain_model, self.spec.classes, self.cfg.pretrained)
        except OfAnotherModel as error:
            report = [f"{error}, so this run does not start from it."]
        for line in report:
            self.logger.info(line)

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        resuming.resume(self, filename)


def _for_this_machine(config: Config) -> Config:
    config = copy.deepcopy(config)
    in_scope(config.get("default_scope"), lambda: fit_to_machine(config))
    return config
