"""Finding the file that a checkpoint's name stands for. Needs no torch."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open

from echomatch_core.errors import InputError
from echomatch_core.methods.catalogue import UNTRAINED
from echomatch_core.model.config import ModelConfig
from echomatch_core.schema import validated

_BUNDLED = Path(__file__).parents[1] / "weights"
CHECKPOINT_SUFFIXES = (".safetensors", ".pth", ".pt")


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.safetensors"))


def method_names() -> list[str]:
    """All that `Matcher` knows by name: the bundled checkpoints, and the methods that need none."""
    return [*bundled_names(), *UNTRAINED]


def checkpoint_file(name: str | Path) -> Path:
    """From a bundled name, a checkpoint's path, or a run folder, which stands for its best weights."""
    if isinstance(name, str) and name in bundled_names():
        return _BUNDLED / f"{name}.safetensors"
    if isinstance(name, str) and name in UNTRAINED:
        raise InputError(f"{name}: is a method that needs no training, so it has no weights.")
    path = Path(name).expanduser()
    if path.is_dir():
        if not (path / "best.safetensors").is_file():
            raise InputError(f"{name}: is not a run folder with weights: it has no best.safetensors yet.")
        return path / "best.safetensors"
    if not path.exists():
        raise InputError(
            f"{name}: there is no such checkpoint. Give a file, a run folder, or one of {', '.join(method_names())}."
        )
    return path


def stored_config(name: str | Path) -> ModelConfig:
    """The configuration in the header of one of our checkpoints."""
    path = checkpoint_file(name)
    try:
        with safe_open(path, "numpy") as file:
            config = json.loads(file.metadata()["echomatch"])["config"]
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: does not say what model it holds. Give the preset a 'model' that fits it."
        ) from error
    return validated(ModelConfig, config, path)


def short_name(name: str | Path) -> str:
    """A bundled checkpoint's name, a folder's name, or a file's stem."""
    if isinstance(name, str) and name in method_names():
        return name
    path = Path(name).expanduser().absolute()
    return path.name if path.is_dir() else path.stem


def distinct_names(names: Sequence[str | Path]) -> list[str]:
    """Short names. Those that clash, as every run's `best` does, get their folder, and then a number."""
    short = [short_name(name) for name in names]
    longer = [
        f"{Path(name).absolute().parent.name}/{stem}" if short.count(stem) > 1 and Path(name).exists() else stem
        for name, stem in zip(names, short, strict=True)
    ]
    seen: Counter[str] = Counter()
    result = []
    for name in longer:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result
