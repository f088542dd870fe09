"""The user's own method: a function from two shapes to `a_to_b`, or to `(a_to_b, b_to_a)`."""

import inspect
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from echomatch_core.arrays import Indices
from echomatch_core.errors import InputError
from echomatch_core.io.records import is_whole
from echomatch_core.methods.interface import MethodResult, Query
from echomatch_core.methods.on_files import AsGiven, OnFiles, given_map
from echomatch_core.methods.own_file import OwnFile, source_digest
from echomatch_core.shapes.shape import Shape

MapFunction = Callable[[Shape, Shape], Any]


class OwnFunction(OnFiles):
    """Nothing tells what a function in memory depends on, so no two are alike and no result of one is kept."""

    def __init__(self, function: MapFunction, name: str) -> None:
        self._function, self._name, self._token = function, name, uuid.uuid4().hex
        inner = inspect.unwrap(getattr(function, "func", function))
        code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
        self._file: str = code.co_filename if code else ""
        self._place = f"{code.co_filename}, line {code.co_firstlineno}" if code else "The method"

    @property
    def provenance(self) -> dict[str, Any]:
        return {"function": self._name}

    @property
    def identity(self) -> str:
        return self._token

    def read(self, a: Shape, b: Shape) -> MethodResult:
        returned = self._call(a, b)
        is_pair = isinstance(returned, tuple | list) and len(returned) == 2 and not np.isscalar(returned[0])
        forth, back = returned if is_pair else (returned, None)
        a_to_b = self._indices(forth, "a_to_b", a, b)
        b_to_a = None if back is None else self._indices(back, "b_to_a", b, a)
        return MethodResult(given_map(a, b, a_to_b), given_map(b, a, b_to_a))

    def _call(self, a: Shape, b: Shape) -> Any:
        with _reported(self._place, lambda file: file == self._file):
            return self._function(a, b)

    def _indices(self, returned: Any, which: str, source: Shape, target: Shape) -> Indices:
        def refused(what: str) -> InputError:
            return InputError(f"{self._place}: {self._name} returned, as {which}, {what}")

        try:
            values = np.asarray(returned.detach().cpu() if hasattr(returned, "detach") else returned)
        except Exception:  # ragged lists, and the arrays of other libraries, fail in their own ways
            values = np.array(None)
        if values.dtype.kind not in "iuf" or values.ndim == 0 or values.size != len(values):
            kind = f"an array of {values.dtype} and shape {values.shape}" if values.ndim else _kind_of(returned)
            raise refused(f"{kind}. Return a vertex index for each vertex, with -1 for no match; or two such arrays.")
        if len(values) != len(source):
            reverse = " That is the other shape's count: is it the reverse map?" * (len(values) == len(target))
            raise refused(f"{len(values):,} entries, but {source.name} has {len(source):,} vertices.{reverse}")
        values = values.ravel().astype(np.float64)
        if (bad := np.flatnonzero(~(is_whole(values) & (values >= -1) & (values < len(target))))).size:
            raise refused(
                f"{values[bad[0]]:.10g} for vertex {bad[0]}, which is out of range: the vertices of {target.name} are "
                f"the whole numbers 0 to {len(target) - 1}, and -1 is no match."
            )
        return values.astype(np.int64)


class OwnFileFunction(OwnFunction):
    """Making one runs the file."""

    def __init__(self, path: Path, name: str) -> None:
        self._source, self._given = OwnFile(path), f"{path}:{name}"
        self._digest = source_digest(self._source.path, name)
        with _reported(str(path), self._source.holds):
            module = self._source.run()
            function: Any = module
            for part in name.split("."):
                function = getattr(function, part, None)
        if not callable(function):
            defined = [
                key for key, own in vars(module).items() if inspect.isfunction(own) and own.__globals__ is vars(module)
            ]
            raise InputError(f"{path}: has no function '{name}'. It defines {', '.join(defined) or 'none'}.")
        super().__init__(function, name)

    @property
    def provenance(self) -> dict[str, Any]:
        return {"function": self._given, "sha256": self._digest}

    @property
    def identity(self) -> str:
        return self._digest

    def match(self, a: AsGiven, b: AsGiven, query: Query) -> MethodResult:
        """Kept until the file is loaded again, so that the echo's settings and refinement do not run it."""
        shapes = a.working.shape, b.working.shape
        return query.cache.get((self._token, *map(self.key, shapes)), lambda: self.read(*shapes))

    def _call(self, a: Shape, b: Shape) -> Any:
        with _reported(self._place, self._source.holds), self._source.active():
            return self._function(a, b)


class Unloadable(OnFiles):
    """Stands in for a file that cannot be run, so that a comparison goes on with the other methods."""

    def __init__(self, name: str, fault: str) -> None:
        self._name, self._fault = name, fault

    @property
    def provenance(self) -> dict[str, Any]:
        return {"function": self._name}

    def read(self, a: Shape, b: Shape) -> MethodResult:
        raise InputError(self._fault)


def _kind_of(value: Any) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"


@contextmanager
def _reported(place: str, is_users: Callable[[str], bool]) -> Iterator[None]:
    """Whatever the user's code raises is an `InputError` that names its innermost line, or else `place`."""
    try:
        yield
    except (Exception, SystemExit) as error:
        ours = Path(__file__).parents[1]
        lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        what = str(error)
        if isinstance(error, SyntaxError) and error.filename:
            lines, what = [*lines, (error.filename, error.lineno)], error.msg
        own = [f"{file}, line {line}" for file, line in lines if is_users(file) and not Path(file).is_relative_to(ours)]
        raise InputError(f"{own[-1] if own else place}: {type(error).__name__}{f': {what}' if what else ''}") from error
