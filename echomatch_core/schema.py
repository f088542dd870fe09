"""Settings that are read from YAML or JSON: typed, frozen, and strict about their keys."""

from difflib import get_close_matches
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from echomatch_core.errors import InputError, a_few
from echomatch_core.nesting import check_depth
from echomatch_core.storage import read_bytes

_MOST_REPEATED = 100_000  # values that the aliases of a YAML file stand for


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


S = TypeVar("S", bound=BaseModel)


def validated(kind: type[S], content: Any, source: str | Path) -> S:
    """`content` as a `kind`, or an error that names the first wrong keys."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        faults = a_few(error.errors(), "; ", lambda fault: _describe(kind, dict(fault)))
        raise InputError(f"{source}: {faults}.") from error


def _describe(kind: type[BaseModel], fault: dict[str, Any]) -> str:
    key = ".".join(str(part)[:60] for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        close = get_close_matches(str(fault["loc"][-1])[:60], _keys(kind), n=1)
        return f"unknown key '{key}'" + (f" (did you mean '{close[0]}'?)" if close else "")
    message = fault["msg"].removeprefix("Value error, ")
    return f"'{key}': {message[0].lower()}{message[1:]}" if key else message


def _keys(kind: Any) -> set[str]:
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return set(kind.model_fields).union(*(_keys(f.annotation) for f in kind.model_fields.values()))
    return set().union(*map(_keys, get_args(kind)))


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, of which YAML would silently keep the last, and what is too deep or too large to walk."""

    def __init__(self, text: str | bytes, source: str | Path) -> None:
        super().__init__(text)
        self._source, self._above, self._repeated = source, 0, 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # each finished node's levels and values, aliases and all

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        is_alias = self.check_event(yaml.AliasEvent)
        check_depth(self._above, self._source)
        self._above += 1
        node = super().compose_node(parent, index)
        self._above -= 1
        if not is_alias:
            self._extents[node] = self._extent(node)
        elif node not in self._extents:
            raise yaml.MarkedYAMLError(problem="an alias stands within its own anchor", problem_mark=node.start_mark)
        levels, values = self._extents[node]
        check_depth(self._above + levels, self._source)
        self._repeated += values * is_alias
        if self._repeated > _MOST_REPEATED:
            raise InputError(f"{self._source}: its aliases repeat values past the limit of {_MOST_REPEATED:,}.")
        return node

    def _extent(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return 0, 1
        within = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        parts = [self._extents[part] for part in within]
        return 1 + max((levels for levels, _ in parts), default=0), 1 + sum(values for _, values in parts)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, source: str | Path) -> Any:
    try:
        return _Loader(text, source).get_single_data()
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise InputError(f"{source}: is not valid YAML:{line} {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: is not YAML text. Save it as UTF-8.") from error
    except (ValueError, LookupError, AttributeError, TypeError) as error:  # as from the date 2024-13-01
        raise InputError(f"{source}: has a value that YAML cannot read ({str(error)[:80]}). Quote it.") from error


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
