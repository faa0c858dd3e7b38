"""A lesson's text under the tabs. Each step sets the real window up, and quotes what it then shows."""

from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QMenu

from inspector.gui.core.open_workspace import untitled
from inspector.gui.core.session import Session
from inspector.gui.core.window_state import WindowStateSaver
from inspector.gui.core.worker import Lane
from inspector.gui.shell import preferences
from inspector.gui.shell.banner import Banner
from inspector.gui.shell.documents import Documents
from inspector.gui.shell.lesson_pages import LessonPages
from inspector.gui.shell.tabs import MainTabs
from inspector.gui.widgets.basic import STRETCH, Notice, button, column, fill, flat_menu, label, row
from inspector.lessons import claims
from inspector.lessons.lesson import Lesson, Step
from inspector.models.catalog import canonical_name, short_name
from inspector.text.subjects import find_subject
from inspector.workspace import files
from inspector.workspace.entries import FormValues
from inspector.workspace.restoring import PutInForce

TOKENS = 6  # of a generation, so that several fit
CLOSING = "That was “{}”. Choose another under Lessons, or click End to go back to your own workspace."


class _Home(NamedTuple):
    """What to go back to after a lesson."""

    workspace: Path
    model: str | None


def _form_values(step: Step) -> FormValues:
    subject = find_subject(step.prompt, step.subject) if step.prompt else None
    others = "\n".join([*step.paraphrases, *step.neighbours])
    return FormValues(step.prompt, subject, step.answer or None, step.target, others, length=TOKENS)


