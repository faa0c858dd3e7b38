"""A page of the Trace tab: while it is on show, it follows the prompt bar as soon as typing pauses."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QGraphicsOpacityEffect, QLayout, QStackedWidget, QWidget

from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.core.state import PromptAnalysis
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.widgets.basic import Notice, Part, button, column, control, fill, label, row
from inspector.gui.widgets.figure import set_captions
from inspector.workspace.entries import Entry

if TYPE_CHECKING:
    from inspector.gui.core.backend import Backend

TYPING_PAUSE_MS = 250
Call = Callable[["Backend"], object]


class AutoRunPage(QWidget):
    lane = Lane.DETAIL  # shared by the pages that stop when they are hidden
    invitation = ""

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__()
        self.session, self.settings = session, settings
        self.result: Any = None  # of the current prompt and weights only
        self.entry: Entry | None = None  # once the result is complete
        self._afresh = False  # whether a stored result will not do
        self._wanted = True  # whether the job has yet to be started
        self._task: WorkerTask | None = None
        self._pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._start)
        self.again = button("Trace again", self._trace_again)
        self.notice = Notice()
        self.sentence = label(role="lead", wrap=True)
        self.sentence.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.empty = label(role="muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._picture, self._pages = QWidget(), QStackedWidget()
        self._fade = QGraphicsOpacityEffect(self._picture, opacity=0.35)

    def arrange(self, top: tuple[Part, ...], body: QLayout | QWidget) -> None:
        fill(self._picture, column(body, control(self.sentence), stretch=body)).setGraphicsEffect(self._fade)
        self._pages.addWidget(self.empty)
        self._pages.addWidget(self._picture)
        self.setLayout(column(row(*top, self.again), self.notice, self._pages, stretch=self._pages))
        self.settings.changed.connect(self.restart)
        self.session.reading_outdated.connect(self.outdate)
        self.session.reading_changed.connect(self.restart)
        self.session.answer_changed.connect(self.restart)
        self.session.cleared.connect(self._clear)
        self.restart()

    def call(self, reading: PromptAnalysis) -> Call:
        """The job for this prompt. Raises an `InspectorError` that says what is missing."""
        raise NotImplementedError

    def show_result(self, result: Any) -> None:
        raise NotImplementedError

    def record(self) -> Entry:
        """The complete result, as the workspace keeps it."""
        raise NotImplementedError

    def stored(self, reading: PromptAnalysis) -> object:
        """The result, if the workspace holds it."""
        return None

    def finished(self) -> None:
        """The result is complete."""

    def redraw(self) -> None:
        if self.result is not None:
            self.show_result(self.result)

    def restart(self) -> None:
        self.outdate()
        self._wanted = True
        session = self.session
        self.notice.say(session.prompt_problem)
        if session.reading and session.reading.prompt.subject_chars:
            self._pause.start()
        elif session.reading:
            self._show_nothing("Select the subject: drag across the tokens that the fact is about.")
        elif not session.runner.is_busy(Lane.PROMPT):
            waiting = "The model is on its way." if session.runner.is_busy(Lane.MODEL) else "Choose a model above."
            self._show_nothing(f"{self.invitation}\n{'Type a prompt above.' if session.is_ready else waiting}")

    def outdate(self) -> None:
        """Fade the picture, which no longer belongs to the prompt bar, until the next one comes."""
        self._pause.stop()
        self.session.runner.forget(self._task)
        self.result = self.entry = self._task = None
        self._fade.setEnabled(True)
        self.again.hide()

    def showEvent(self, event: QShowEvent) -> None:
        self._start()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._task and self.lane is Lane.DETAIL:
            self.outdate()
            self._wanted = True

    def _start(self) -> None:
        reading = self.session.reading
        if not (self._wanted and self.isVisible() and reading and reading.prompt.subject_chars):
            return
        self._wanted, afresh, self._afresh = False, self._afresh, False
        if not afresh and (result := self.stored(reading)):
            self.again.show()
            self._finish(result)
            return
        try:
            self._task = WorkerTask(
                self.lane, self.call(reading), "Tracing", self._finish, self._show, self._fail, self._stopped
            )
        except InspectorError as error:
            self._show_nothing(str(error))
            return
        self.session.runner.submit(self._task)

    def _show(self, result: object) -> None:
        if self.result is None:  # the picture that the caption named goes now
            set_captions(self, "")
        self.result = result
        self.show_result(result)
        self._fade.setEnabled(False)
        self._pages.setCurrentWidget(self._picture)

    def _finish(self, result: object) -> None:
        self._task = None
        self._show(result)
        self.entry = self.record()
        set_captions(self, self.entry.caption)
        if self.entry.figures:
            self.session.workspace.add(self.entry)
        self.finished()

    def _trace_again(self) -> None:
        self._afresh = True
        self.restart()

    def _clear(self) -> None:
        """A faded picture can still be read."""
        self._show_nothing(self.invitation)
        self.restart()

    def _show_nothing(self, text: str) -> None:
        self.empty.setText(text)
        self._pages.setCurrentWidget(self.empty)

    def _fail(self, message: str) -> None:
        self.notice.say(message)
        self._stopped()

    def _stopped(self) -> None:
        self._task = None
        self.again.show()
        if self.result is None:
            self._show_nothing(self.invitation)
