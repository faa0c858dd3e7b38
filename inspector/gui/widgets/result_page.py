"""A page that runs a long job when asked, and shows its result as it grows."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QStackedWidget, QWidget

from inspector.engine.requests.base import Request
from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.widgets.basic import STRETCH, Notice, Part, button, column, controls, fill, label, row
from inspector.gui.widgets.figure import set_captions
from inspector.workspace.entries import Entry


class OnDemandPage(QWidget):
    stopped = "Stopped. The weights are as they were."

    def __init__(self, session: Session, lane: Lane, verb: str, invitation: str) -> None:
        super().__init__()
        self._session, self._lane, self._verb = session, lane, verb
        self.run = button(verb, self._run_or_stop, "primary")
        self.notice = Notice()
        self.entry: Entry | None = None  # once the result is complete
        self._pages = QStackedWidget()
        self._pages.addWidget(empty := label(invitation, "muted", wrap=True))
        empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        session.runner.changed.connect(self._enable)
        self._task: WorkerTask | None = None
        session.model_opened.connect(self._clear)
        session.cleared.connect(self._clear_if_idle)

    def arrange(self, options: tuple[Part, ...], content: QLayout, *below: QWidget) -> None:
        self._pages.addWidget(fill(QWidget(), content))
        self.setLayout(
            column(row(controls(*options), STRETCH, self.run), *below, self.notice, self._pages, stretch=self._pages)
        )
        self._enable()

    def request(self) -> Request[Any]:
        """Raises an `InspectorError` that says what is missing."""
        raise NotImplementedError

    def show_result(self, result: Any) -> None:
        raise NotImplementedError

    def record(self, result: Any) -> Entry:
        """The complete result, as the workspace keeps it."""
        raise NotImplementedError

    def start(self, request: Request[Any]) -> None:
        task = WorkerTask(self._lane, request, "Starting", self._finish, self._take, self.notice.say)
        task.on_cancelled = lambda: self.notice.say(self.stopped, "warning")
        self._clear()
        self._task = task
        self._session.runner.submit(task)

    def _run_or_stop(self) -> None:
        if self._session.runner.is_busy(self._lane):
            self._session.runner.cancel(self._lane)
            return
        try:
            self.start(self.request())
        except InspectorError as error:
            self.notice.say(str(error), "warning")

    def _finish(self, result: object) -> None:
        self._take(result)
        self.entry = self.record(result)
        set_captions(self, self.entry.caption)
        self._session.workspace.add(self.entry)

    def _take(self, result: object) -> None:
        self._pages.setCurrentIndex(1)
        self.show_result(result)

    def _clear_if_idle(self) -> None:
        if not self._session.runner.is_busy(self._lane):
            self._clear()

    def _clear(self) -> None:
        self._session.runner.discard(self._lane)
        self.notice.say("")
        self.entry = None
        set_captions(self, "")
        self._pages.setCurrentIndex(0)

    def _enable(self) -> None:
        self.run.setText("Stop" if self._session.runner.is_busy(self._lane) else self._verb)
        self.run.setEnabled(self._session.is_ready)
