"""Pages that run one request, and show its result as it grows."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QStackedWidget, QWidget

from inspector.engine.requests.base import Request
from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.widgets.basic import STRETCH, Notice, Part, button, column, controls, fill, label, row
from inspector.gui.widgets.figure import set_captions
from inspector.workspace.entries import Entry, EntryKind


class ResultPage(QWidget):
    """A page writes `request`, `show_result` and `record`. When it runs is up to the two classes that build on this."""

    working = "Starting"  # what the status line says until the job does

    def __init__(self, session: Session, lane: Lane, invitation: str) -> None:
        super().__init__()
        self._session = session
        self._lane = lane
        self._task: WorkerTask | None = None  # while it runs
        self.result: Any = None  # so far
        self.entry: Entry | None = None  # once the result is complete
        self.notice = Notice()
        self.empty = label(invitation, "muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._content = QWidget()
        self._pages = QStackedWidget()
        self._pages.addWidget(self.empty)
        self._pages.addWidget(self._content)

    def request(self) -> Request[Any]:
        """What the controls ask for. Raises an `InspectorError` that says what is missing."""
        raise NotImplementedError

    def show_result(self, result: Any) -> None:
        raise NotImplementedError

    def record(self, result: Any) -> Entry:
        """The complete result, as the workspace keeps it."""
        raise NotImplementedError

    def redraw(self) -> None:
        if self.result is not None:
            self.show_result(self.result)

    def start(self, request: Request[Any]) -> None:
        self._task = WorkerTask(
            self._lane,
            request,
            self.working,
            on_done=self._finish,
            on_partial=self._take_partial,
            on_error=self._fail,
            on_cancelled=self._stop,
            on_warning=lambda warning: self.notice.say(warning, "warning"),
        )
        self._session.runner.submit(self._task)

    def _forget(self) -> None:
        """The result, and any job for it."""
        task = self._task
        self._task = None
        self.result = None
        self.entry = None
        self._session.runner.forget(task)

    def _take_partial(self, result: object) -> None:
        self._take(result)

    def _take(self, result: object) -> None:
        if self.result is None:  # the picture that the caption named goes now
            set_captions(self, "")
        self.result = result
        self._pages.setCurrentWidget(self._content)
        self.show_result(result)

    def _finish(self, result: object) -> None:
        self._task = None
        self._take(result)
        self.entry = self.record(result)
        set_captions(self, self.entry.caption)
        if self.entry.kind is not EntryKind.DETAIL:
            self._session.workspace.add(self.entry)

    def _fail(self, problem: str) -> None:
        self._task = None
        self.notice.say(problem)

    def _stop(self) -> None:
        self._task = None


class OnDemandPage(ResultPage):
    """For a long job, which runs when its button is clicked."""

    stopped = "Stopped. The weights are as they were."

    def __init__(self, session: Session, lane: Lane, verb: str, invitation: str) -> None:
        super().__init__(session, lane, invitation)
        self._verb = verb
        self._started_in = session.workspace.place
        self.run = button(verb, self._run_or_stop, "primary")
        session.runner.changed.connect(self._enable)
        session.model_opened.connect(self._clear)
        session.cleared.connect(self._clear_if_idle)
        session.workspace.replaced.connect(self._hide_if_elsewhere)

    def arrange(self, options: tuple[Part, ...], content: QLayout, *below: QWidget) -> None:
        fill(self._content, content)
        top = row(controls(*options), STRETCH, self.run)
        self.setLayout(column(top, *below, self.notice, self._pages, stretch=self._pages))
        self._enable()

    def start(self, request: Request[Any]) -> None:
        self._clear()
        self._started_in = self._session.workspace.place
        super().start(request)

    def _run_or_stop(self) -> None:
        if self._session.runner.is_busy(self._lane):
            self._session.runner.cancel(self._lane)
            return
        try:
            self.start(self.request())
        except InspectorError as error:
            self.notice.say(str(error), "warning")

    @property
    def _is_elsewhere(self) -> bool:
        """Whether its job was started in another workspace than the open one. Its result belongs there."""
        return self._task is not None and self._started_in != self._session.workspace.place

    def _hide_if_elsewhere(self) -> None:
        if self._is_elsewhere:
            self.result = None
            self._pages.setCurrentWidget(self.empty)

    def _take_partial(self, result: object) -> None:
        if not self._is_elsewhere:
            super()._take_partial(result)

    def _finish(self, result: Any) -> None:
        if self._is_elsewhere:
            self._task = None
            self._session.workspace.add_elsewhere(self._started_in, self.record(result), result.provenance.edits)
            self.notice.say("The result went to the workspace in which it was started.", "warning")
        else:
            super()._finish(result)

    def _stop(self) -> None:
        super()._stop()
        self.notice.say(self.stopped, "warning")

    def _clear_if_idle(self) -> None:
        if not self._session.runner.is_busy(self._lane):
            self._clear()

    def _clear(self) -> None:
        self._forget()
        self.notice.say("")
        self._pages.setCurrentWidget(self.empty)

    def _enable(self) -> None:
        self.run.setText("Stop" if self._session.runner.is_busy(self._lane) else self._verb)
        self.run.setEnabled(self._session.is_ready)
