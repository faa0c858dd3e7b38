"""The one thread that owns the model, and the tasks that the window gives it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

from PySide6.QtCore import QThread, Signal

from inspector.engine.scheduler import Scheduler, Task, TaskOutcome
from inspector.engine.state import ModelState
from inspector.jobs import Progress


class Lane(IntEnum):
    """Most urgent first."""

    COMMAND = auto()  # short changes, such as undo
    MODEL = auto()
    PROMPT = auto()
    GALLERY = auto()
    EDIT = auto()
    EDIT_FILE = auto()  # behind the model and the edit that they go on top of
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
    EDITOR_COMPARISON = auto()
    SWEEP = auto()
    AVERAGE = auto()
    BENCHMARK = auto()
    TRAINING = auto()

    @property
    def queues(self) -> bool:
        """Whether its tasks run one after another. In the other lanes, a new task replaces the old."""
        return self in (Lane.COMMAND, Lane.EDIT_FILE, Lane.LENS)


def _ignore(*_: object) -> None:
    pass


@dataclass(eq=False)
class WorkerTask(Task):
    """Its title is shown until the first progress comes. A task without one is not shown."""

    lane: Lane
    on_done: Callable[[Any], object] = _ignore  # these run in the window's thread
    on_partial: Callable[[Any], object] = _ignore
    on_error: Callable[[str], object] = _ignore
    on_cancelled: Callable[[], object] = _ignore
    on_warning: Callable[[str], object] = _ignore

    @property
    def streams(self) -> bool:
        return self.lane in (Lane.COMPARE, Lane.EDIT)

    @property
    def survives_stop(self) -> bool:
        """Commands that were already given, such as saving, still run when the window closes."""
        return self.lane is Lane.COMMAND


class Worker(QThread):
    """Runs the scheduler, and passes what it says on to the window's thread."""

    ready = Signal()
    reported = Signal(object, object)  # a WorkerTask, and its Progress or TaskOutcome
    state_changed = Signal(object)  # a ModelState
    failed = Signal(str)  # between tasks

    def __init__(self) -> None:
        super().__init__()
        self.setStackSize(16 << 20)  # importing torch overflows the 512 kB that macOS gives a thread
        self.scheduler = Scheduler(self)

    def run(self) -> None:
        self.scheduler.run()

    def stop(self) -> None:
        self.scheduler.stop()

    def on_ready(self) -> None:
        self.ready.emit()

    def on_report(self, task: Task, report: Progress | TaskOutcome) -> None:
        self.reported.emit(task, report)

    def on_state(self, state: ModelState) -> None:
        self.state_changed.emit(state)

    def on_problem(self, message: str) -> None:
        self.failed.emit(message)
