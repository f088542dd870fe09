"""What a method's name stands for. Needs no torch, and runs none of the user's code."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open

from echomatch_core.errors import InputError
from echomatch_core.methods.catalogue import OWN_FEATURES, PROGRAMS, UNTRAINED, ProgramName
from echomatch_core.methods.own_file import source_digest
from echomatch_core.model.config import ModelConfig
from echomatch_core.nesting import parse_json
from echomatch_core.schema import validated

_BUNDLED = Path(__file__).parents[1] / "weights"
CHECKPOINT_SUFFIXES = (".safetensors", ".pth", ".pt")
_OWN_METHOD = re.compile(r"(.+\.py):([^:/\\]*)", re.IGNORECASE)


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.safetensors"))


def method_names() -> list[str]:
    """All that `Matcher` knows by name: the bundled checkpoints, and the methods that need none."""
    return [*bundled_names(), *UNTRAINED, *PROGRAMS]


def is_own_method(name: str | Path | None) -> bool:
    """Whether it reads `file.py:function`."""
    return name is not None and bool(_OWN_METHOD.fullmatch(str(name)))


def own_method_parts(name: str | Path) -> tuple[Path, str]:
    """The file and the function of a name that `is_own_method`."""
    file, _, function = str(name).rpartition(":")
    return Path(file).expanduser(), function


def own_method_digest(name: str | Path) -> str:
    """Follows the content of the file, and of the siblings that it imports."""
    file, function = own_method_parts(name)
    return source_digest(file.resolve(), function)


def check_method(name: str | Path) -> None:
    """That the name stands for something that exists."""
    if is_own_method(name):
        if not (file := own_method_parts(name)[0]).is_file():
            raise InputError(f"{file}: does not exist, so it has no method to run.")
    elif has_weights(name):
        weights_of(name)


def has_weights(name: str | Path) -> bool:
    """Whether the method runs a checkpoint, or takes its features from one."""
    if program := ProgramName.of(name):
        return program.features != OWN_FEATURES
    return name not in UNTRAINED and not is_own_method(name)


def weights_of(name: str | Path) -> Path:
    """Of a method that `has_weights`."""
    program = ProgramName.of(name)
    return checkpoint_file(program.features if program else name)


def parts_of(name: str) -> tuple[str, str, str]:
    """The path that a name is or holds, between what comes before and after it. It is empty if there is none."""
    if program := ProgramName.of(name):
        is_path = program.features not in (OWN_FEATURES, *bundled_names())
        return (
            (f"{program.program}:", program.features, name[len(f"{program.program}:{program.features}") :])
            if is_path
            else (name, "", "")
        )
    if is_own_method(name):
        file, function = own_method_parts(name)
        return "", str(file), f":{function}"
    return (name, "", "") if name in method_names() else ("", name, "")


def checkpoint_file(name: str | Path) -> Path:
    """From a bundled name, a checkpoint's path, or a run folder, which stands for its best weights."""
    if isinstance(name, str) and name in bundled_names():
        return _BUNDLED / f"{name}.safetensors"
    if isinstance(name, str) and (name in UNTRAINED or ProgramName.of(name)):
        raise InputError(f"{name}: is a method that needs no training, so it has no weights.")
    if is_own_method(name):
        raise InputError(f"{name}: is a function, so it has no weights.")
    path = Path(name).expanduser()
    if path.suffix.lower() == ".py":
        raise InputError(f"{name}: name the function too, as in {name}:match.")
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
            config = parse_json(file.metadata()["echomatch"], path)["config"]
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path}: does not say what model it holds. Give the preset a 'model' that fits it."
        ) from error
    return validated(ModelConfig, config, path)


def is_for_everyday_use(config: ModelConfig) -> bool:
    """A model that takes shapes in any pose, as `default`, `bodies` and their fine-tunes do, and no benchmark's."""
    return config.scans is not None or config.pose == "principal"


def refines_by_default(name: str | Path | None) -> bool:
    """By what the checkpoint holds, however it is spelt. All other methods are scored as they are."""
    try:
        return name is not None and is_for_everyday_use(stored_config(name))
    except InputError:
        return False


def short_name(name: str | Path) -> str:
    """A bundled checkpoint's name, a function's, a folder's, or a file's stem."""
    if is_own_method(name):
        return own_method_parts(name)[1]
    if program := ProgramName.of(name):
        return str(replace(program, features=short_name(program.features)))
    if isinstance(name, str) and name in method_names():
        return name
    path = Path(name).expanduser().absolute()
    return path.name if path.is_dir() else path.stem


def distinct_names(names: Sequence[str | Path]) -> list[str]:
    """Short names. Those that clash, as every run's `best` does, get their folder, and then a number."""
    short = [short_name(name) for name in names]
    longer = [_longer(name, stem) if short.count(stem) > 1 else stem for name, stem in zip(names, short, strict=True)]
    return unique_names(longer)


def unique_names(names: Sequence[str]) -> list[str]:
    """One that is repeated gets a number."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def _longer(name: str | Path, stem: str) -> str:
    if is_own_method(name):
        return f"{own_method_parts(name)[0].stem}:{stem}"
    return f"{Path(name).absolute().parent.name}/{stem}" if Path(name).exists() else stem
