"""Generations under the original and the edited weights, side by side as they stream in."""

from collections.abc import Sequence

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QPlainTextEdit, QPushButton, QTextBrowser, QWidget

from inspector.editing.evaluation.word_diff import Marked, mark_differences
from inspector.editing.results import Comparison
from inspector.engine.requests.prompting import CompareRequest
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.style import theme
from inspector.gui.widgets.basic import (
    STRETCH,
    Notice,
    button,
    choice_box,
    column,
    control,
    controls,
    follow_theme,
    label,
    number_box,
)
from inspector.gui.widgets.markup import Html, html
from inspector.models.decoding import MAX_NEW_TOKENS, MAX_SEED, Decoding
from inspector.text.prompts import Prompt
from inspector.workspace import from_results

TYPING_PAUSE_MS = 400
INVITATION = "Apply an edit, and what the model writes before and after it will appear here, side by side."


def _cell(prompt: Prompt, pieces: Marked, colour: str) -> Html:
    start = t"<i>{prompt.tokens[0]}</i>" if prompt.has_start_token else ""
    spans = [t'<span style="color: {theme.now.muted}">{start}{prompt.text}</span>']
    for text, differs in pieces:
        style = f"background-color: {colour}" if differs else ""
        spans.append(t'<span style="{style}">{text.replace("\n", " ↵")}</span>')
    return html(t'<td style="white-space: pre-wrap; border-top: 1px solid {theme.now.border}">{spans}</td>')


def as_html(comparisons: Sequence[Comparison]) -> Html:
    rows = [t'<tr><th width="50%" align="left">Original</th><th width="50%" align="left">Edited</th></tr>']
    for pair in comparisons:
        before, after = mark_differences(pair.before, pair.after)
        cells = _cell(pair.prompt, before, theme.now.removed), _cell(pair.prompt, after, theme.now.added)
        rows.append(t"<tr>{cells}</tr>")
    style = f"border-collapse: collapse; font-size: {theme.scaled(15)}px"
    return html(t'<table width="100%" cellpadding="9" style="{style}">{rows}</table>')


class Generations(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.comparisons: tuple[Comparison, ...] = ()
        self._asked: object = None  # everything that the shown or running comparison depends on
        self._requested = CompareRequest(prompts=())
        self._pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS)
        self._pause.timeout.connect(self._start)

        self.mode = choice_box("Decoding", {"greedy": "Greedy", "sampled": "Sampled"})
        self.seed = number_box(0, MAX_SEED, Decoding.seed, "Both sides use this seed")
        self.seed.setEnabled(False)
        self.length = number_box(1, MAX_NEW_TOKENS, Decoding.max_tokens)
        self.again = button("Generate again", self._start)
        self.measure = QPushButton("Measure the damage")
        self.measure.setToolTip("Benchmark the original against the edited model")
        self.notice = Notice()
        self.view = QTextBrowser(openLinks=False)
        self.view.setAccessibleName("Generations before and after")
        self.seed.setAccessibleName("Seed")
        self.length.setAccessibleName("Tokens")
        self.others = QPlainTextEdit(tabChangesFocus=True)
        self.others.setPlaceholderText("More prompts to compare, one per line: a paraphrase, a similar subject…")
        self.others.setAccessibleName("More prompts")
        self.others.setFixedHeight(4 * self.fontMetrics().height() + 8)
        options = self.mode, 4, label("Seed", "muted"), self.seed, 4, label("Tokens", "muted"), self.length
        top = controls(self.measure, self.again, STRETCH, *options)
        self.setLayout(column(top, self.notice, self.view, control(self.others), stretch=self.view))

        self.mode.currentIndexChanged.connect(lambda: self.seed.setEnabled(self._samples))
        for signal in self.mode.currentIndexChanged, self.seed.valueChanged, self.length.valueChanged:
            signal.connect(self._refresh)
        self.others.textChanged.connect(self._refresh)
        session.analysis_changed.connect(self._refresh)
        session.state_changed.connect(self._refresh)
        session.form.bind("typed.others", self.others)
        session.form.bind("typed.length", self.length)
        session.form.bind("edit.decoding", self.mode)
        session.form.bind("edit.seed", self.seed)
        follow_theme(self, lambda: self._show(self.comparisons))
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        if not (self.comparisons or self._session.runner.is_busy(Lane.COMPARE)):
            self._asked = None
        self._refresh()

    @property
    def _samples(self) -> bool:
        return bool(self.mode.currentData() == "sampled")

    def _request(self) -> CompareRequest:
        others = [line for line in self.others.toPlainText().split("\n") if line.strip()]
        decoding = Decoding(self.length.value(), sample=self._samples, seed=self.seed.value())
        if self._session.analysis is None:
            return CompareRequest(prompts=tuple(others), decoding=decoding)
        main = self._session.analysis.prompt
        return CompareRequest(prompts=(main.text, *others), subject=main.subject_chars, decoding=decoding)

    def _refresh(self) -> None:
        session = self._session
        state = session.state
        self.measure.setVisible(bool(state.active))
        if session.runner.is_busy(Lane.PROMPT):
            return  # the analysis that is on its way calls this again
        request = self._request()
        asked = state.info, state.active, session.is_ready, request
        if asked == self._asked:
            return  # such as after a flip of the switch: both sides are shown anyway
        self._asked = asked
        self._requested = request
        self._pause.stop()
        session.runner.discard(Lane.COMPARE)
        self.again.hide()
        self.notice.say("")
        self._show(())
        if state.active and session.is_ready and self.isVisible() and request.prompts:
            self._pause.start(TYPING_PAUSE_MS if self.others.hasFocus() else 0)

    def _start(self) -> None:
        self.again.hide()
        task = WorkerTask(
            Lane.COMPARE,
            self._requested,
            "Generating",
            on_done=self._finish,
            on_partial=self._show,
            on_error=self.notice.say,
            on_cancelled=self._stopped,
        )
        self._session.runner.submit(task)

    def _stopped(self) -> None:
        self._asked = None
        self.again.show()

    def _finish(self, comparisons: tuple[Comparison, ...]) -> None:
        self._show(comparisons)
        self._session.workspace.add(from_results.of_generations(comparisons))

    def _show(self, comparisons: tuple[Comparison, ...]) -> None:
        self.comparisons = comparisons
        scrolled = self.view.verticalScrollBar().value()
        self.view.setPlaceholderText("" if self._session.state.active else INVITATION)
        self.view.setHtml(as_html(comparisons) if comparisons else "")
        self.view.verticalScrollBar().setValue(scrolled)
