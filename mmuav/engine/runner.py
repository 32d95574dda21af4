"""MMEngine's Runner, with checkpoints that load safely, a CPU path for distributed runs, and a fitted config."""

import copy
import time
from pathlib import Path
from typing import Any

import torch
from mmengine import dist, runner
from mmengine.config import Config
from mmengine.dataset import DefaultSampler, pseudo_collate
from mmengine.model import MMDistributedDataParallel, is_model_wrapper, revert_sync_batchnorm
from torch import nn
from torch.utils.data import DataLoader

from mmuav.checkpoints import format as checkpoints
from mmuav.checkpoints.transfer import transfer
from mmuav.compat.cpu_launch import init_cpu_dist
from mmuav.data.classes import describe_mismatch
from mmuav.data.records import Corpus
from mmuav.engine import machine
from mmuav.engine.config import dump_config
from mmuav.engine.cpu_training import speed_up
from mmuav.errors import UserError
from mmuav.interrupts import ignore_signals
from mmuav.registry import DATASETS, RUNNERS

_CHATTER = ("Hooks will be", "Distributed training is not used", "\nName of parameter", '"FileClient"', '"HardDisk')


def join_processes(config: Config) -> None:
    """Enter the process group, if there is a launcher and this process is not in it yet."""
    launcher, options = config.get("launcher", "none"), config.get("env_cfg", {}).get("dist_cfg", {})
    if launcher != "none" and not dist.is_distributed():
        (dist.init_dist if torch.cuda.is_available() else init_cpu_dist)(launcher, **options)


