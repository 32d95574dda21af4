"""One row under one seed: its folder, and the commands that fill it."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mmuav.apis.reproduce.table import SCORES
from mmuav.checkpoints.format import plain
from mmuav.datasets.crops import CropDataset
from mmuav.engine.config import config_text, load_config, merge_options
from mmuav.engine.resolving import without_variables
from mmuav.errors import UserError
from mmuav.io.files import write_text
from mmuav.registry import DATASETS, class_of


def compose(model_config: Path, recipe: Path | None, options: Mapping[str, Any]) -> Config:
    """The model of one config under the recipe of another, with dotted `options` merged in."""
    config = without_variables(load_config(model_config))
    if recipe:
        own, config = config, without_variables(load_config(recipe))
        for key in own.keys() & {"model", "custom_imports"}:
            config[key] = own[key]  # `update` would merge the two models
        config.pretrained = own.get("pretrained")
    merge_options(config, options)
    return config


@dataclass(frozen=True)
class Run:
    """Each stage leaves a file, so a run goes on from the first that is missing."""

    folder: Path

    @classmethod
    def of(cls, out: Path, config: Path, seed: int) -> Run:
        return cls(out / "runs" / config.stem / f"seed_{seed}")

    @classmethod
    def all_of(cls, out: Path, config: Path) -> list[Run]:
        return [cls(folder) for folder in sorted(cls.of(out, config, 0).folder.parent.glob("seed_*"))]

    def __str__(self) -> str:
        return f"{self.folder.parent.name}, {self.folder.name.replace('_', ' ')}"

    @property
    def log(self) -> Path:
        return self.folder / "output.log"

    def _read(self, name: str) -> Any:
        return json.loads((self.folder / name).read_bytes()) if (self.folder / name).is_file() else None

    def prepare(self, config: Config, protocol: str) -> None:
        """Write its config. A folder that holds weights from another is refused, so a table never mixes the two."""
        asked = json.loads(json.dumps(dict(plain(config.to_dict()), protocol=protocol)))
        before = self._read("asked.json")
        if before not in (None, asked) and any(self.folder.glob("*.pth")):
            changed = sorted(key for key in {*before, *asked} if before.get(key) != asked.get(key))
            raise UserError(f"{self.folder} was run with another {', '.join(changed)}. Choose a new --out.")
        write_text(self.folder / "asked.json", json.dumps(asked))
        write_text(self.folder / "asked.py", config_text(config))
        (self.folder / "failure.json").unlink(missing_ok=True)

    def commands(self, processes: int) -> list[list[str]]:
        """Those that train and test it, if it has no scores yet."""
        if self._read("test/metrics.json"):
            return []
        asked, folder, mmuav = self._read("asked.json"), str(self.folder), ["-m", "mmuav"]
        train = [*mmuav, "train", str(self.folder / "asked.py"), f"--work-dir={folder}", "--resume"]
        if processes > 1:
            launch = ["-m", "mmuav.cli.launch", "--standalone", f"--nproc_per_node={processes}"]
            train = [*launch, *train, "--launcher=pytorch"]
        data = asked["data"]
        test = [*mmuav, "test", folder, f"--out={self.folder / 'test'}", f"--protocol={asked['protocol']}"]
        test += [*(f"--data={path}" for path in data["paths"]), *(f"--class-map={x}" for x in data["class_map"])]
        test += [f"--frame-stride={data['frame_stride']}"] if data["frame_stride"] else []
        test += [f"--split-seed={data['split_seed']}"]
        return [[sys.executable, *arguments] for arguments in (train, test)]

    def record(self, **measured: float) -> None:
        write_text(self.folder / "measured.json", json.dumps(measured))

    def fail(self, cause: str) -> None:
        write_text(self.folder / "failure.json", json.dumps(cause))

    @property
    def failure(self) -> str | None:
        return self._read("failure.json")

    @property
    def method(self) -> str:
        asked = self._read("asked.json")
        loop, loader = asked["train_cfg"], asked["train_dataloader"]
        units = dict(minutes="minutes", max_iters="steps", max_epochs="epochs")
        length = next(f"{loop[key]:g} {unit}" for key, unit in units.items() if loop.get(key))
        samples = "crops" if issubclass(class_of(DATASETS, loader["dataset"]), CropDataset) else "frames"
        data = ", ".join(Path(path).name for path in asked["data"]["paths"])
        return (
            f"{data}, {length} of {asked['optim_wrapper']['optimizer']['type'].rpartition('.')[2]} on batches of "
            f"{loader['batch_size']} {samples}, scored on val by the {asked['protocol']} protocol"
        )

    @property
    def figures(self) -> dict[str, float]:
        scores = self._read("test/metrics.json") or {}
        return {key: scores[key] for key in SCORES if scores.get(key) is not None} | (self._read("measured.json") or {})
