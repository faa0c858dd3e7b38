"""Several editors on one fact: their report cards and generations, side by side."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from string.templatelib import Template

from PySide6.QtCore import Qt, QUrl, Signal
from PySide6.QtWidgets import QTextBrowser

from inspector.editing.evaluation.report_card_results import TITLES, EditorComparison, EditorTrial, Grade
from inspector.editing.methods.editor import Editor
from inspector.editing.methods.registry import EDITORS, describe_changes, editor_named
from inspector.engine.requests.editing import CompareEditorsRequest
from inspector.facts.fact import Fact
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane
from inspector.gui.style import theme
from inspector.gui.widgets.basic import column, follow_theme
from inspector.gui.widgets.editor_picker import editor_checks, ticked
from inspector.gui.widgets.editor_settings import ChangedSettings
from inspector.gui.widgets.markup import Html, html
from inspector.gui.widgets.result_page import OnDemandPage
from inspector.gui.widgets.train_offer import TrainOffer
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

INVITATION = (
    "Type a new answer on the left, and click Compare.\n"
    "Each editor tries it on the original weights. Their report cards and texts will appear here, side by side."
)


def _grade(grade: Grade) -> Template:
    if grade.good is None:
        paper, ink = theme.now.surface, theme.now.muted
    else:
        paper, ink = theme.now.notices["success" if grade.good else "warning"]
    return t'<td style="background-color: {paper}; color: {ink}">{grade!s}</td>'


def _card(trial: EditorTrial) -> Template:
    title = t"<td><b>{trial.title}</b></td>"
    if trial.card is None:
        return t'{title}<td colspan="{len(TITLES)}">{trial.problem}</td>'
    grades = [_grade(grade) for grade in trial.card.grades]
    return t'{title}{grades}<td>{trial.seconds:.2f} s</td><td><a href="{trial.method}">Apply</a></td>'


def _changes(trial: EditorTrial) -> str:
    changes = describe_changes(trial.method, trial.card.edit.settings) if trial.card else ""
    return f"{trial.title} was tried with {changes}. " if changes else ""


def _text(text: str, target: str) -> Template:
    """With the target marked wherever it comes."""
    first, *rest = text.replace("\n", " ↵").split(target)
    marked = [t'<span style="background-color: {theme.now.added}">{target}</span>{part}' for part in rest]
    return t"{first}{marked}"


def _table(rows: Iterable[Template], padding: int) -> Template:
    body = [t"<tr>{cells}</tr>" for cells in rows]
    return t'<table width="100%" cellpadding="{padding}" cellspacing="2">{body}</table>'


def as_html(comparison: EditorComparison) -> Html:
    trials = comparison.attempts
    target = comparison.fact.target.strip()
    muted = t'style="color: {theme.now.muted}"'
    titles = [t'<td width="14%" {muted}>{title}</td>' for title in TITLES]
    header = t'<td width="12%"></td>{titles}<td {muted}>Time</td><td></td>'
    parts = [t"<p><b>{comparison.fact}</b></p>", _table([header, *map(_card, trials)], 4)]
    if changes := "".join(map(_changes, trials)):
        parts.append(t"<p {muted}>{changes}</p>")
    sides = {"Unedited": comparison.unedited} | {trial.title: trial.texts for trial in trials}
    for index, prompt in enumerate(comparison.prompts):
        lines = (
            t'<td width="12%" {muted}>{name}</td><td>{_text(texts[index], target)}</td>'
            for name, texts in sides.items()
            if texts
        )
        parts += [t'<p style="margin-bottom: 2px"><b>{prompt} …</b></p>', _table(lines, 1)]
    return html(t"{parts}")


class EditorComparisonPage(OnDemandPage):
    picked = Signal(str)  # the editor that the user just ticked

    result: EditorComparison | None

    def __init__(self, session: Session, fact: Callable[[], Fact], apply: Callable[[Fact, Editor], None]) -> None:
        super().__init__(session, Lane.EDITOR_COMPARISON, "Compare", INVITATION)
        self._fact = fact
        self._apply = apply
        self._ready = {method for method, editor in EDITORS.items() if not editor.needs_training}
        self.methods = editor_checks()
        self.offer = TrainOffer(session, lambda: ticked(self.methods))
        self.changed_settings = ChangedSettings(session, lambda: ticked(self.methods))
        session.form.bind("edit.compared_methods", self.methods)
        for method, check in self.methods.items():
            check.toggled.connect(self.offer.refresh)
            check.clicked.connect(partial(self._follow_click, method))
        session.model_opened.connect(self._keep_saved_ticks)
        session.state_changed.connect(self._tick_trained)
        self.view = QTextBrowser(openLinks=False)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.anchorClicked.connect(self._apply_trial)
        self.view.setAccessibleName("The editors' report cards and texts")
        self.arrange(tuple(self.methods.values()), column(self.view), self.offer, self.changed_settings)
        follow_theme(self, self.redraw)

    def request(self) -> CompareEditorsRequest:
        editors = map(self._session.form.state.edit.choices.editor, ticked(self.methods))
        return CompareEditorsRequest(fact=self._fact(), editors=tuple(editors))

    def compare(self, fact: Fact, methods: Sequence[str]) -> None:
        """With the editors' default settings. A result that is on show is not made again."""
        for method, check in self.methods.items():
            check.setChecked(method in methods)
        request = CompareEditorsRequest(fact=fact, editors=tuple(map(editor_named, methods)), edits=())
        if not (self.entry and self.result and self.result.provenance.request == request):
            self.start(request)

    def record(self, result: EditorComparison) -> Entry:
        return from_results.of_editor_comparison(result)

    def _apply_trial(self, link: QUrl) -> None:
        if self.result:
            compared = {editor.name: editor for editor in self.result.provenance.request.editors}
            self._apply(self.result.fact, compared[link.toString()])

    def _follow_click(self, method: str) -> None:
        if self.methods[method].isChecked():
            self.picked.emit(method)

    def _keep_saved_ticks(self) -> None:
        if self._session.has_saved_model:
            self._ready = set(self._session.state.editors)

    def _tick_trained(self) -> None:
        """Those that have just become ready, or have ceased to be."""
        if ready := set(self._session.state.editors):
            for method in ready ^ self._ready:
                self.methods[method].setChecked(method in ready)
            self._ready = ready

    def show_result(self, result: EditorComparison) -> None:
        scrolled = self.view.verticalScrollBar().value()
        self.view.setHtml(as_html(result))
        self.view.verticalScrollBar().setValue(scrolled)
