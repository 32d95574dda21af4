"""Reading a config, merging changes into it, and writing a resolved one back."""

import pprint
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config

import mmuav.registry  # noqa: F401 - bases such as `mmuav::` need the adaptations
from mmuav.checkpoints.format import plain
from mmuav.errors import UserError
from mmuav.zoo import find_config

_LENGTHS = ("minutes", "max_iters", "max_epochs")  # the loop takes the first that is set
_ABSENT: Any = object()


def merge_options(config: Config, options: Mapping[str, Any]) -> None:
    """Dotted keys. A length among them clears any of the config's own that would come before it."""
    given = [key for key in _LENGTHS if options.get(f"train_cfg.{key}") is not None]
    for key in _LENGTHS[: _LENGTHS.index(given[0])] if given else ():
        (config.get("train_cfg") or {}).pop(key, None)
    config.merge_from_dict(dict(options))


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """A config by path or zoo name, with dotted `options` merged in. Its `custom_imports` may lie beside it."""
    path = find_config(name)
    sys.path.append(folder := str(path.resolve().parent))
    try:
        config = Config.fromfile(path, format_python_code=False)
        merge_options(config, options or {})
    except Exception as error:  # a config is a program, and may raise anything
        raise UserError(f"{path}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)
    if "model" not in config:
        raise UserError(f"{path}: defines no `model`")
    return config


def with_values(config: Config, values: dict) -> Config:
    """A config that stands for the same file as `config`."""
    return Config(values, config.text or None, config.filename, format_python_code=False)


def carry_changes(before: Any, after: Any, onto: Any) -> Any:
    """`onto`, with whatever changed from `before` to `after`: a three-way merge of plain configs."""
    if after == before:
        return onto
    if not all(isinstance(part, dict) for part in (before, after, onto)) or after.get("type") != before.get("type"):
        return after
    merged = {key: carry_changes(*(part.get(key, _ABSENT) for part in (before, after, onto))) for key in onto | after}
    return {key: value for key, value in merged.items() if value is not _ABSENT}


@contextmanager
def config_errors(config: Config) -> Iterator[None]:
    """While parts are being built, an unknown name or argument is a mistake in the config."""
    try:
        yield
    except UserError:
        raise
    except (TypeError, KeyError, AssertionError, ValueError, ImportError, RuntimeError) as error:
        advice = " To replace a part whole, add _delete_=True." if "unexpected keyword" in str(error) else ""
        raise UserError(f"{config.filename or 'The config'} cannot be built: {error}.{advice}") from error


def config_text(config: Config) -> str:
    values = plain(config.to_dict())
    if pipeline := (values.get("test_dataloader") or {}).get("dataset", {}).get("pipeline"):
        values["test_pipeline"] = pipeline  # where MMDeploy looks for it
    lines = [f"{key} = {pprint.pformat(value, width=120, sort_dicts=False)}\n" for key, value in values.items()]
    # Double braces can only be in a string, where MMEngine would take them for a variable.
    return "".join(lines).replace("{{", "{\\x7b")


def parts_of(config: Any) -> Iterator[Any]:
    """A config's value and every one within it, at any depth."""
    yield config
    if isinstance(config, dict | list | tuple):
        for value in list(config.values() if isinstance(config, dict) else config):
            yield from parts_of(value)


def dicts_in(config: Any) -> Iterator[dict]:
    return (part for part in parts_of(config) if isinstance(part, dict))
