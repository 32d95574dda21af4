"""A table's rows, and the figures that its paper gives for them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from mmuav.errors import UserError
from mmuav.zoo import CONFIGS, find_config

# Scores are fractions, and parameters are in millions.
SCORES = {"mAP_50": "AP50", "mAP": "AP", "f1": "F1", "precision": "Precision", "recall": "Recall"}
FIGURES = {**SCORES, "parameters": "M parameters", "gflops": "GFLOPs", "fps": "Frames/s"}


@dataclass(frozen=True)
class Row:
    """With no `config`, the model is not built. With `own_recipe`, it does not take the table's."""

    name: str
    config: Path | None = None
    own_recipe: bool = False
    paper: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    """Rows take their model from their own config and all else from `recipe`, if there is one."""

    name: str
    rows: list[Row]
    title: str = ""
    paper_data: str = ""
    recipe: Path | None = None

    def chosen(self, names: list[str] | None) -> list[Row]:
        """The built rows, or those of them with these names or configs."""
        built = [(row, {row.name, row.config.stem}) for row in self.rows if row.config]
        if unknown := [name for name in names or () if not any(name in known for _, known in built)]:
            raise UserError(
                f"{self.name} has no built row {unknown[0]!r}. It has: {', '.join(r.name for r, _ in built)}"
            )
        return [row for row, known in built if not names or known & set(names)]


def _config(name: object, table: Path) -> Path | None:
    if not name:
        return None
    beside = table.parent / str(name)
    return (beside if beside.is_file() else find_config(str(name))).resolve()


def _row(entry: dict, table: Path) -> Row:
    row = Row(**entry)
    paper = {key: float(value) for key, value in row.paper.items()}
    if unknown := paper.keys() - FIGURES.keys():
        raise ValueError(f"the paper's figures are {list(FIGURES)}, not {sorted(unknown)}")
    return replace(row, name=str(row.name), config=_config(row.config, table), paper=paper)


def read_table(name: str) -> Table:
    """One of the zoo's by name, or a YAML file like theirs."""
    known = {path.stem: path for path in sorted((CONFIGS / "tables").glob("*.yml"))}
    path = Path(name) if Path(name).is_file() else known.get(name)
    if path is None:
        raise UserError(f"{name} is neither a file nor a table's name. The zoo has: {', '.join(known)}")
    try:
        table = Table(path.stem, **yaml.safe_load(path.read_bytes()))
        rows = [_row(entry, path) for entry in table.rows]  # type: ignore[arg-type]
        table = replace(table, rows=rows, recipe=_config(table.recipe, path))
    except (yaml.YAMLError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path}: not a table of `rows`, each with a `name` and a `config`: {error}") from error
    stems = [row.config.stem.casefold() for row in rows if row.config]
    if not stems or len(set(stems)) < len(stems):
        raise UserError(f"{path}: needs at least one row with a config, and no two configs with the same file name")
    return table
