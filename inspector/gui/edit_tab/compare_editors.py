"""Several editors on one fact: their report cards and generations, side by side."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTextBrowser

from inspector.editing.evaluation.report_card_results import TITLES, EditorComparison, EditorTrial
from inspector.editing.methods.registry import METHODS, TRAINED
from inspector.engine.provenance import Weights
from inspector.facts.fact import Fact
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane
from inspector.gui.style import theme
from inspector.gui.widgets.basic import column, follow_theme
from inspector.gui.widgets.editor_picker import editor_checks, ticked
from inspector.gui.widgets.result_page import OnDemandPage
from inspector.gui.widgets.train_offer import TrainOffer
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

if TYPE_CHECKING:
    from inspector.gui.core.backend import Backend

INVITATION = (
    "Type a new answer on the left, and click Compare.\n"
    "Each editor tries it on the original weights. Their report cards and texts will appear here, side by side."
)


def _grade(attempt: EditorTrial, index: int) -> str:
    if attempt.card is None:
        return f"<td>{escape(attempt.problem) * (index == 0)}</td>"
    grade = attempt.card.grades[index]
    paper, ink = (
        (theme.now.surface, theme.now.muted)
        if grade.good is None
        else theme.now.notices["success" if grade.good else "warning"]
    )
    return f'<td style="background-color: {paper}; color: {ink}">{grade}</td>'


def _text(text: str, target: str) -> str:
    marked = f'<span style="background-color: {theme.now.added}">{escape(target)}</span>'
    return marked.join(escape(part.replace("\n", " ↵")) for part in text.split(target))


def _table(rows: Iterable[str], padding: int) -> str:
    body = "".join(f"<tr>{cells}</tr>" for cells in rows)
    return f'<table width="100%" cellpadding="{padding}" cellspacing="2">{body}</table>'


def as_html(contest: EditorComparison) -> str:
    attempts, target = contest.attempts, contest.fact.target.strip()
    muted = f'style="color: {theme.now.muted}"'
    header = "".join(f'<td width="14%" {muted}>{title}</td>' for title in TITLES)
    cards = [
        f'<td width="12%"></td>{header}<td {muted}>Time</td><td></td>',
        *(
            f"<td><b>{each.title}</b></td>{''.join(_grade(each, index) for index in range(len(TITLES)))}"
            + (f'<td>{each.seconds:.2f} s</td><td><a href="{each.method}">Apply</a></td>' if each.card else "")
            for each in attempts
        ),
    ]
    sides = {"Unedited": contest.unedited} | {each.title: each.texts for each in attempts}
    parts = [f"<p><b>{escape(str(contest.fact))}</b></p>", _table(cards, 4)]
    for index, prompt in enumerate(contest.prompts):
        lines = (
            f'<td width="12%" {muted}>{name}</td><td>{_text(texts[index], target)}</td>'
            for name, texts in sides.items()
            if texts
        )
        parts += [f'<p style="margin-bottom: 2px"><b>{escape(prompt)} …</b></p>', _table(lines, 1)]
    return "".join(parts)


class ContestPage(OnDemandPage):
    def __init__(self, session: Session, fact: Callable[[], Fact], apply: Callable[[Fact, str], None]) -> None:
        super().__init__(session, Lane.CONTEST, "Compare", INVITATION)
        self._fact = fact
        self._asked: object = None
        self.contest: EditorComparison | None = None
        self.methods = editor_checks()
        self.offer, self._ready = TrainOffer(session, lambda: ticked(self.methods)), set(METHODS) - set(TRAINED)
        session.form.bind("edit.compared_methods", self.methods)
        for check in self.methods.values():
            check.toggled.connect(self.offer.refresh)
        session.model_opened.connect(self._keep_saved_ticks)
        session.state_changed.connect(self._tick_trained)
        self.view = QTextBrowser(openLinks=False)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.anchorClicked.connect(lambda link: self.contest and apply(self.contest.fact, link.toString()))
        self.view.setAccessibleName("The editors' report cards and texts")
        self.arrange(tuple(self.methods.values()), column(self.view), self.offer)
        follow_theme(self, self._restyle)

    def job(self) -> Callable[[Backend], object]:
        return self._job(self._fact(), ticked(self.methods))

    def compare(self, fact: Fact, methods: Sequence[str]) -> None:
        for method, check in self.methods.items():
            check.setChecked(method in methods)
        if not (self.entry and self._asked == (fact, list(methods))):
            self.start(self._job(fact, list(methods)))

    def _job(self, fact: Fact, methods: list[str]) -> Callable[[Backend], object]:
        self._asked = fact, methods
        return lambda backend: backend.compare_editors(fact, methods)

    def record(self, weights: Weights, result: EditorComparison) -> Entry:
        return from_results.of_contest(weights, result)

    def _keep_saved_ticks(self) -> None:
        if self._session.has_saved_model:
            self._ready = set(self._session.state.editors)

    def _tick_trained(self) -> None:
        """Those that have just become ready, or have ceased to be."""
        if ready := set(self._session.state.editors):
            for method in ready ^ self._ready:
                self.methods[method].setChecked(method in ready)
            self._ready = ready

    def _restyle(self) -> None:
        if self.contest:
            self.show_result(self.contest)

    def show_result(self, result: EditorComparison) -> None:
        self.contest = result
        scrolled = self.view.verticalScrollBar().value()
        self.view.setHtml(as_html(result))
        self.view.verticalScrollBar().setValue(scrolled)
