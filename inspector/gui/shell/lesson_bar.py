"""A lesson's text under the tabs. Each step sets the real window up, and quotes what it then shows."""

from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QMenu, QWidget

from inspector.benchmarks.results import Run
from inspector.gui.core.open_workspace import LESSON, untitled
from inspector.gui.core.worker import Lane
from inspector.gui.shell import preferences
from inspector.gui.widgets.basic import STRETCH, Notice, button, column, fill, flat_menu, label, row
from inspector.lessons import claims
from inspector.lessons.lesson import Lesson, Step
from inspector.models.catalog import canonical_name, short_name
from inspector.text.subjects import find_subject
from inspector.workspace import files
from inspector.workspace.entries import FormValues

if TYPE_CHECKING:
    from inspector.gui.window import MainWindow

TOKENS = 6  # of a generation, so that several fit
CLOSING = "That was “{}”. Choose another under Lessons, or click End to go back to your own workspace."


class LessonBar(QFrame):
    def __init__(self, window: MainWindow) -> None:
        super().__init__()
        self._window, self._session = window, window.session
        self.lesson: Lesson | None = None
        self.at = 0
        self.is_over = False  # whether the closing words stand in place of the last step's
        self.figures: claims.Figures = {}  # empty until the step's page is complete
        self._home: tuple[Path, str | None] | None = None  # the workspace and the model to go back to
        self._prepared = False  # whether the step's jobs have been started
        self.setProperty("role", "lesson")
        self.title, self.text, self.notice = label(role="muted"), label(role="lead", wrap=True), Notice()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.back = button("Back", lambda: self.go(self.at if self.is_over else self.at - 1), tip="Page Up")
        self.next = button("Next", lambda: self.go(self.at + 1), "primary", "Page Down")
        self.again = button("Try again", self._try_again)
        self.end = button("End", self.finish, tip="Go back to your own workspace")
        self.others = flat_menu("Lessons", QMenu(self))  # at the close, since a presentation has no menu bar
        for key, each in ("PgUp", self.back), ("PgDown", self.next):
            QShortcut(QKeySequence(key), self, each.click)
        words = column(self.text, self.notice)
        self.title.setAlignment(Qt.AlignmentFlag.AlignRight)
        fill(
            self,
            row(
                words,
                8,
                column(self.title, STRETCH, row(STRETCH, self.others, self.again, self.end, self.back, self.next)),
                stretch=words,
            ),
        ).setContentsMargins(12, 7, 12, 8)
        self.hide()
        self._session.runner.changed.connect(self._measure, Qt.ConnectionType.QueuedConnection)
        self._session.load_ended.connect(self._after_loading)
        window.status.cancel.clicked.connect(lambda: self._stopped("Stopped."))
        window.saver.restored.connect(self._prepare)
        for signal in window.edit_tab.failed, window.bench_tab.stored.failed:
            signal.connect(self._stopped)  # a lesson hides where they usually show
        window.bench_tab.stored.changed.connect(self._measure)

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
        home = self._home if self.lesson else (self._session.workspace.path, self._session.asked_for)
        if self._window.documents.may_leave():
            self.lesson, self._home = lesson, home
            self._window.documents.switch(untitled(LESSON), files.Contents(), canonical_name(lesson.model))
            self._session.cleared.emit()
            self._window.notice.say("")
            self.show()
            self._window.make_room()
            self.go(0)

    def finish(self) -> None:
        if not (self._home and self._window.documents.may_leave()):
            return
        (home, model), switch = self._home, self._window.documents.switch

        def go_home() -> None:
            contents = files.read_workspace(home)
            switch(home, contents, None if contents.state.last_weights.model else model)

        if not self._window.attempt(go_home):
            switch(untitled(), files.Contents(), model)

    def _after_loading(self, problem: str) -> None:
        if self.lesson and self._window.saver.is_restoring and (problem or not self._session.state.info):
            needed = self.lesson.model
            self.finish()
            self._window.complain(f"The lesson needs {needed}, which was not opened. {problem}")

    def _try_again(self) -> None:
        self._session.refresh()
        self.go(self.at)

    def _stopped(self, problem: str) -> None:
        self.notice.say(problem)
        self.again.show()

    def close_lesson(self) -> None:
        workspace = self._session.workspace
        if self.lesson and (not workspace.is_untitled or workspace.has_notes):
            preferences.add_recent(workspace.path)
        if self.lesson:
            self._window.bench_tab.stored.show_only(None)
        self.lesson = None
        self.hide()
        self._window.make_room()

    def go(self, at: int) -> None:
        assert self.lesson is not None
        if at == len(self.lesson.steps):
            self._show_closing(self.lesson)
            return
        self.is_over = False
        self.at, self.figures, self._prepared = at, {}, False
        step, window = self.step, self._window
        self._session.runner.discard(Lane.EDIT, Lane.CONTEST)
        self.title.setText(f"{shorten(self.lesson.title, 30, placeholder='…')} · {at + 1}/{len(self.lesson.steps)}")
        self.back.setEnabled(at > 0)
        self.next.setEnabled(True)
        self.others.hide()
        self.again.hide()
        self.next.setText("Finish" if at == len(self.lesson.steps) - 1 else "Next")
        subject = find_subject(step.prompt, step.subject) if step.prompt else None
        others = "\n".join([*step.paraphrases, *step.neighbours])
        window.saver.fill_in(FormValues(step.prompt, subject, step.answer or None, step.target, others, length=TOKENS))
        window.bench_tab.stored.show_only(self._is_own)
        window.show_page(self._page)
        self._show_text()
        self._prepare()
        self.next.setFocus()

    def _show_closing(self, lesson: Lesson) -> None:
        """One click too many must not put the teacher's own workspace on the wall."""
        self.is_over = True
        self.text.setText(CLOSING.format(lesson.title))
        self.notice.say("")
        self.again.hide()
        self.back.setEnabled(True)
        self.others.setMenu(self._window.menus["Lessons"])
        self.others.show()
        self.setFocus()  # or it would move on to a button, which a clicker's key may press
        self.next.setEnabled(False)

    def _is_own(self, run: Run) -> bool:
        weights = self._session.weights
        has_weights = (run.contestant.identity, run.contestant.edit_digests) == (weights.identity, weights.edits)
        return self.is_running and has_weights and run.selection in self.step.selections

    @property
    def _page(self) -> QWidget:
        trace, edit = self._window.trace_tab, self._window.edit_tab
        pages = {"grids": trace.main, "severed": trace.severed, "lens": trace.lens, "compare": trace.compare}
        others = {"generations": edit.generations, "editors": edit.contest, "benchmark": self._window.bench_tab.chart}
        return (pages | others)[self.step.show]

    def _prepare(self) -> None:
        if not self.lesson or self._prepared or not self._session.is_ready or self._window.saver.is_restoring:
            return
        self._prepared, step = True, self.step
        wanted = step.edit, step.prompt, step.target.strip()
        made = [
            each
            for each in self._session.state.edits
            if (each.method, each.facts[0].prompt, each.facts[0].target.strip()) == wanted
        ]

        def go_on(_: object) -> None:
            if not self.lesson or self.step is not step:
                return
            if step.edit and not made:
                self._window.edit_tab.apply_fact(step.fact, step.edit)
            if step.show == "editors":
                self._window.edit_tab.contest.compare(step.fact, step.editors)
            if step.show == "benchmark":
                self._window.bench_tab.score(step.selections)

        self._session.command(lambda backend: backend.arrange([each.switched(True) for each in made[-1:]]), go_on)

    def _measure(self) -> None:
        waiting = self.lesson and self._prepared and not self.figures
        if waiting and not self._session.runner.is_busy(Lane.COMMAND, Lane.EDIT) and (figures := self._figures()):
            self.figures = figures
            self._show_text()

    def _figures(self) -> claims.Figures:
        """Of the step's own prompt only: the user may have typed another."""
        window, session, show = self._window, self._session, self.step.show
        if show == "benchmark":
            stored = window.bench_tab.stored.results.values()
            results = [result for result in stored if not result.partial and self._is_own(result.run)]
            return claims.of_results(results) if len(results) == len(self.step.selections) else {}
        if session.text != self.step.prompt or session.runner.is_busy(
            Lane.PROMPT, Lane.COMPARE, Lane.CARD, Lane.CONTEST
        ):
            return {}
        edit = window.edit_tab
        if show == "editors":
            return claims.of_contest(edit.contest.contest) if edit.contest.entry and edit.contest.contest else {}
        if show == "generations":
            card, comparisons = edit.reports.card, edit.generations.comparisons
            return claims.of_card(card, comparisons) if card and comparisons else {}
        page = getattr(window.trace_tab, "main" if show == "grids" else show)
        measure = {
            "grids": claims.of_trace,
            "severed": claims.of_severed,
            "lens": claims.of_lens,
            "compare": claims.of_difference,
        }
        return measure[show](page.result) if page.entry else {}  # type: ignore[operator]

    def _show_text(self) -> None:
        if self.is_over:
            return
        self.text.setText(claims.filled(self.step.text, self.figures))
        info = self._session.state.info
        differs = self.figures and info and self.failing
        self.notice.say(
            f"{short_name(info.name)} does not show this here: {'; '.join(self.failing)}." if differs and info else "",
            "warning",
        )
