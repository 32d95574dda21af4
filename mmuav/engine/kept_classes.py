"""Fine-tuning on data that lacks some of a model's classes, without losing them."""

from pathlib import Path

from mmengine.config import Config

from mmuav.checkpoints.format import find_checkpoint
from mmuav.checkpoints.transfer import meta_in
from mmuav.data.classes import class_key
from mmuav.data.drawn.figures import CLASSES
from mmuav.data.records import Corpus
from mmuav.datasets.crops import CropDataset
from mmuav.engine.hooks import DistillationHook
from mmuav.models.resolving import is_upstream
from mmuav.registry import DATASETS, HOOKS, class_of


def _taught_classes(config: Config) -> list[str]:
    hooks = [hook for hook in config.get("custom_hooks") or () if issubclass(class_of(HOOKS, hook), DistillationHook)]
    return [name for hook in hooks for name in hook.get("classes", ())]


def _lacking_classes(config: Config, corpus: Corpus) -> list[str]:
    """None if the data shares no class with the starting weights, since it is then for another task."""
    meta = meta_in(config.load_from)
    if not meta or is_upstream(config.model) or is_upstream(meta["model"]):
        return []
    labels = {label for record in corpus.splits.get("train", ()) for label in record.labels[~record.crowd].tolist()}
    shown = {class_key(corpus.classes[label]) for label in labels}
    known = meta["dataset_meta"]["classes"]
    lacking = [name for name in known if class_key(name) not in shown]
    return lacking if len(lacking) < len(known) else []


def _draw_them(dataset: dict, lacking: list[str]) -> list[str]:
    """A teacher says nothing of objects that never show, and the data's own classes would soon claim them."""
    drawable = [name for name in lacking if class_key(name) in CLASSES]
    if not drawable or class_of(DATASETS, dataset) is not CropDataset:
        return []
    dataset.update(type="mmuav.DrawnCropDataset", drawn=1.0)
    return [f"Objects are drawn onto the crops, so that it goes on seeing {drawable}."]


def keep_classes(config: Config, corpus: Corpus) -> list[str]:
    """The starting weights go on teaching them, and they join the `corpus`'s classes. Gives what to tell the user."""
    notes = []
    starts = config.get("load_from") and not config.get("resume") and not _taught_classes(config)
    if starts and config.get("keep_classes", True) and (lacking := _lacking_classes(config, corpus)):
        path = Path(config.load_from)
        teacher = find_checkpoint(path).resolve() if path.exists() else path  # else a zoo name
        hook = dict(type="mmuav.DistillationHook", teacher=str(teacher), classes=lacking)
        config.custom_hooks = [*(config.get("custom_hooks") or ()), hook]
        notes.append(f"The data has no {lacking}, so {path} teaches those. keep_classes=False drops them.")
        notes += _draw_them(config.train_dataloader.dataset, lacking)
    known = {class_key(name) for name in corpus.classes}
    corpus.classes += [name for name in _taught_classes(config) if class_key(name) not in known]
    return notes
