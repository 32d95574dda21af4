"""Label files as people save them."""

import json
import math
import os
import re
from collections.abc import Iterator
from typing import Any

from mmuav.errors import UserError

MAX_LABEL_BYTES = 2**30
_COMMENT = re.compile(r"(^|\s)#(?![A-Z/0]+[!?]|N/A).*")  # not a spreadsheet's #REF! or #N/A
_QUOTED_DECIMAL = re.compile(r'"(-?\d+),(\d[\d.eE+-]*)"')
_PARTING_SPACE = re.compile(r"[^,\s]\s+[^,\s]")
_PARTING_COMMA = re.compile(r",\S*,|\.\d+,|,\d*\.")  # a number has one decimal mark at most
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")


def read_bytes(path: str) -> bytes:
    with open(path, "rb", buffering=0) as stream:
        if os.fstat(stream.fileno()).st_size > MAX_LABEL_BYTES:
            raise UserError(f"{path}: larger than the limit of {MAX_LABEL_BYTES >> 20:,} MiB for a label file")
        return stream.readall()


def read_text(path: str) -> str:
    try:
        return read_bytes(path).decode().removeprefix("\ufeff")  # several times as fast as utf-8-sig
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def read_json(path: str) -> Any:
    try:
        return json.loads(read_bytes(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except (UnicodeDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not UTF-8 JSON, or nested too deeply") from error


def rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and fields, less blank rows and `#` comments.

    Fields are parted by spaces, tabs, commas or semicolons. A comma between digits is a decimal point when
    something else parts the row's fields.
    """
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = _COMMENT.sub("", line) if "#" in line else line
        if "," in line or ";" in line or '"' in line:
            line = _QUOTED_DECIMAL.sub(r"\1.\2", line).replace('"', "").strip().rstrip(",; \t")
            if ";" in line or (_PARTING_SPACE.search(line) and not _PARTING_COMMA.search(line)):
                line = _DECIMAL_COMMA.sub(".", line)
            if re.search(r"(^|[,;])\s*[,;]", line):
                raise UserError(f"{path}:{number}: a field is empty")
            line = line.replace(",", " ").replace(";", " ")
        if fields := line.split():
            yield number, fields


def listed_names(path: str) -> list[tuple[int, str]]:
    """Each row of a list, by its line."""
    lines = [(number, line.strip().strip('"')) for number, line in enumerate(read_text(path).splitlines(), 1)]
    return [(number, line) for number, line in lines if line and not line.startswith("# ")]


def numbers(fields: Any, path: str, line: int | str) -> list[float]:
    try:
        values = [float(field) for field in fields]
        if math.isfinite(sum(values)):
            return values
    except TypeError, ValueError:
        pass
    raise UserError(f"{path}:{line}: expected finite numbers, found {str(fields)[:120]}")


def whole(value: float, what: str, path: str, line: int | str) -> int:
    if value < 0 or value != int(value):
        raise UserError(f"{path}:{line}: {what} must be a whole number from 0, not {value:g}")
    return int(value)


def table(path: str, columns: str) -> Iterator[tuple[int, list[float]]]:
    """Rows that are all numbers and have the `columns` named."""
    for line, fields in rows(path):
        if len(fields) != len(columns.split(",")):
            raise UserError(f"{path}:{line}: expected {columns}, found {len(fields)} fields")
        yield line, numbers(fields, path, line)
