"""Values of a YAML file that know their line. No error quotes a value, since it may be a password."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from mmuav.errors import UserError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_NULL = "tag:yaml.org,2002:null"


@dataclass(frozen=True)
class Setting:
    """Scalars are read as written, so a password of `0123` or a camera called `no` is not taken for something else."""

    file: Path
    node: yaml.Node
    key: str = ""

    @classmethod
    def of_file(cls, path: Path) -> Setting:
        try:
            node = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise UserError(f"{path}:{line}: not valid YAML. Indent with spaces, and put URLs in 'quotes'.") from None
        except yaml.YAMLError:
            raise UserError(f"{path}: not UTF-8 text") from None
        if node is None:
            raise UserError(f"{path}: the file is empty")
        return cls(path, node)

    def error(self, message: str) -> UserError:
        return UserError(f"{self.file}:{self.node.start_mark.line + 1}: {self.key and f'{self.key}: '}{message}")

    @contextmanager
    def blame(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise self.error(str(error)) from None

    def mapping(self, known: Sequence[str] | None = None, required: Sequence[str] = ()) -> dict[str, Setting]:
        """A known key with no value counts as left out."""
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error(f"expected lines of `key: value`{f' with the keys {", ".join(known)}' if known else ''}")
        found: dict[str, Setting] = {}
        for key_node, value in self.node.value:
            place = Setting(self.file, key_node, self.key)
            key = place.text()
            if key in found:
                raise place.error(f"`{key}` is given twice")
            if known and key not in known:
                if value.tag == _NULL and self.node.flow_style:  # the rest of a URL with a comma in it
                    raise place.error("a key has no value. Put URLs in 'quotes'.")
                close = difflib.get_close_matches(key.lower(), known, 1)
                advice = f"Did you mean `{close[0]}`?" if close else f"The keys are: {', '.join(known)}"
                raise place.error(f"unknown key `{key}`. {advice}")
            if value.tag != _NULL or not known:
                found[key] = Setting(self.file, value, f"{self.key}.{key}".lstrip("."))
        if missing := [key for key in required if key not in found]:
            raise self.error(f"`{missing[0]}` is missing")
        return found

    def items(self) -> list[Setting]:
        """A list's entries. One value by itself is a list of one."""
        nodes = self.node.value if isinstance(self.node, yaml.SequenceNode) else [self.node]
        return [Setting(self.file, node, self.key) for node in nodes]

    def nested(self, depth: int = 3) -> Any:
        """Lists within lists, of text."""
        if isinstance(self.node, yaml.SequenceNode) and depth:
            return [item.nested(depth - 1) for item in self.items()]
        return self.text()

    def text(self) -> str:
        """With each ${NAME} replaced from the environment, and percent-encoded if it stands in a URL's login."""
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value:
            raise self.error("expected one value")

        def substitute(match: re.Match) -> str:
            if not (value := os.environ.get(match[1])):
                raise self.error(f"the environment variable {match[1]} is not set")
            before, after = match.string[: match.start()], match.string[match.end() :]
            in_login = re.search(r"://[^/]*$", before) and re.match(r"[^/]*@", after)
            return quote(value, safe="") if in_login else value

        return _VARIABLE.sub(substitute, self.node.value)

    def path(self) -> Path:
        """Relative to the file's own folder, wherever the command is started."""
        return self.file.absolute().parent / os.path.expanduser(self.text())

    def choice(self, choices: Sequence[str]) -> str:
        if (text := self.text()) not in choices:
            raise self.error(f"expected one of {', '.join(choices)}")
        return text

    def number(self, least: float, most: float) -> float:
        text = self.text()
        with_point = re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d+)?", text)
        if not with_point or not least <= float(text) <= most:
            raise self.error(f"expected a number from {least:g} to {most:g}")
        return float(text)

    def integer(self, least: int, most: int) -> int:
        if not (value := self.number(least, most)).is_integer():
            raise self.error("expected a whole number")
        return int(value)
