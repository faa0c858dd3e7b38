"""A page of the Trace tab: while it is on show, it follows the prompt bar as soon as typing pauses."""

from typing import Any

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QGraphicsOpacityEffect, QLayout, QWidget

from inspector.engine.requests.base import Request
from inspector.engine.requests.prompting import PromptAnalysis
from inspector.engine.requests.tracing import AboutAnswer, LensRequest
from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.widgets.basic import Part, button, column, control, fill, label, row
from inspector.gui.widgets.result_page import ResultPage
from inspector.tracing.results import Lens
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

TYPING_PAUSE_MS = 250


class AutoRunPage(ResultPage):
    """Its `result` is always of the current prompt and weights."""

    lane = Lane.DETAIL  # shared by the pages that stop when they are hidden
    invitation = ""
    working = "Tracing"

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, self.lane, self.invitation)
        self._settings = settings
        self._afresh = False  # whether a stored result will not do
        self._wanted = True  # whether the job has yet to be started
        self._pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._start_if_wanted)
        self._fade = QGraphicsOpacityEffect(self._content, opacity=0.35)
        self.is_from_workspace = False
        self.again = button("Trace again", self._trace_again)
        self.sentence = label(role="lead", wrap=True)
        self.sentence.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)

    def arrange(self, top: tuple[Part, ...], body: QLayout | QWidget) -> None:
        fill(self._content, column(body, control(self.sentence), stretch=body)).setGraphicsEffect(self._fade)
        self.setLayout(column(row(*top, self.again), self.notice, self._pages, stretch=self._pages))
        self._settings.changed.connect(self.restart)
        self._session.analysis_outdated.connect(self.outdate)
        self._session.analysis_changed.connect(self.restart)
        self._session.answer_changed.connect(self.restart)
        self._session.cleared.connect(self._clear)
        self.restart()

    @property
    def analysis(self) -> PromptAnalysis:
        """Of the prompt bar's text. There is one whenever a request is made."""
        assert self._session.analysis is not None
        return self._session.analysis

    def ask[R: AboutAnswer[Any]](self, request: type[R], **own: Any) -> R:
        """A request about the prompt bar's prompt and answer, on the live weights and with the tab's settings."""
        session = self._session
        shared = {"answer": session.answer, "settings": self._settings.settings, "edits": session.state.live}
        return request.of(self.analysis.prompt, **shared | own)

    def stored(self, request: Request[Any]) -> object:
        """The result, if the workspace holds it."""
        return None

    def record(self, result: Any) -> Entry:
        return from_results.of_detail(result)

    def restart(self) -> None:
        self.outdate()
        self._wanted = True
        session = self._session
        self.notice.say(session.prompt_problem)
        if session.analysis and session.analysis.prompt.subject_chars:
            self._pause.start()
        elif session.analysis:
            self._show_nothing("Select the subject: drag across the tokens that the fact is about.")
        elif not session.runner.is_busy(Lane.PROMPT):
            self._show_nothing(f"{self.invitation}\n{self._what_is_missing()}")

    def outdate(self) -> None:
        """Fade the picture, which no longer belongs to the prompt bar, until the next one comes."""
        self._pause.stop()
        self._forget()
        self._fade.setEnabled(True)
        self.again.hide()

    def showEvent(self, event: QShowEvent) -> None:
        self._start_if_wanted()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._task and self.lane is Lane.DETAIL:
            self.outdate()
            self._wanted = True

    def _what_is_missing(self) -> str:
        if self._session.is_ready:
            return "Type a prompt above."
        return "The model is on its way." if self._session.runner.is_busy(Lane.MODEL) else "Choose a model above."

    def _start_if_wanted(self) -> None:
        analysis = self._session.analysis
        if not (self._wanted and self.isVisible() and analysis and analysis.prompt.subject_chars):
            return
        self._wanted = False
        try:
            request = self.request()
        except InspectorError as error:
            self._show_nothing(str(error))
            return
        stored = None if self._afresh else self.stored(request)
        self._afresh = False
        self.is_from_workspace = stored is not None
        if stored is None:
            self.start(request)
        else:
            self.again.show()
            self._finish(stored)

    def _take(self, result: object) -> None:
        super()._take(result)
        self._fade.setEnabled(False)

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

    def _fail(self, problem: str) -> None:
        super()._fail(problem)
        self._stop()

    def _stop(self) -> None:
        super()._stop()
        self.again.show()
        if self.result is None:
            self._show_nothing(self.invitation)


class PageWithLens(AutoRunPage):
    """Once its result is complete, it also gets the logit lens of the same run."""

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.lens: Lens | None = None
        self._lens_task: WorkerTask | None = None

    def show_lens(self) -> None:
        raise NotImplementedError

    def outdate(self) -> None:
        super().outdate()
        self._session.runner.forget(self._lens_task)
        self.lens = None

    def _finish(self, result: Any) -> None:
        super()._finish(result)
        request = LensRequest.of(result.prompt, answer=result.answer, edits=result.provenance.weights.edits)
        self._lens_task = WorkerTask(Lane.LENS, request, on_done=self._take_lens)
        self._session.runner.submit(self._lens_task)

    def _take_lens(self, lens: Lens) -> None:
        self.lens = lens
        self.show_lens()
