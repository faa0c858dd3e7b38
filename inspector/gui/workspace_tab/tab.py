"""The Workspace tab: what was done, newest first, each with its stored result and a note. It needs no model."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QLineEdit, QPlainTextEdit, QPushButton, QStackedWidget, QTableView, QWidget

from inspector.formatting import counted
from inspector.gui.core.session import Session
from inspector.gui.style import theme
from inspector.gui.widgets.basic import STRETCH, button, column, controls, fill, halves, hint, label, row, scrolling
from inspector.gui.widgets.dialogs import agrees
from inspector.gui.widgets.figure import set_captions
from inspector.gui.widgets.heatmaps import HeatmapView
from inspector.gui.widgets.table import Column, Table
from inspector.workspace.entries import Entry, EntryKind
from inspector.workspace.html_report import words_of

INVITATION = (
    "Your prompts, traces, edits and comparisons will be listed here, saved as you go, each with room for a note."
)
NOTE_PAUSE_MS = 400


def _kind_with_mark(entry: Entry) -> str:
    kind = entry.kind.capitalize()
    return f"{kind} ✎" if entry.note.strip() else kind


COLUMNS = (
    Column("Kind", _kind_with_mark, details=lambda entry: f"{entry.when}\n{entry.note}".strip()),
    Column("About", lambda entry: entry.title, stretch=True),
)


def describe_damage(names: Sequence[str]) -> str:
    listed = ", ".join(names[:3])
    if len(names) > 3:
        listed += f" and {len(names) - 3:,} more"
    return f"{listed} could not be read. What is damaged stays in the file, and the rest is open."


class WorkspaceTab(QWidget):
    revisited = Signal(object)  # an Entry

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._form = session.form
        self._workspace = session.workspace
        self.entry: Entry | None = None
        self.search = QLineEdit(placeholderText="Search prompts and notes", clearButtonEnabled=True)
        self.search.setAccessibleName("Search the workspace")
        self.table = Table("History", identity=lambda entry: entry.key)
        self.table.setSelectionMode(QTableView.SelectionMode.ExtendedSelection)
        self.title = label(role="heading")
        self.about = hint()
        self.cell = hint()
        self.words = label(wrap=True)
        self.words.setTextFormat(Qt.TextFormat.RichText)  # `words_of` escapes users' text
        self.words.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.grids: dict[int, HeatmapView] = {}  # by their number of grids
        self.note = QPlainTextEdit(tabChangesFocus=True, placeholderText="Write a note on the selected result")
        self.note.setAccessibleName("Note")
        self.note.setFixedHeight(84)
        self.revisit = button(
            "Go back to this",
            lambda: self.revisited.emit(self.entry),
            "primary",
            "Bring back its model, edits and prompt",
        )
        self.copy = QPushButton("Copy as Python")
        self.report = QPushButton("Export report…")
        self.pin = button("Pin", self._pin, tip="Offer this trace under Trace › Compare")
        self.pin.setCheckable(True)
        self.delete = button("Delete…", self._delete)
        self.delete_damaged = button("Delete damaged…", self._delete_damaged, tip="What could not be read")
        self.delete_damaged.hide()
        self.empty = label(INVITATION, "muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pause = QTimer(self, singleShot=True, interval=NOTE_PAUSE_MS)
        self._arrange()
        self._pause.timeout.connect(self._write_note)
        self.note.textChanged.connect(self._pause.start)
        self.search.textChanged.connect(self._list)
        self.table.chosen.connect(self._show)
        self.table.activated.connect(self.revisit.click)
        self._workspace.changed.connect(self._list)

    def _arrange(self) -> None:
        self._figures = column()
        self._result = column(self._figures, self.words, STRETCH)
        self._result.setStretchFactor(self._figures, 100)
        area = scrolling(fill(QWidget(), self._result))
        left = column(
            self.search, self.table, self.note, controls(self.report, STRETCH, self.delete), stretch=self.table
        )
        buttons = controls(self.cell, self.pin, self.copy, self.revisit)
        self._detail = fill(QWidget(), column(row(self.title, self.about), area, buttons, stretch=area))
        self._body = halves(fill(QWidget(), left), self._detail)
        self._body.setSizes([1000, 1900])
        self._states = QStackedWidget()
        self._states.addWidget(self.empty)
        self._states.addWidget(self._body)
        fill(self, column(self._states, row(self.delete_damaged, STRETCH), stretch=self._states), margin=14)

    def showEvent(self, event: QShowEvent) -> None:
        self._list()

    def hideEvent(self, event: QHideEvent) -> None:
        self.keep_note()

    def keep_note(self) -> None:
        if self._pause.isActive():
            self._pause.stop()
            self._write_note()

    def _write_note(self) -> None:
        if self.entry:
            self._workspace.amend(self.entry.key, note=self.note.toPlainText())

    def _list(self) -> None:
        if not self.isVisible():
            return
        wanted = self.search.text().casefold()
        entries = reversed(self._workspace.entries.values())
        found = [entry for entry in entries if wanted in f"{entry.kind}\n{entry.title}\n{entry.note}".casefold()]
        self.delete_damaged.setVisible(bool(self._workspace.contents.damaged))
        self._states.setCurrentWidget(self._body if self._workspace.entries else self.empty)
        self.table.show_rows(COLUMNS, found)

    def _show(self) -> None:
        entry = self.table.current
        shown = self.entry
        if shown and (entry is None or entry.key != shown.key) and self._pause.isActive():
            self._pause.stop()
            write_note = partial(self._workspace.amend, shown.key, note=self.note.toPlainText())
            QTimer.singleShot(0, self, write_note)  # not while the table changes
        self.entry = entry
        self._detail.setVisible(entry is not None)
        for widget in self.delete, self.note:
            widget.setEnabled(entry is not None)
        if entry is None or entry is shown:
            return
        if not self._pause.isActive() and entry.note != self.note.toPlainText():
            self.note.setPlainText(entry.note)
            self._pause.stop()
        self.title.setText(self.fontMetrics().elidedText(entry.title, Qt.TextElideMode.ElideMiddle, theme.scaled(400)))
        self.about.setText(f"{entry.weights} · {entry.when}")
        self.words.setText(words_of(entry))
        self.pin.setVisible(entry.trace is not None)
        self.pin.setChecked(entry.pinned)
        self.copy.setEnabled(entry.request is not None)
        self.revisit.setEnabled(bool(entry.typed.prompt))
        self._show_figures(entry)

    def _show_figures(self, entry: Entry) -> None:
        figures = entry.figures
        if figures and len(figures) not in self.grids:
            grids = HeatmapView("Stored grids", len(figures))
            self.grids[len(figures)] = grids
            grids.cell_changed.connect(lambda: self.cell.setText(grids.describe(grids.cell) if grids.cell else ""))
            self._figures.addWidget(grids)
        for count, view in self.grids.items():
            view.setVisible(count == len(figures))
        self._result.setStretchFactor(self._figures, 100 if figures else 0)
        self.cell.clear()
        if figures:
            self.grids[len(figures)].show_heatmaps(figures)
            set_captions(self, entry.caption)

    def _pin(self) -> None:
        if self.entry:
            self._workspace.amend(self.entry.key, pinned=self.pin.isChecked())

    def _delete(self) -> None:
        entries = self.table.selected
        question = f"Delete {counted(len(entries), 'result')}, with any notes, from the workspace for good?"
        stacked = self._form.state.digests
        if any(entry.kind is EntryKind.EDIT and stacked.intersection(entry.weights.edits[-1:]) for entry in entries):
            question += " An edit that is still in the Edit tab's list stays, with its prompt, until you remove it."
        if not entries or not agrees(self, "Delete", question):
            return
        self._clear_fields(entries)
        self._workspace.remove([entry.key for entry in entries])

    def _clear_fields(self, deleted: Sequence[Entry]) -> None:
        """The fields are saved too, so a text must leave them with its last result."""
        keys = {entry.key for entry in deleted}
        kept = [entry.typed for entry in self._workspace.entries.values() if entry.key not in keys]
        state = self._form.state.without_texts([entry.typed for entry in deleted], kept)
        if state != self._form.state:
            self._form.load(state)
        self._workspace.keep_state(self._form.state)

    def _delete_damaged(self) -> None:
        damage = describe_damage(self._workspace.contents.damaged)
        if agrees(self, "Delete", f"{damage} Delete what is damaged for good?"):
            self._workspace.remove_damaged()