class LessonBar(QFrame):
    running_changed = Signal()

    def __init__(
        self, session: Session, tabs: MainTabs, documents: Documents, saver: WindowStateSaver, banner: Banner
    ) -> None:
        super().__init__()
        self._session = session
        self._pages = LessonPages(session, tabs)
        self._documents = documents
        self._saver = saver
        self._banner = banner
        self._home: _Home | None = None
        self._prepared = False  # whether the step's jobs have been started
        self.lesson: Lesson | None = None
        self.at = 0
        self.is_over = False  # whether the closing words stand in place of the last step's
        self.figures: claims.Figures = {}  # empty until the step's page is complete

        self.title = label(role="muted")
        self.text = label(role="lead", wrap=True)
        self.notice = Notice()
        self.back = button("Back", lambda: self.go(self.at if self.is_over else self.at - 1), tip="Page Up")
        self.next = button("Next", lambda: self.go(self.at + 1), "primary", "Page Down")
        self.again = button("Try again", self._try_again)
        self.end = button("End", self.finish, tip="Go back to your own workspace")
        self.others = flat_menu("Lessons", QMenu(self))  # at the close, since a presentation has no menu bar
        self._arrange()

        QShortcut(QKeySequence("PgUp"), self, self.back.click)
        QShortcut(QKeySequence("PgDown"), self, self.next.click)
        session.runner.changed.connect(self._measure, Qt.ConnectionType.QueuedConnection)
        session.load_ended.connect(self._after_loading)
        documents.left.connect(self._close)
        saver.restored.connect(self._prepare)
        tabs.bench.stored.changed.connect(self._measure)
        for signal in tabs.edit.failed, tabs.bench.stored.failed:
            signal.connect(self.show_problem)  # a lesson hides where they usually show

    @property
    def is_running(self) -> bool:
        return self.lesson is not None

    @property
    def step(self) -> Step:
        assert self.lesson is not None
        return self.lesson.steps[self.at]

    @property
    def failing(self) -> list[str]:
        return [claim for claim in self.step.claims if not claims.holds(claim, self.figures)]

    def start(self, lesson: Lesson) -> None:
        """In a workspace of its own, so that it starts on clean weights and the user's edits are safe."""
        home = self._home if self.lesson else _Home(self._session.workspace.path, self._session.asked_for)
        if not self._documents.may_leave():
            return
        self.lesson = lesson
        self.at = 0
        self._home = home
        self._session.runner.keep_private(True)
        self._documents.switch(untitled("Lesson"), files.Contents(), canonical_name(lesson.model), temporary=True)
        self._session.cleared.emit()
        self._banner.say("")
        self.show()
        self.running_changed.emit()
        self.go(0)

    def go(self, at: int) -> None:
        assert self.lesson is not None
        count = len(self.lesson.steps)
        if at == count:
            self._show_closing(self.lesson)
            return
        self.at = at
        self.is_over = False
        self.figures = {}
        self._prepared = False
        self._session.runner.discard(Lane.EDIT, Lane.EDITOR_COMPARISON)
        self.title.setText(f"{shorten(self.lesson.title, 30, placeholder='…')} · {at + 1}/{count}")
        self.back.setEnabled(at > 0)
        self.next.setEnabled(True)
        self.next.setText("Finish" if at == count - 1 else "Next")
        self.others.hide()
        self.again.hide()
        self._saver.fill_in(_form_values(self.step))
        self._pages.show(self.step)
        self._show_text()
        self._prepare()
        self.next.setFocus()

    def finish(self) -> None:
        home = self._home
        if home is None or not self._documents.may_leave():
            return

        def go_home() -> None:
            contents = files.read_workspace(home.workspace)
            has_own_model = bool(contents.state.last_weights.model)
            self._documents.switch(home.workspace, contents, None if has_own_model else home.model)

        if not self._banner.attempt(go_home):
            self._documents.switch(untitled(), files.Contents(), home.model)

    def show_problem(self, problem: str) -> None:
        self.notice.say(problem)
        self.again.show()

    def _arrange(self) -> None:
        self.setProperty("role", "lesson")
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.title.setAlignment(Qt.AlignmentFlag.AlignRight)
        words = column(self.text, self.notice)
        buttons = row(STRETCH, self.others, self.again, self.end, self.back, self.next)
        fill(self, row(words, 8, column(self.title, STRETCH, buttons), stretch=words))
        self.setContentsMargins(12, 7, 12, 8)
        self.hide()

    def _after_loading(self, problem: str) -> None:
        if self.lesson and self._saver.is_restoring and (problem or not self._session.state.info):
            needed = self.lesson.model
            self.finish()
            self._banner.complain(f"The lesson needs {needed}, which was not opened. {problem}")

    def _try_again(self) -> None:
        self._session.refresh()
        self.go(self.at)

    def _close(self) -> None:
        if self.lesson is None:
            return
        if self._session.workspace.has_notes:
            preferences.add_recent(self._session.workspace.path)
        self._pages.release()
        self._session.runner.keep_private(False)
        self.lesson = None
        self.hide()
        self.running_changed.emit()

    def _show_closing(self, lesson: Lesson) -> None:
        """One click too many must not put the teacher's own workspace on the wall."""
        self.is_over = True
        self.text.setText(CLOSING.format(lesson.title))
        self.notice.say("")
        self.again.hide()
        self.back.setEnabled(True)
        self.others.show()
        self.setFocus()  # or it would move on to a button, which a clicker's key may press
        self.next.setEnabled(False)

    def _prepare(self) -> None:
        if not self.lesson or self._prepared or not self._session.is_ready or self._saver.is_restoring:
            return
        self._prepared = True
        step = self.step
        edits = self._pages.edits_for(step)

        def go_on(_: None) -> None:
            if self.lesson and self.step is step:
                self._pages.start_jobs(step)

        self._session.command(PutInForce(read=lambda: edits), go_on)

    def _measure(self) -> None:
        is_waiting = self.lesson and self._prepared and not self.figures
        if is_waiting and not self._session.runner.is_busy(Lane.COMMAND, Lane.EDIT):
            self.figures = self._pages.figures(self.step)
            if self.figures:
                self._show_text()

    def _show_text(self) -> None:
        if self.is_over:
            return
        self.text.setText(claims.filled(self.step.text, self.figures))
        if self.figures and self.failing:
            name = short_name(self._session.weights.model)
            self.notice.say(f"{name} does not show this here: {'; '.join(self.failing)}.", "warning")
        else:
            self.notice.say("")
