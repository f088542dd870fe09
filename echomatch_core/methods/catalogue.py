"""The methods that go by a name and are no checkpoint. Importing this loads none of them."""

import re
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from echomatch_core.methods.interface import Method

UNTRAINED = {"fmap": "SpectralMap", "assignment": "Assignment", "icp": "Icp"}  # each a module, and its class
PROGRAMS = ("sm-comb", "gc-ppsm")
OWN_FEATURES = "own"
_PROGRAM = re.compile(rf"({'|'.join(PROGRAMS)})(?::(.+?))?(?:@(\d*\.?\d+))?")


@dataclass(frozen=True)
class ProgramName:
    """Such as `gc-ppsm`, or with a checkpoint for its features and a time limit, `gc-ppsm:bodies@120`."""

    program: str
    features: str = "psmal-xyz"
    seconds: float = 55

    @classmethod
    def of(cls, name: object) -> "ProgramName | None":
        if not (found := _PROGRAM.fullmatch(str(name))):
            return None
        return cls(found[1], found[2] or cls.features, float(found[3] or cls.seconds))

    def __str__(self) -> str:
        features = f":{self.features}" * (self.features != ProgramName.features)
        return self.program + features + f"@{self.seconds:g}" * (self.seconds != ProgramName.seconds)


def untrained_method(name: str) -> "Method":
    return getattr(import_module(f"{__package__}.{name}"), UNTRAINED[name])(name)
