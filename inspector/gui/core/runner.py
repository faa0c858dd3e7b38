"""The window's side of the worker: it hands tasks over and routes back what they report."""

from dataclasses import replace

from PySide6.QtCore import QObject, Signal

from inspector.engine.scheduler import Done, Failed, TaskOutcome
from inspector.gui.core.worker import Lane, Worker, WorkerTask
from inspector.jobs import Progress


class Runner(QObject):
    changed = Signal()  # a task began, moved on or ended

    def __init__(self) -> None:
        super().__init__()
        self.worker = Worker()
        self.worker.reported.connect(self._receive)
        self._progress: dict[WorkerTask, Progress] = {}  # the tasks whose reports are still wanted
        self._private: set[WorkerTask] = set()

    def submit(self, task: WorkerTask) -> None:
        if not task.lane.queues:
            self.discard(task.lane)
        self._progress[task] = Progress(task.title)
        self.worker.scheduler.add(task)
        self.changed.emit()

    def discard(self, *lanes: Lane) -> None:
        """Stop these lanes' tasks and forget them, because their results would be stale."""
        self.forget(*(task for task in self._progress if task.lane in lanes))

    def forget(self, *tasks: WorkerTask | None) -> None:
        for task in tasks:
            if task in self._progress:
                task.cancelled = True
                del self._progress[task]
        self.changed.emit()

    def cancel(self, lane: Lane | None = None) -> None:
        """Ask a lane's task, or else the one on show, to stop. One that has just finished still reports its result."""
        on_show = self._on_show
        for task in self._progress:
            if task.lane is lane or (lane is None and task is on_show):
                task.cancelled = True
                self._progress[task] = Progress("Cancelling")
        self.changed.emit()

    def is_busy(self, *lanes: Lane) -> bool:
        return any(task.lane in (lanes or Lane) for task in self._progress)

    @property
    def _on_show(self) -> WorkerTask | None:
        return min((task for task in self._progress if task.title), key=lambda task: task.lane, default=None)

    @property
    def visible(self) -> Progress | None:
        """The progress of the task that is running, among those with a title."""
        if self._on_show is None:
            return None
        progress = self._progress[self._on_show]
        return replace(progress, message="An earlier job goes on") if self._on_show in self._private else progress

    def keep_private(self, private: bool) -> None:
        """Hide the messages of the tasks that run now, which may name files and facts; or show them again."""
        self._private = set(self._progress) if private else set()
        self.changed.emit()

    def _receive(self, task: WorkerTask, report: Progress | TaskOutcome) -> None:
        if task not in self._progress:
            return
        try:
            self._route(task, report)
        finally:  # an error in showing a result must not leave the window looking busy
            self.changed.emit()

    def _route(self, task: WorkerTask, report: Progress | TaskOutcome) -> None:
        if isinstance(report, Progress):
            if report.warning:
                task.on_warning(report.warning)
            if not task.cancelled:
                self._progress[task] = report
                if report.partial is not None:
                    task.on_partial(report.partial)
        else:
            del self._progress[task]
            if isinstance(report, Done):
                task.on_done(report.result)
            elif isinstance(report, Failed):
                task.on_error(report.message)
            else:
                task.on_cancelled()
