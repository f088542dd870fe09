"""A run folder: all that a trainer keeps, and the only place where others meet it. Needs no torch."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from echomatch_core.errors import InputError
from echomatch_core.nesting import parse_json
from echomatch_core.schema import Schema, check_version, to_yaml, validated
from echomatch_core.storage import read_text, write_text, writing
from echomatch_core.training.preset import Preset, flattened

FORMAT = 1


class RunRecord(Schema):
    format: int = FORMAT
    data: str  # the split's folder, where it last was
    data_digest: str  # of its samples' names
    preset: Preset
    processes: int = 1  # each takes a batch of its own
    trimmed: bool = False  # whether a short stage prepares only what it needs; a run goes on as it began


class Status(Schema):
    state: Literal["running", "stopped", "finished", "failed"] = "stopped"
    task: str = ""  # or, after a failure, its cause
    done: int = 0
    total: int = 0
    step: int = 0  # counted through all stages
    seconds_left: float | None = None  # of the task


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "best.safetensors"

    @property
    def last(self) -> Path:
        return self.path / "last.safetensors"

    @property
    def state(self) -> Path:
        return self.path / "state.pt"

    @property
    def scratch(self) -> Path:
        return self.path / "prepared"

    @property
    def exists(self) -> bool:
        return (self.path / "run.json").is_file()

    def step_file(self, step: int) -> Path:
        return self.path / "steps" / f"{step:07}.safetensors"

    def saved_steps(self) -> list[int]:
        return sorted(int(path.stem) for path in self.path.glob("steps/*.safetensors") if path.stem.isdigit())

    def record(self) -> RunRecord:
        file = self.path / "run.json"
        if not self.exists:
            raise InputError(f"{self.path}: is not a run folder: it has no run.json.")
        try:
            content = dict(parse_json(read_text(file), file))
        except (ValueError, TypeError) as error:
            raise InputError(f"{file}: is damaged: {error}.") from error
        check_version(content.get("format"), FORMAT, file, "a run")
        return validated(RunRecord, content, file)

    def check_accepts(self, record: RunRecord) -> None:
        """Refuse a folder that holds another run, or anything else."""
        if not self.exists:
            if self.path.is_file() or any(p.name != "console.txt" for p in self.path.glob("[!.]*")):
                raise InputError(f"{self.path}: is in use, and is not a run folder. Choose a new or empty one.")
            return
        earlier = self.record()
        old, new = (flattened(r.preset.model_dump(mode="json")) for r in (earlier, record))
        keys = [key for key in old | new if earlier.trimmed or not key.endswith(".reuse")]
        changed = [f"{key} was {old.get(key)}, now {new.get(key)}" for key in keys if old.get(key) != new.get(key)]
        if earlier.data_digest != record.data_digest:
            changed.insert(0, f"its data was {earlier.data}, with other pairs")
        if earlier.processes != record.processes:
            changed.insert(0, f"its processes were {earlier.processes}, now {record.processes}")
        if changed:
            raise InputError(
                f"{self.path}: holds a run with other settings ({'; '.join(changed[:3])}). "
                f"Resume it with the preset {self.path / 'preset.yaml'}, or choose another folder."
            )

    @contextmanager
    def claimed(self, record: RunRecord) -> Iterator[None]:
        """Hold the folder for one trainer."""
        from filelock import FileLock, Timeout  # slow, and a window that watches no run has no use for it

        self.check_accepts(record)
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=2)  # an onlooker holds it for an instant
        except Timeout:
            raise InputError(f"{self.path}: is being trained by another process.") from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}.") from error
        try:
            self.check_accepts(record)  # another trainer may have come and gone meanwhile
            write_text(self.path / "run.json", record.model_dump_json(indent=1))
            write_text(self.path / "preset.yaml", to_yaml(record.preset))
            for stale in (self.path / "stop", *self.path.rglob(".*.partial*")):  # the second were left by a kill
                shutil.rmtree(stale) if stale.is_dir() else stale.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def is_running(self) -> bool:
        from filelock import FileLock, Timeout

        try:
            if self.exists:
                with FileLock(self.path / ".lock").acquire(blocking=False):
                    pass
        except OSError as error:
            return isinstance(error, Timeout)
        return False

    def request_stop(self) -> None:
        write_text(self.path / "stop", "")

    def stop_requested(self) -> bool:
        return (self.path / "stop").exists()

    def status(self, last: Status | None = None) -> Status:
        """What the trainer last said; `last`, while that cannot be read. One that was killed has stopped."""
        status = last or Status()
        with suppress(OSError, ValueError):
            status = Status.model_validate_json((self.path / "status.json").read_bytes())
        if status.state == "running" and not self.is_running():
            return status.model_copy(update={"state": "stopped", "seconds_left": None})
        return status

    def set_status(self, status: Status) -> None:
        write_text(self.path / "status.json", status.model_dump_json())

    def log(self) -> list[dict[str, Any]]:
        """The finished lines of log.jsonl."""
        lines = []
        with suppress(OSError):
            for line in (self.path / "log.jsonl").read_bytes().splitlines():
                with suppress(ValueError):
                    lines.append(parse_json(line, "log.jsonl"))
        return lines

    def append_log(self, line: dict[str, Any]) -> None:
        path = self.path / "log.jsonl"
        with writing(path), path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")

    def rewind_log(self, step: int) -> None:
        """Drop the lines of steps that are about to be taken again."""
        kept = [line for line in self.log() if line["step"] <= step]
        write_text(self.path / "log.jsonl", "".join(json.dumps(line) + "\n" for line in kept))
