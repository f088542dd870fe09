"""Telling which function of a Python file is meant as a method. The file is read, and not run."""

import ast
from pathlib import Path

from echomatch_core.errors import InputError
from echomatch_core.storage import read_bytes


def method_in(file: Path) -> str:
    """As `file.py:function`: its only public function of two shapes, or the one called `match`, or after the file."""
    try:
        functions = [node for node in ast.parse(read_bytes(file)).body if isinstance(node, ast.FunctionDef)]
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file}: is not valid Python: {error}.") from error
    names = [
        own.name
        for own in functions
        if len(own.args.args) >= 2 >= len(own.args.args) - len(own.args.defaults) and not own.name.startswith("_")
    ]
    if not names:
        raise InputError(f"{file}: has no function of two shapes, such as 'def match(a, b)'.")
    if len(chosen := [name for name in names if name in ("match", file.stem)] or names) > 1:
        raise InputError(
            f"{file}: has {', '.join(chosen)}. Under Compare, press 'Your own…' and type {file.name}:{chosen[0]}."
        )
    return f"{file}:{chosen[0]}"
