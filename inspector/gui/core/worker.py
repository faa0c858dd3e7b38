"""The one thread that owns the model.

Jobs are generators, so the thread can interleave them: after every step it turns to the most urgent lane that has
work. That is how the next tokens keep updating while a long job runs.
"""

import gc
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QThread, Signal

from inspector.errors import InspectorError, first_line
from inspector.gui.core.state import ModelState
from inspector.jobs import Job, Progress, as_job

if TYPE_CHECKING:
    from inspector.gui.core.backend import Backend

log = logging.getLogger(__name__)

QUIET_SECONDS = 0.05  # between reports that bring no partial result


class Lane(IntEnum):
    """Most urgent first."""

    COMMAND = auto()  # short changes, such as undo, which queue up; in the other lanes a new task replaces the old
    MODEL = auto()
    PROMPT = auto()
    GALLERY = auto()
    EDIT = auto()
    EDIT_FILE = auto()  # these queue up too, behind the model and the edit that they go on top of
    COMPARE = auto()
    DETAIL = auto()  # a page of the Trace tab other than the grids
    TRACE = auto()
    LENS = auto()
    FILE = auto()  # reading a table of facts
    PROBES = auto()
    CARD = auto()
    SUMMARIES = auto()
    RESULTS = auto()
    LEDGER = auto()  # adding checkpoints, importing and exporting
    BANK = auto()
    PREPARE = auto()
    CONTEST = auto()
    SWEEP = auto()
    AVERAGE = auto()
    BENCHMARK = auto()
    TRAINING = auto()


# Here a partial result comes with every token or step, and replaces the last. Drawing them all would slow the job.
STREAMING, STREAM_SECONDS = (Lane.COMPARE, Lane.EDIT), 0.12


def _ignore(*_: object) -> None:
    pass


@dataclass(eq=False)
class WorkerTask:
    lane: Lane
    call: Callable[[Backend], object]  # runs in the worker, and returns a result or a job
    title: str = ""  # shown until the first progress comes; a task without one is not shown
    on_done: Callable[[Any], None] = _ignore  # these run in the window's thread
    on_partial: Callable[[Any], None] = _ignore
    on_error: Callable[[str], None] = _ignore
    on_cancelled: Callable[[], None] = _ignore
    cancelled: bool = False
    began_on: ModelState = field(default_factory=ModelState, repr=False)  # set by the worker, before any report
    job: Job[object] | None = field(default=None, repr=False)
    latest: object = field(default=None, repr=False)  # a partial result that waits to be reported


@dataclass(frozen=True)
class Done:
    result: object


@dataclass(frozen=True)
class Failed:
    message: str


@dataclass(frozen=True)
class Cancelled:
    pass


TaskOutcome = Done | Failed | Cancelled


class Worker(QThread):
    ready = Signal()
    reported = Signal(object, object)  # a Task, and its Progress or Outcome
    state_changed = Signal(object)  # a ModelState
    failed = Signal(str)  # between jobs

    def __init__(self) -> None:
        super().__init__()
        self.setStackSize(16 << 20)  # importing torch overflows the 512 kB that macOS gives a thread
        self._wake = threading.Condition()
        self._tasks: list[WorkerTask] = []
        self._stopping = False
        self._last_report = 0.0

    def add(self, task: WorkerTask) -> None:
        with self._wake:
            self._tasks.append(task)
            self._wake.notify()

    def stop(self) -> None:
        """End after the current step. Commands that were already given, such as saving, still run."""
        with self._wake:
            self._stopping = True
            for task in self._tasks:
                task.cancelled |= task.lane is not Lane.COMMAND
            self._wake.notify()

    def run(self) -> None:
        try:
            from inspector.gui.core.backend import Backend
        except Exception as error:  # a broken installation of torch must not leave the window waiting
            log.exception("The model libraries could not be imported")
            while task := self._next():
                self._end(task, Failed(f"torch or transformers could not be loaded: {first_line(error)}"))
            return
        gc.freeze()  # later collections skip the libraries' million objects
        self.ready.emit()
        backend = Backend()
        while task := self._next():
            if outcome := self._step(task, backend):
                self.state_changed.emit(self._settle(backend))
                self._end(task, outcome)

    def _settle(self, backend: Backend) -> ModelState:
        try:
            return backend.settle()
        except Exception as error:  # the job's own outcome stands, and later jobs must still run
            log.exception("Settling after a job failed")
            self.failed.emit(f"The data folder could not be read or written: {first_line(error)}")
            return backend.describe()

    def _next(self) -> WorkerTask | None:
        with self._wake:
            self._wake.wait_for(lambda: self._tasks or self._stopping)
            return min(self._tasks, key=lambda task: (not task.cancelled, task.lane), default=None)

    def _end(self, task: WorkerTask, outcome: TaskOutcome) -> None:
        if task.title or isinstance(outcome, Failed):
            log.info(
                "%s: %s",
                task.title or task.lane.name.capitalize(),
                outcome if isinstance(outcome, Failed) else type(outcome).__name__,
            )
        task.job = None
        with self._wake:
            self._tasks.remove(task)
        self.reported.emit(task, outcome)

    def _step(self, task: WorkerTask, backend: Backend) -> TaskOutcome | None:
        try:
            if task.cancelled:
                if task.job:
                    task.job.close()
                return Cancelled()
            if task.job is None:
                task.began_on = backend.describe()  # other jobs may have changed the weights while this one waited
                task.job = backend.guarded(as_job(lambda: task.call(backend)))
            self._report(task, next(task.job))
        except StopIteration as end:
            return Done(end.value)
        except InspectorError as error:
            return Failed(str(error))
        except Exception as error:
            log.exception("A job failed")
            return Failed(f"Something unexpected went wrong, and nothing was changed: {first_line(error)}")
        return None

    def _report(self, task: WorkerTask, progress: Progress) -> None:
        now = time.monotonic()
        if task.lane in STREAMING:
            task.latest = task.latest if progress.partial is None else progress.partial
            if now - self._last_report < STREAM_SECONDS:
                return
            progress, task.latest = replace(progress, partial=task.latest), None
        if progress.partial is not None or progress.fraction is None or now - self._last_report > QUIET_SECONDS:
            self._last_report = now
            self.reported.emit(task, progress)