@RUNNERS.register_module()
class Runner(runner.Runner):
    """`corpus` saves each dataset from reading the files again. `averaged` is the EMA model, where there is one."""

    corpus: Corpus | None = None
    averaged: nn.Module | None = None
    started: float
    _has_loaded: bool

    def setup_env(self, env_cfg: dict) -> None:
        self.started = time.time()
        machine.prepare_process()
        join_processes(self.cfg)
        super().setup_env(env_cfg)

    def _log_env(self, env_cfg: dict) -> None:
        self.logger.addFilter(lambda record: not str(record.msg).startswith(_CHATTER))

    def dump_config(self) -> None:
        if self._train_loop is not None and dist.is_main_process():
            dump_config(self.cfg, Path(self.work_dir) / "config.py")

    def build_visualizer(self, visualizer: Any = None) -> Any:
        if "data" in self.cfg and isinstance(visualizer, dict):
            # Our hooks only log through it. MMDetection's, there for its inference calls, takes seconds to import.
            visualizer = dict(type="Visualizer", vis_backends=visualizer.get("vis_backends"))
        built = super().build_visualizer(visualizer)
        built.add_config = lambda *args, **kwargs: None  # config.py is written once, with users' text escaped
        return built

    @property
    def plain_model(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if str(self.cfg.model.type).startswith("mmuav."):
            model = model.to(memory_format=torch.channels_last)
        if torch.cuda.is_available():
            return super().wrap_model(model_wrapper_cfg, model)
        model = speed_up(revert_sync_batchnorm(model))  # SyncBN has no CPU kernel
        if not self.distributed:
            return model
        unused = self.cfg.get("find_unused_parameters", False)
        return MMDistributedDataParallel(module=model, broadcast_buffers=False, find_unused_parameters=unused)

    def average_statistics(self) -> None:
        """Without SyncBN each rank has its own running statistics. Give all their mean."""
        for model in filter(None, (self.plain_model, self.averaged)) if self.distributed else ():
            dist.all_reduce_params(
                [buffer for buffer in model.buffers() if buffer.is_floating_point()] or [], op="mean"
            )

    def build_dataset(self, config: dict) -> Any:
        return DATASETS.build(config, default_args=dict(corpus=self.corpus) if self.corpus else None)

    def build_dataloader(self, dataloader: Any, seed: int | None = None, diff_rank_seed: bool = False) -> DataLoader:
        if not (isinstance(dataloader, dict) and self.corpus):
            return super().build_dataloader(dataloader, seed, diff_rank_seed)
        dataset = self.build_dataset(dataloader["dataset"])
        return DataLoader(
            dataset,
            dataloader["batch_size"],
            sampler=DefaultSampler(dataset, shuffle=False),
            num_workers=dataloader["num_workers"],
            collate_fn=pseudo_collate,
            worker_init_fn=ignore_signals,
        )

    @property
    def classes(self) -> list[str]:
        return list(self.train_dataloader.dataset.metainfo.get("classes", ()))

    def save_checkpoint(
        self,
        out_dir: str,
        filename: str,
        *args: Any,
        save_optimizer: bool = True,
        meta: dict | None = None,
        **kwargs: Any,
    ) -> None:
        """`state_dict` holds the weights to predict with. What only resuming needs is under `training`."""
        if not dist.is_main_process():
            return
        position = {"epoch": self.epoch, "iter": self.iter, **(meta or {})}
        checkpoint: dict[str, Any] = dict(
            meta=dict(checkpoints.describe(self.cfg, self.classes), seed=self.seed, **position),
            state_dict=(self.averaged or self.plain_model).state_dict(),
        )
        if not all(tensor.isfinite().all() for tensor in checkpoint["state_dict"].values()):
            raise UserError(f"The weights are no longer finite. The checkpoints in {out_dir} are untouched.")
        if save_optimizer:
            checkpoint["training"] = dict(
                weights=self.plain_model.state_dict() if self.averaged else None,
                optimizer=self.optim_wrapper.state_dict(),
                schedulers=[scheduler.state_dict() for scheduler in self.param_schedulers or ()],
                loop=getattr(self.train_loop, "state_dict", dict)(),
                **{key: checkpoints.plain(self.cfg.get(key)) for key in ("data", "train_cfg")},
            )
        self.call_hook("before_save_checkpoint", checkpoint=checkpoint)
        checkpoints.write_checkpoint(checkpoint, Path(out_dir) / filename)

    def load_or_resume(self) -> None:
        """With `resume`, `load_from` is the run to go on with. Without, it is where fine-tuning starts."""
        if self._has_loaded or not self._load_from:
            return
        if self._resume:
            self.resume(self._load_from)
        elif self._train_loop is None or isinstance(self._train_loop, dict):
            self.load_checkpoint(str(checkpoints.find_checkpoint(self._load_from)), strict=True)
        else:
            for line in transfer(self.plain_model, self.classes, self._load_from):
                self.logger.info(line)
        self._has_loaded = True

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        checkpoint = checkpoints.read_checkpoint(filename)
        meta, training = checkpoint["meta"], checkpoint.get("training")
        if not training:
            raise UserError(f"{filename} holds weights only. Resume from {checkpoints.LAST}, or pass it as --weights.")
        if meta["dataset_meta"]["classes"] != self.classes:
            raise UserError(
                f"Cannot resume {filename}. {describe_mismatch(meta['dataset_meta']['classes'], self.classes)}"
            )
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        try:
            self.plain_model.load_state_dict(checkpoint["state_dict"])
            if training["weights"]:
                self.averaged = copy.deepcopy(self.plain_model).eval()
                self.plain_model.load_state_dict(training["weights"])
            self.optim_wrapper.load_state_dict(training["optimizer"])
        except (RuntimeError, ValueError, KeyError) as error:
            raise UserError(f"Cannot resume {filename}: it was trained with another model or optimiser") from error
        for scheduler, state in zip(self.param_schedulers or (), training["schedulers"]):
            scheduler.load_state_dict(state)
        if training["loop"]:
            self.train_loop.load_state_dict(training["loop"])
        else:
            self.train_loop._epoch, self.train_loop._iter = meta["epoch"], meta["iter"]
        self.set_randomness(**{**self._randomness_cfg, "seed": meta["seed"]})
        self.logger.info(f"Resumed {filename} at step {meta['iter']}")
