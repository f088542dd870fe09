"""Settings that are read from YAML or JSON: typed, frozen, and strict about their keys."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from echomatch_core.errors import InputError
from echomatch_core.storage import read_bytes


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


S = TypeVar("S", bound=BaseModel)


def validated(kind: type[S], content: Any, source: str | Path) -> S:
    """`content` as a `kind`, or an error that names each wrong key."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        faults = "; ".join(_describe(kind, dict(fault)) for fault in error.errors())
        raise InputError(f"{source}: {faults}.") from error


def _describe(kind: type[BaseModel], fault: dict[str, Any]) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        close = get_close_matches(str(fault["loc"][-1]), _keys(kind), n=1)
        return f"unknown key '{key}'" + (f" (did you mean '{close[0]}'?)" if close else "")
    message = fault["msg"].removeprefix("Value error, ")
    return f"'{key}': {message[0].lower()}{message[1:]}" if key else message


def _keys(kind: Any) -> set[str]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return set(kind.model_fields).union(*(_keys(f.annotation) for f in kind.model_fields.values()))
    return set().union(*map(_keys, get_args(kind)))


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, source: str | Path) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise InputError(f"{source}: is not valid YAML:{line} {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: is not YAML text. Save it as UTF-8.") from error


def read_yaml(path: Path) -> dict[str, Any]:
    content = parse_yaml(read_bytes(path), path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: must hold 'key: value' lines, but it is empty or holds something else.")
    return content


def to_yaml(value: BaseModel) -> str:
    return yaml.safe_dump(value.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def check_version(found: Any, known: int, source: str | Path, what: str) -> None:
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{source}: is not {what}: it has no format version.")
    if found > known:
        raise InputError(f"{source}: is {what} of format {found}, newer than {known}. Upgrade echoviewer.")
