"""Where the packaged configs and assets are, and configs by name."""

from pathlib import Path

from mmuav.errors import UserError

_PACKAGE = Path(__file__).parent
ASSETS = _PACKAGE / "assets"
# A wheel holds the configs where OpenMMLab's packages do; a checkout has them at its top.
ZOO_ROOT = _PACKAGE / ".mim" if (_PACKAGE / ".mim").is_dir() else _PACKAGE.parent
CONFIGS = ZOO_ROOT / "configs"


def bundled(path: Path, suffix: str) -> Path:
    """`path`, unless it is no file and is the zoo name of bundled weights."""
    weights = ASSETS / f"{path.name}{suffix}"
    return weights if len(path.parts) == 1 and not path.exists() and weights.is_file() else path


def zoo_configs() -> dict[str, Path]:
    paths = [*sorted(CONFIGS.glob("*.py")), *sorted(CONFIGS.glob("*/*.py"))]
    return {path.stem: path for path in paths if path.parent.name not in ("_base_", "deploy")}


def find_config(name: str | Path) -> Path:
    """The config file at a path, or the zoo's of that name."""
    if Path(name).is_file():
        return Path(name)
    zoo = zoo_configs()
    if str(name) not in zoo:
        raise UserError(f"{name} is neither a config file nor a zoo name. The zoo has: {', '.join(zoo)}")
    return zoo[str(name)]


def zoo_entries() -> list[dict]:
    """Every model in the metafiles that `model-index.yml` imports."""
    import yaml

    index = yaml.safe_load((ZOO_ROOT / "model-index.yml").read_bytes())
    return [model for path in index["Import"] for model in yaml.safe_load((ZOO_ROOT / path).read_bytes())["Models"]]
