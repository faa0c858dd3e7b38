"""A table of facts, typed, pasted or read from files, to write as one edit."""

import csv
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMenu, QTableWidgetItem, QWidget

from inspector.editing.edit import MAX_FACTS
from inspector.errors import InspectorError
from inspector.facts.fact import NEIGHBOUR, Fact, Probe
from inspector.facts.readers import read_facts
from inspector.facts.records import FactRecords, bundled, read_pasted
from inspector.formatting import counted, skipped_rows
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.edit_tab.selection import Reports
from inspector.gui.widgets.basic import STRETCH, Notice, button, column, label, menu_button, number_box, row
from inspector.gui.widgets.dialogs import TABLES
from inspector.gui.widgets.editable_table import EditableTable
from inspector.gui.widgets.editor_picker import editor_box
from inspector.gui.widgets.editor_settings import ChangedSettings
from inspector.jobs import Progress, in_background

PROMPT, SUBJECT, TARGET, STATE = range(4)
HELP = (
    "Type facts, paste rows from a spreadsheet (prompt, subject, new answer), or add a file: a table with those "
    "columns, CounterFact, zsRE or KnowEdit. An empty subject is guessed."
)


def _renamed(probe: Probe, old_subject: str, subject: str) -> Probe:
    """A probe follows its fact's subject, unless it is about another."""
    return probe if probe.kind == NEIGHBOUR else replace(probe, prompt=probe.prompt.replace(old_subject, subject))


class FactsPanel(QWidget):
    changed = Signal()
    applied = Signal()

    def __init__(self, session: Session, reports: Reports) -> None:
        super().__init__()
        self._session = session
        self._reports = reports
        self._facts: list[Fact] = []  # one for each row
        self.table = EditableTable("Facts", ["Prompt", "Subject", "New answer", ""], PROMPT)
        for at, width in (SUBJECT, 170), (TARGET, 130), (STATE, 120):
            self.table.setColumnWidth(at, width)
        self.sources = QMenu(self)
        self.sources.addAction("An empty row", self._add_row)
        self.sources.addAction("Rows from the clipboard", self.paste)
        self.sources.addAction("A file…", self._choose_file)
        self.sources.addAction("A file, with a column of your choice…", self._choose_column)
        self.sources.addAction("The starter pack (model-written)", lambda: self._add(bundled()))
        self.remove = button("Remove", self._remove, tip="Remove the selected rows")
        self.limit = number_box(0, MAX_FACTS, 0, "Use only this many of the first rows")
        self.limit.setAccessibleName("Rows")
        self.limit.setSpecialValueText("All")
        self.method = editor_box()
        self.apply = button("Apply", self.applied.emit, "primary", "Write these facts as one edit")
        self.notice = Notice()
        options = label("Rows", "muted"), self.limit, self.method, self.apply
        top = row(menu_button("Add", self.sources), self.remove, STRETCH, *options)
        self.changed_settings = ChangedSettings(session, lambda: [self.method.currentData()])
        help_text = label(HELP, "muted", wrap=True)
        self.setLayout(column(top, self.changed_settings, self.notice, self.table, help_text, stretch=self.table))

        QShortcut(QKeySequence.StandardKey.Paste, self.table, self.paste, context=Qt.ShortcutContext.WidgetShortcut)
        self.table.itemChanged.connect(self._take_typing)
        self.limit.valueChanged.connect(self.changed)
        self.changed.connect(self._count)
        reports.changed.connect(self._show_states)
        session.form.link("edit.many_facts", lambda: tuple(self._facts), self._show_facts, self.changed)
        session.form.bind("edit.many_limit", self.limit)
        session.form.bind("edit.many_method", self.method)
        self._count()

    @property
    def facts(self) -> list[Fact]:
        return [fact for fact in self._facts if fact.prompt or fact.target][: self.limit.value() or None]

    @property
    def has_facts(self) -> bool:
        return any(fact.prompt or fact.target for fact in self._facts)

    def paste(self) -> None:
        try:
            self._add(read_pasted(QGuiApplication.clipboard().text()))
        except (InspectorError, csv.Error) as error:
            self.notice.say(str(error))

    def _add_row(self) -> None:
        self._append([Fact("", "")])
        self.table.type_in(len(self._facts) - 1, PROMPT)

    def _choose_file(self, column: str | None = None) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "A file of facts", "", TABLES)
        self.add_file(name, column)

    def _choose_column(self) -> None:
        column, agreed = QInputDialog.getText(self, "Column to edit to", "The column of the new answers, such as alt:")
        if agreed:
            self._choose_file(column.strip())

    def add_file(self, name: str, column: str | None = None) -> None:
        if name:
            job = in_background(
                lambda: read_facts([Path(name)], target_column=column or None), lambda: Progress("Reading the facts")
            )
            self._session.runner.submit(WorkerTask(Lane.FILE, job, "Reading", self._add, on_error=self.notice.say))

    def _add(self, records: FactRecords) -> None:
        self._append(records.facts, " ".join([*records.notes, skipped_rows(records.skipped)]).strip())

    def _append(self, facts: list[Fact], note: str = "") -> None:
        start = len(self._facts)
        room = MAX_FACTS - start
        if len(facts) > room:
            note += f" The table holds {MAX_FACTS:,} facts, so the last {len(facts) - room:,} were left out."
        self.notice.say(note.strip(), "warning")
        self._facts += facts[:room]
        self.table.setRowCount(len(self._facts))
        for at, fact in enumerate(self._facts[start:], start):
            for place, text in enumerate((fact.prompt, fact.subject or "", fact.target)):
                self.table.put(at, place, text, editable=True)
        self._show_states()
        self.changed.emit()

    def _take_typing(self, item: QTableWidgetItem) -> None:
        at = item.row()
        prompt, subject, target = (self.table.text(at, place) for place in (PROMPT, SUBJECT, TARGET))
        fact = self._facts[at]
        if item.column() != TARGET:
            fact = replace(fact, prompt=prompt, subject=subject or None, subject_at=None)
        old_subject = self._facts[at].subject
        if fact.probes and old_subject and subject:
            fact = replace(fact, probes=tuple(_renamed(probe, old_subject, subject) for probe in fact.probes))
        self._facts[at] = replace(fact, target=target)
        self.table.put(at, STATE, "")
        self.changed.emit()

    def _remove(self) -> None:
        gone = set(self.table.selected_rows)
        self._show_facts(tuple(fact for at, fact in enumerate(self._facts) if at not in gone))

    def _show_facts(self, facts: tuple[Fact, ...]) -> None:
        self._facts = []
        self.table.setRowCount(0)
        self._append(list(facts))

    def _count(self) -> None:
        self.apply.setText(f"Apply {counted(len(self.facts), 'fact')}")

    def _show_states(self) -> None:
        card = self._reports.card
        edit = self._reports.selected  # the card's own is graded as if it were switched on
        states = {}
        if card and edit and edit.on:
            for fact, held in zip(card.edit.facts, card.held, strict=True):
                states[fact.prompt, fact.target.strip()] = "✓ holds" if held else "✗ does not hold"
        for at, fact in enumerate(self._facts):
            state = states.get((fact.prompt, fact.target), "")
            if self.table.item(at, STATE) is None or self.table.text(at, STATE) != state:
                self.table.put(at, STATE, state)
