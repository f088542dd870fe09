"""A process that runs jobs one at a time. A newer job replaces one that is still waiting."""

import multiprocessing
import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from echomatch_core.errors import InputError, explained
from echomatch_core.shapes.cache import Cache
from echoviewer.compute.allocator import collector_paused, keep_freed_memory
from echoviewer.compute.sharing import Receiver, Sender

if TYPE_CHECKING:  # the process starts before the window has imported what jobs need
    from echoviewer.compute.jobs import Job


@dataclass(frozen=True)
class Answer:
    number: int  # of its job
    kind: Literal["progress", "partial", "done", "failed"]
    value: Any  # for "progress" (task, done, total); for "failed" the error


class Worker:
    """Starts with its first job, and again after it has died. With `inline`, jobs run within `poll`."""

    def __init__(self, inline: bool = False) -> None:
        self.inline, self._cache = inline, Cache()  # a process has a cache of its own
        self.latest = 0  # the number of the newest job
        self.progress: tuple[str, int, int] = ("", 0, 0)
        self._waiting: Job | None = None
        self._running: int | None = None
        self._link: _Link | None = None

    @property
    def busy(self) -> bool:
        return self._waiting is not None or self._running is not None

    @property
    def has_news(self) -> bool:
        """Whether `poll` would find more than progress."""
        return bool(self._link and self._link.news.is_set())

    def warm_up(self) -> None:
        """Start the process now, and have it import what matching a pair needs, ahead of its first job."""
        self._link = self._link or _Link("echoviewer.compute.solving")

    def submit(self, job: "Job") -> None:
        if not self.busy:
            self.progress = ("Starting", 0, 0)
        self.latest += 1
        self._waiting = job
        if not self.inline:
            self._start_next()

    def poll(self) -> list[Answer]:
        """What has come since the last call, but for progress. Never waits."""
        answers: list[Answer] = []
        if self.inline and self._waiting:
            job, self._waiting = self._waiting, None
            _run(self.latest, job, answers.append, self._cache)
        if self._link:
            self._link.news.clear()
        while self._link and not self._link.answers.empty():
            answer = self._link.answers.get()
            if answer is None:
                if self._running is not None:
                    error = InputError("The worker stopped, perhaps for want of memory. Another one will be started.")
                    answers.append(Answer(self._running, "failed", error))
                self._end_process()
            else:
                answers.append(answer)
                if answer.kind in ("done", "failed"):
                    self._running = None
        self._start_next()
        self.progress = next((a.value for a in reversed(answers) if a.kind == "progress"), self.progress)
        return [answer for answer in answers if answer.kind != "progress"]

    def stop(self) -> None:
        """Drop all jobs, and end the process."""
        self._waiting = None
        self._end_process()

    def _start_next(self) -> None:
        if self._waiting is not None and self._running is None:
            self._link = self._link or _Link()
            self._link.jobs.put((self.latest, self._waiting))
            self._running, self._waiting = self.latest, None

    def _end_process(self) -> None:
        if self._link:
            self._link.close()
        self._link = self._running = None


class _Link:
    """The process, and two threads that carry messages so that a large one never blocks the window."""

    def __init__(self, *imports: str) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, imports), daemon=True)
        self.process.start()
        theirs.close()
        self.jobs: queue.SimpleQueue[tuple[int, Job] | None] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[Answer | None] = queue.SimpleQueue()  # None: the process has ended
        self.news = threading.Event()
        for carry in (self._send, self._receive):
            threading.Thread(target=carry, daemon=True).start()

    def _send(self) -> None:
        try:
            while job := self.jobs.get():
                self._pipe.send(job)
        except OSError:
            self.answers.put(None)

    def _receive(self) -> None:
        receiver = Receiver()
        try:
            while True:
                self.answers.put(answer := receiver.value(self._pipe.recv_bytes()))
                if answer.kind != "progress":
                    self.news.set()
        except (EOFError, OSError):
            self.answers.put(None)
            self.news.set()

    def close(self) -> None:
        self.jobs.put(None)
        self.process.kill()
        self.process.join()


def _serve(pipe: Any, imports: tuple[str, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the window's to handle
    multiprocessing.current_process().daemon = False  # or the user's own method could start no processes
    keep_freed_memory()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with collector_paused():
        for name in imports:
            import_module(name)
    cache, sender, sending = Cache(), Sender(), threading.Lock()

    def send(answer: Answer) -> None:
        with sending:
            pipe.send_bytes(sender.message(answer))

    try:
        while True:
            number, job = pipe.recv()
            _run(number, job, send, cache)
    except (EOFError, OSError):
        return


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _run(number: int, job: "Job", send: Callable[[Answer], None], cache: Cache) -> None:
    try:
        value = job.run(
            lambda *progress: send(Answer(number, "progress", progress)),
            lambda partial: send(Answer(number, "partial", partial)),
            cache,
        )
        send(Answer(number, "done", value))
    except Exception as error:
        if (known := explained(error)) is None:
            traceback.print_exc()
        send(Answer(number, "failed", known or InputError(f"Unexpected {type(error).__name__}: {error}")))
