"""The Python file of a user's own method, and the modules beside it that it imports."""

import ast
import hashlib
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from echomatch_core.storage import read_bytes


def source_files(path: Path) -> list[Path]:
    """The file, and the siblings that its `import` statements reach. Nothing is run."""
    found = [path]
    for file in found:
        with suppress(SyntaxError, ValueError):  # running it reports that
            for node in ast.walk(ast.parse(read_bytes(file))):
                for name in _imported(node):
                    package = sorted((path.parent / name).rglob("*.py"))
                    found += [
                        new for new in (path.parent / f"{name}.py", *package) if new.is_file() and new not in found
                    ]
    return found


def _imported(node: ast.AST) -> list[str]:
    if isinstance(node, ast.ImportFrom) and node.module and not node.level:
        return [node.module.partition(".")[0]]
    return [alias.name.partition(".")[0] for alias in node.names] if isinstance(node, ast.Import) else []


def source_digest(path: Path, function: str) -> str:
    """Changes when the file or one of those siblings does."""
    return hashlib.sha256(b"\0".join([function.encode(), *map(read_bytes, source_files(path))])).hexdigest()


class OwnFile:
    """Each has modules of its own, so an edit is seen on loading again, and two folders may both have a `utils.py`."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self._module = ModuleType(f"_own_{self.path.stem}")
        self._module.__file__ = str(self.path)
        self._modules = {self._module.__name__: self._module}

    def run(self) -> ModuleType:
        importlib.invalidate_caches()
        with self.active():
            exec(compile(read_bytes(self.path), self.path, "exec", dont_inherit=True), vars(self._module))
        return self._module

    @contextmanager
    def active(self) -> Iterator[None]:
        """While its code runs. No bytecode is written: Python would take that of a quick edit for current."""
        folder, before, wrote_none = str(self.path.parent), dict(sys.modules), sys.dont_write_bytecode
        sys.path.insert(0, folder)
        sys.modules.update(self._modules)
        sys.dont_write_bytecode = True
        try:
            yield
        finally:
            self._modules |= {name: sys.modules[name] for name in sys.modules.keys() - before if self._is_sibling(name)}
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update({name: before[name] for name in self._modules.keys() & before})
            sys.dont_write_bytecode = wrote_none
            with suppress(ValueError):
                sys.path.remove(folder)

    def holds(self, file: str) -> bool:
        """Whether that is the user's code, and not a library's, which may lie in an environment in the same folder."""
        return Path(file).is_relative_to(self.path.parent) and "site-packages" not in Path(file).parts

    def _is_sibling(self, name: str) -> bool:
        top, known = self.path.parent / name.partition(".")[0], getattr(sys.modules[name], "__dict__", {})
        if top.name == __name__.partition(".")[0]:  # a method that lies in a clone of this project
            return False
        if isinstance(file := known.get("__file__"), str):
            return Path(file) == top.with_suffix(".py") or Path(file).is_relative_to(top)
        return "__path__" in known and top.is_dir() and any(Path(own).is_relative_to(top) for own in known["__path__"])
