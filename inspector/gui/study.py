"""A page that runs a long job when asked, and shows its result as it grows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QStackedWidget, QWidget

from inspector.errors import InspectorError
from inspector.gui.session import Session
from inspector.gui.widgets.basic import STRETCH, Notice, Part, button, column, fill, label, row
from inspector.gui.worker import Lane, Task

if TYPE_CHECKING:
    from inspector.gui.backend import Backend


class Study(QWidget):
    stopped = "Stopped. The weights are as they were."

    def __init__(self, session: Session, lane: Lane, verb: str, invitation: str) -> None:
        super().__init__()
        self._session, self._lane, self._verb = session, lane, verb
        self.run = button(verb, self._run_or_stop, "primary")
        self.notice = Notice()
        self._pages = QStackedWidget()
        self._pages.addWidget(empty := label(invitation, "muted", wrap=True))
        empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        session.runner.changed.connect(self._enable)
        session.model_opened.connect(self._clear)

    def arrange(self, options: tuple[Part, ...], content: QLayout) -> None:
        self._pages.addWidget(fill(QWidget(), content))
        self.setLayout(column(row(*options, STRETCH, self.run), self.notice, self._pages, stretch=self._pages))
        self._enable()

    def job(self) -> Callable[["Backend"], object]:
        """Raises an `InspectorError` that says what is missing."""
        raise NotImplementedError

    def show_result(self, result: Any) -> None:
        raise NotImplementedError

    def _run_or_stop(self) -> None:
        runner = self._session.runner
        if runner.is_busy(self._lane):
            runner.cancel(self._lane)
            return
        try:
            task = Task(self._lane, self.job(), "Starting", self._take, self._take, self.notice.say)
        except InspectorError as error:
            self.notice.say(str(error), "warning")
            return
        task.on_cancelled = lambda: self.notice.say(self.stopped, "warning")
        self._clear()
        runner.submit(task)

    def _take(self, result: object) -> None:
        self._pages.setCurrentIndex(1)
        self.show_result(result)

    def _clear(self) -> None:
        self._session.runner.discard(self._lane)
        self.notice.say("")
        self._pages.setCurrentIndex(0)

    def _enable(self) -> None:
        self.run.setText("Stop" if self._session.runner.is_busy(self._lane) else self._verb)
        self.run.setEnabled(self._session.is_ready)
