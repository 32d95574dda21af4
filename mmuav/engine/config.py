"""Reading a config, and writing a resolved one back."""

import pprint
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction

import mmuav.registry  # noqa: F401 - bases such as `mmuav::` need the adaptations
from mmuav.checkpoints.format import plain
from mmuav.errors import UserError
from mmuav.io.files import write_text
from mmuav.zoo import find_config


def parse_options(entries: list[str] | None) -> dict[str, Any]:
    """`--cfg-options`, as MMDetection reads them."""
    if bad := [entry for entry in entries or () if "=" not in entry]:
        raise UserError(f"--cfg-options takes KEY=VALUE, not {bad[0]!r}")
    pairs = (entry.split("=", 1) for entry in entries or ())
    return {key: DictAction._parse_iterable(value) for key, value in pairs}


def load_config(name: str | Path, options: Mapping[str, Any] | None = None) -> Config:
    """A config by path or zoo name, with dotted `options` merged in."""
    path = find_config(name)
    try:
        config = Config.fromfile(path, format_python_code=False)
        config.merge_from_dict(dict(options or {}))
    except Exception as error:  # a config is a program, and may raise anything
        raise UserError(f"{path}: {type(error).__name__}: {error}") from error
    if "model" not in config:
        raise UserError(f"{path}: defines no `model`")
    return config


@contextmanager
def config_errors(config: Config) -> Iterator[None]:
    """While parts are being built, an unknown name or argument is a mistake in the config."""
    try:
        yield
    except (TypeError, KeyError, AssertionError) as error:
        raise UserError(f"{config.filename}: cannot be built: {error}") from error


def dump_config(config: Config, path: Path) -> None:
    lines = [
        f"{key} = {pprint.pformat(value, width=120, sort_dicts=False)}\n"
        for key, value in plain(config.to_dict()).items()
    ]
    # Double braces can only be in a string, where MMEngine would take them for a variable.
    write_text(path, "".join(lines).replace("{{", "{\\x7b"))


def dicts_in(config: Any) -> Iterator[dict]:
    """Every dict in a config, at any depth."""
    if isinstance(config, dict):
        yield config
    for value in (
        list(config.values()) if isinstance(config, dict) else config if isinstance(config, list | tuple) else ()
    ):
        yield from dicts_in(value)
