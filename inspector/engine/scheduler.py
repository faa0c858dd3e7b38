"""Many tasks on one engine, in one thread.

Jobs are generators, so the thread can interleave them: after every step it turns to the most urgent task. That is how
the next tokens keep updating while a long job runs. torch is imported only by the thread that calls `Scheduler.run`.
"""

import gc
import logging
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

from inspector.engine.provenance import Provenance
from inspector.engine.requests.base import Request
from inspector.engine.state import ModelState, StateKeeper
from inspector.errors import InspectorError, first_line
from inspector.jobs import Job, Progress, as_job

if TYPE_CHECKING:
    from inspector.engine.engine import Engine

log = logging.getLogger(__name__)

QUIET_SECONDS = 0.05  # between reports that bring no partial result
STREAM_SECONDS = 0.12  # between the reports of a task that streams

# What needs no model is a job, or a call that returns a result or a job.
type Work = Request[Any] | Job[object] | Callable[[], object]


@dataclass(eq=False)
class Task:
    lane: int  # the lowest runs first
    work: Work
    title: str = ""
    cancelled: bool = field(default=False, init=False)  # any thread may set it
    provenance: Provenance | None = field(default=None, init=False)  # of a request, once it is done
    job: Job[object] | None = field(default=None, init=False, repr=False)
    held_back: object = field(default=None, init=False, repr=False)  # a partial result that waits to be reported

    @property
    def streams(self) -> bool:
        """Whether each partial result replaces the last, and they come too fast to draw them all."""
        return False

    @property
    def survives_stop(self) -> bool:
        return False


@dataclass(frozen=True)
class Done:
    result: object


@dataclass(frozen=True)
class Failed:
    message: str


@dataclass(frozen=True)
class Cancelled:
    pass


type TaskOutcome = Done | Failed | Cancelled


class Listener(Protocol):
    """It is called in the scheduler's thread."""

    def on_ready(self) -> None:
        """The model libraries are imported."""

    def on_report(self, task: Task, report: Progress | TaskOutcome) -> None: ...

    def on_state(self, state: ModelState) -> None:
        """It comes before each task's outcome."""

    def on_problem(self, message: str) -> None:
        """Something failed between tasks."""


def _job_of(task: Task, engine: "Engine") -> Job[object]:
    if isinstance(task.work, Request):
        result, task.provenance = yield from engine.run(task.work)
        return result
    if isinstance(task.work, Generator):
        return (yield from task.work)
    return (yield from as_job(task.work))


class Scheduler:
    def __init__(self, listener: Listener) -> None:
        self.engine: Engine | None = None  # once `run` has made it
        self._listener = listener
        self._wake = threading.Condition()
        self._tasks: list[Task] = []
        self._stopping = False
        self._last_report = 0.0

    def add(self, task: Task) -> None:
        with self._wake:
            self._tasks.append(task)
            self._wake.notify()

    def stop(self) -> None:
        """Let `run` end after the current step, and after the tasks that survive a stop."""
        with self._wake:
            self._stopping = True
            for task in self._tasks:
                if not task.survives_stop:
                    task.cancelled = True
            self._wake.notify()

    def run(self) -> None:
        try:
            from inspector.engine.engine import Engine
        except Exception as error:  # a broken installation of torch must not leave anyone waiting
            log.exception("The model libraries could not be imported")
            while task := self._next():
                self._end(task, Failed(f"torch or transformers could not be loaded: {first_line(error)}"))
            return
        gc.freeze()  # later collections skip the libraries' million objects
        self.engine = Engine()
        keeper = StateKeeper(self.engine)
        self._listener.on_ready()
        while task := self._next():
            if outcome := self._step(task, self.engine):
                self._listener.on_state(self._settle(keeper))
                self._end(task, outcome)

    def _next(self) -> Task | None:
        with self._wake:
            self._wake.wait_for(lambda: self._tasks or self._stopping)
            return min(self._tasks, key=lambda task: (not task.cancelled, task.lane), default=None)

    def _step(self, task: Task, engine: "Engine") -> TaskOutcome | None:
        try:
            if task.cancelled:
                if task.job:
                    task.job.close()
                return Cancelled()
            if task.job is None:
                task.job = _job_of(task, engine)
            self._report(task, next(task.job))
        except StopIteration as end:
            return Done(end.value)
        except InspectorError as error:
            return Failed(str(error))
        except Exception as error:
            log.exception("A job failed")
            return Failed(f"Something unexpected went wrong, and nothing was changed: {first_line(error)}")
        return None

    def _report(self, task: Task, progress: Progress) -> None:
        now = time.monotonic()
        waited = now - self._last_report
        if task.streams:
            if progress.partial is not None:
                task.held_back = progress.partial
            if waited < STREAM_SECONDS and not progress.warning:
                return
            progress = replace(progress, partial=task.held_back)
            task.held_back = None
        has_news = progress.partial is not None or progress.fraction is None or progress.warning
        if has_news or waited > QUIET_SECONDS:
            self._last_report = now
            self._listener.on_report(task, progress)

    def _settle(self, keeper: StateKeeper) -> ModelState:
        try:
            return keeper.settle()
        except Exception as error:  # the job's own outcome stands, and later jobs must still run
            log.exception("Settling after a job failed")
            self._listener.on_problem(f"The data folder could not be read or written: {first_line(error)}")
            return keeper.describe()

    def _end(self, task: Task, outcome: TaskOutcome) -> None:
        if task.title or isinstance(outcome, Failed):  # without its message, which may quote a prompt
            log.info("%s: %s", task.title or type(task.work).__name__, type(outcome).__name__)
        task.job = None
        with self._wake:
            self._tasks.remove(task)
        self._listener.on_report(task, outcome)
