"""The probes of the prompt bar's fact, as a table to edit, with how each fared."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QMenu, QWidget

from inspector.editing.evaluation.report_card_results import Probed
from inspector.engine.requests.editing import SuggestProbesRequest
from inspector.facts.fact import GENERATION, KINDS, NEIGHBOUR, Fact, Probe
from inspector.formatting import percent
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.edit_tab.selection import Reports, same_fact
from inspector.gui.widgets.basic import STRETCH, Notice, button, column, label, menu_button, row
from inspector.gui.widgets.editable_table import EditableTable

KIND, PROMPT, ANSWER, MOVED, VERDICT = range(5)
INVITATION = "Type a prompt and select its subject, and its probes will appear here."
HELP = (
    "Paraphrases should give the new answer, neighbours should keep their own, and generations test fluency. "
    "Double-click a cell to change it."
)


def _verdict(result: Probed) -> str:
    if result.probe.kind == NEIGHBOUR:
        return "✓ stays" if result.passed else "✗ moved"
    return "✓ holds" if result.passed else "✗ fails"


class ProbesPanel(QWidget):
    def __init__(self, session: Session, reports: Reports) -> None:
        super().__init__()
        self._session = session
        self._reports = reports
        self.fact: Fact | None = None  # on show, with its probes
        self._asked: Fact | None = None  # whose probes are being suggested
        self._row_kinds: list[str] = []
        self.true = QLineEdit(maxLength=500, placeholderText="the model's own")
        self.true.setAccessibleName("Old answer")
        self.true.setToolTip("What the new answer must beat on paraphrases")
        self.true.setFixedWidth(150)
        self.table = EditableTable("Probes", ["Kind", "Prompt", "Its own answer", "New answer", ""], PROMPT)
        for at, width in (KIND, 90), (ANSWER, 105), (MOVED, 125), (VERDICT, 85):
            self.table.setColumnWidth(at, width)
        self.kinds = QMenu(self)
        for kind in KINDS:
            self.kinds.addAction(kind.capitalize(), partial(self.add, kind))
        self.remove = button("Remove", self._remove)
        self.suggest = button("Suggest afresh", self._start_afresh, tip="Replace these probes with suggested ones")
        buttons = menu_button("Add", self.kinds), self.remove, self.suggest
        self._controls = *buttons, self.true
        self.notice = Notice()
        top = row(*buttons, STRETCH, label("Old answer", "muted"), self.true)
        self.setLayout(column(top, self.notice, self.table, label(HELP, "muted", wrap=True), stretch=self.table))

        self.table.itemChanged.connect(self._keep)
        self.true.editingFinished.connect(self._keep)
        session.analysis_changed.connect(self._follow_prompt)
        session.model_opened.connect(lambda: self._show(None))  # suggestions are a model's own
        reports.changed.connect(self._follow_prompt)
        session.form.watch("edit.probed_facts", lambda _: self._show_afresh())

    def showEvent(self, event: QShowEvent) -> None:
        self._follow_prompt()

    def add(self, kind: str) -> None:
        self._append(Probe(kind, ""))
        self.table.type_in(self.table.rowCount() - 1, PROMPT)

    def _follow_prompt(self) -> None:
        fact = self._reports.fact
        runner = self._session.runner
        if not self.isVisible() or runner.is_busy(Lane.PROMPT):
            return
        if fact and self.fact and same_fact(fact, self.fact) and fact.probes in (None, self.fact.probes):
            self._show_results()
            return
        if fact == self._asked and runner.is_busy(Lane.PROBES):
            return
        self._asked = fact
        runner.discard(Lane.PROBES)
        self._show(fact if fact and fact.probes is not None else None)
        self.notice.say("" if fact else INVITATION, "warning")
        if fact and fact.probes is None:
            request = SuggestProbesRequest(fact=fact)
            runner.submit(WorkerTask(Lane.PROBES, request, "Suggesting probes", self._show, on_error=self.notice.say))

    def _show(self, fact: Fact | None) -> None:
        self.fact = fact
        self.true.setText(fact.true if fact else "")
        self.table.setRowCount(0)
        self._row_kinds = []
        if fact and fact.probes:
            for probe in fact.probes:
                self._append(probe)
        for control in self._controls:
            control.setEnabled(fact is not None)
        self._show_results()

    def _append(self, probe: Probe) -> None:
        at = self.table.rowCount()
        self._row_kinds.append(probe.kind)
        self.table.insertRow(at)
        self.table.put(at, KIND, probe.kind.capitalize())
        self.table.put(at, PROMPT, probe.prompt, editable=True)
        self.table.put(at, ANSWER, probe.answer, editable=probe.kind == NEIGHBOUR)
        if probe.kind == GENERATION:
            self.table.setSpan(at, MOVED, 1, 2)

    def _probe(self, at: int) -> Probe:
        return Probe(self._row_kinds[at], self.table.text(at, PROMPT), self.table.text(at, ANSWER))

    def _show_results(self) -> None:
        card = self._reports.card
        results = {}
        if card and self.fact:
            results = {result.probe: result for result in card.probes or () if same_fact(result.fact, self.fact)}
        for at in range(self.table.rowCount()):
            probe = self._probe(at)
            moved = ""
            verdict = ""
            text = ""
            if result := results.get(probe):
                moved = f"{percent(result.before)} → {percent(result.after)}"
                verdict = _verdict(result)
            elif card and results and probe.kind == GENERATION and probe.prompt:
                text = next((after for _, after in card.texts if after.startswith(probe.prompt)), "")
                moved = " ".join(text.removeprefix(probe.prompt).split())
            self.table.put(at, MOVED, moved, tip=text)
            self.table.put(at, VERDICT, verdict)

    def _remove(self) -> None:
        for at in self.table.selected_rows:
            self.table.removeRow(at)
            del self._row_kinds[at]
        self._keep()

    def _keep(self) -> None:
        probes = tuple(probe for probe in map(self._probe, range(self.table.rowCount())) if probe.prompt)
        if self.fact and (probes, self.true.text().strip()) != (self.fact.probes, self.fact.true):
            self._reports.set_probes(self.fact, self.true.text().strip(), probes)
            self.fact = self._reports.completed(self.fact)
            self._show_results()

    def _start_afresh(self) -> None:
        if self.fact:
            self._reports.set_probes(self.fact, "", None)
            self._show_afresh()

    def _show_afresh(self) -> None:
        self.fact = None
        self._follow_prompt()
