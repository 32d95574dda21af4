"""What a part of gpu.py is given."""

import faulthandler
import json
import signal
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mmuav
from mmuav.engine.memory import ask_for_huge_pages

NO_VALIDATION = dict.fromkeys(("val_dataloader", "val_cfg", "val_evaluator"))
_FIGURES = "figures.json"


@dataclass
class Part:
    data: str
    folder: Path
    cpu: bool
    profile: bool

    @property
    def device(self) -> str:
        return "cpu" if self.cpu else "cuda"

    def size[Value](self, real: Value, rehearsed: Value) -> Value:
        return rehearsed if self.cpu else real

    @staticmethod
    def figures_in(folder: Path) -> dict:
        return json.loads((folder / _FIGURES).read_text()) if (folder / _FIGURES).exists() else {}

    def report(self, **figures: Any) -> None:
        """Kept even if the part then fails."""
        (self.folder / _FIGURES).write_text(json.dumps(self.figures_in(self.folder) | figures))

    def options(self, config: str) -> dict:
        """What shrinks a recipe for a rehearsal, with a worker as on a GPU."""
        small = {"train_dataloader.batch_size": 2, "train_dataloader.num_workers": 1}
        return self.size({}, small | {"framing.size": 320 if config.startswith("kestrel") else 96})

    def train(self, config: str, name: str, options: dict, data: str | Path | None = None, **flags: Any) -> Any:
        options = options | self.options(config)
        return mmuav.train(config, data or self.data, work_dir=self.folder / name, options=options, **flags)

    def run(self, work: Callable[[Part], None]) -> None:
        faulthandler.register(signal.SIGTERM)  # where it stood when its time ran out
        warnings.filterwarnings("ignore", category=FutureWarning)
        ask_for_huge_pages()  # as `train` does, before torch is loaded
        import torch

        if not (self.cpu or torch.cuda.is_available()):
            sys.exit("No CUDA device was found")
        print(f"torch {torch.__version__} on {'the CPU' if self.cpu else torch.cuda.get_device_name()}")
        work(self)
