"""What was opened lately, kept between windows. Losing it loses nothing else, so its faults are ignored."""

import json
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from echomatch_core.errors import InputError
from echomatch_core.nesting import parse_json
from echomatch_core.storage import write_text

_KEPT = 10


def _file() -> Path:
    return user_config_path("echoviewer") / "recent.json"


def recent() -> list[tuple[str, ...]]:
    """Newest first. Each entry is the paths that were opened together."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return [tuple(map(str, paths)) for paths in parse_json(_file().read_bytes(), _file())["recent"]]
    return []


def remember(*paths: str) -> None:
    entry = tuple(str(Path(path).absolute()) for path in paths)
    entries = [entry, *(other for other in recent() if other != entry)][:_KEPT]
    with suppress(InputError):
        write_text(_file(), json.dumps({"format": 1, "recent": entries}))
