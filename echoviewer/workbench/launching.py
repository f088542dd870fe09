"""Commands and their processes, as each platform wants them."""

import re
import shlex
import sys
from collections.abc import Sequence
from typing import Any

import yaml

_CREATE_NEW_PROCESS_GROUP, _CREATE_NO_WINDOW = 0x200, 0x8000000  # `subprocess` has these only on Windows
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+")


def detached(platform: str) -> dict[str, Any]:
    """Arguments of `Popen`, for a process that outlives this one's terminal and is deaf to its Ctrl-C."""
    if platform == "win32":  # it gets a console of its own, which is hidden
        return {"creationflags": _CREATE_NEW_PROCESS_GROUP | _CREATE_NO_WINDOW}
    return {"start_new_session": True}


def command_text(words: Sequence[str]) -> str:
    """To paste into a shell: on Windows, cmd or PowerShell."""
    return " ".join(map(_quoted_for_windows, words)) if sys.platform == "win32" else shlex.join(words)


def _quoted_for_windows(word: str) -> str:
    """Unlike `subprocess.list2cmdline`, it also quotes what means something to a shell, such as & or a comma."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    return '"' + re.sub(r'(\\*)("|$)', r"\1\1\2", word).replace('"', '""') + '"'


def setting(key: str, value: object) -> str:
    """KEY=VALUE for --set. It has no double quotes, which the shells of Windows do not pass on alike."""
    return f"{key}={yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=1e9).strip()[1:-1]}"
