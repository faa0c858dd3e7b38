"""The list of edits: switching them off, removing, undoing, saving, opening and exporting."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QAction, QColor, QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog, QListWidget, QListWidgetItem, QMenu, QPushButton, QSizePolicy, QWidget

from inspector.editing.edit import Edit
from inspector.editing.evaluation.report_card_results import EditStatus
from inspector.editing.methods.registry import describe_changes
from inspector.engine.requests.editing import ExportRequest
from inspector.engine.requests.stack import (
    AmendEditRequest,
    LoadEditsRequest,
    RedoRequest,
    RemoveEditRequest,
    SaveEditsRequest,
    UndoRequest,
)
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.edit_tab.selection import Reports
from inspector.gui.style import theme
from inspector.gui.widgets.basic import (
    STRETCH,
    as_tooltip,
    button,
    column,
    controls,
    follow_theme,
    label,
    menu_button,
    row,
    without_mnemonics,
)
from inspector.gui.widgets.dialogs import ask_where_to_save

FILE_TYPES = "Edit files (*.safetensors)"
MAX_FACTS_IN_TIP = 10


def _how_it_stands(edit: Edit, status: EditStatus | None) -> str:
    if not edit.on:
        return "switched off"
    if status is None:
        return "…"
    if not status.checked:
        return str(status)
    return f"✓ {status}" if status.good else f"✗ {status}"


class StackPanel(QWidget):
    written = Signal(str)  # what was saved or exported, in words
    used = Signal(object)  # the path of an edit file
    chosen = Signal(object)  # an Edit that the user went to

    def __init__(self, session: Session, reports: Reports) -> None:
        super().__init__()
        self._session = session
        self._reports = reports
        self._listed: tuple[Edit, ...] | None = None
        self.edits = QListWidget()
        self.edits.setWordWrap(True)
        self.edits.setSpacing(2)
        self.edits.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.edits.setAccessibleName("Edits")
        self.edits.setMinimumHeight(50)
        self.edits.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        keys = QKeySequence.StandardKey
        self.undo = QAction("&Undo Edit", self, shortcut=QKeySequence(keys.Undo))
        self.redo = QAction("&Redo Edit", self, shortcut=QKeySequence(keys.Redo))
        self.save = QAction("Save &Edits…", self, shortcut=QKeySequence("Ctrl+Alt+S"))
        self.open = QAction("Open Edits…", self)
        self.remove = QAction("Re&move Edit", self)
        self.export = QAction("E&xport Edited Model…", self)
        self.remove.triggered.connect(self._remove)
        self.export.triggered.connect(self._export)
        QShortcut(QKeySequence(keys.Delete), self.edits, self.remove.trigger, context=Qt.ShortcutContext.WidgetShortcut)
        self.undo.triggered.connect(lambda: session.command(UndoRequest()))
        self.redo.triggered.connect(lambda: session.command(RedoRequest()))
        self.save.triggered.connect(self._save)
        self.open.triggered.connect(self._open)
        self.earlier = QMenu(self)
        self.restore = menu_button("Restore earlier edits", self.earlier)
        changing = {"Undo": self.undo, "Redo": self.redo, "Remove": self.remove}
        filing = {"Save…": self.save, "Open…": self.open, "Export…": self.export}
        self.buttons = {name: self._button_for(name, action) for name, action in (changing | filing).items()}
        changes = [self.buttons[name] for name in changing]
        files = [self.buttons[name] for name in filing]
        heading = row(label("Edits", "heading"), STRETCH, *changes)
        self.setLayout(column(heading, self.edits, self.restore, controls(*files), stretch=self.edits))
        self.edits.itemChanged.connect(self._switch)
        self.edits.currentRowChanged.connect(self._choose)
        session.state_changed.connect(self._list_earlier)
        session.runner.changed.connect(self._enable)
        reports.changed.connect(self._list_edits)
        follow_theme(self, self._list_edits)

    @staticmethod
    def _button_for(name: str, action: QAction) -> QPushButton:
        widget = button(name, action.trigger, tip=action.shortcut().toString(QKeySequence.SequenceFormat.NativeText))
        action.enabledChanged.connect(widget.setEnabled)
        return widget

    def _list_edits(self) -> None:
        edits = self._session.state.edits
        selected = self._reports.selected
        with QSignalBlocker(self.edits):
            if self._listed is None or len(edits) != len(self._listed):
                self.edits.clear()
                self.edits.addItems([""] * len(edits))
                if not edits:
                    QListWidgetItem("None yet. Edits stack up here.", self.edits).setFlags(Qt.ItemFlag.NoItemFlags)
            self._listed = edits
            for at, edit in enumerate(edits):
                self._describe(self.edits.item(at), edit)
            self.edits.setCurrentRow(edits.index(selected) if selected in edits else -1)
        self._enable()

    def _describe(self, item: QListWidgetItem, edit: Edit) -> None:
        status = self._reports.statuses.get(edit.digest)
        lines = [str(edit), f"{edit.how} · {_how_it_stands(edit, status)}"]
        if changes := describe_changes(edit.method, edit.settings, with_layer=False):
            lines.append(f"With {changes}")
        item.setText("\n".join(lines))
        facts = (f"{fact}, subject “{fact.subject}”" for fact in edit.facts[:MAX_FACTS_IN_TIP])
        item.setToolTip(as_tooltip("\n".join(facts)))
        item.setCheckState(Qt.CheckState.Checked if edit.on else Qt.CheckState.Unchecked)
        if status is not None and not status.good:
            item.setForeground(QColor(theme.now.edited))
        else:
            item.setForeground(QColor(theme.now.text if edit.on else theme.now.muted))

    def _switch(self, item: QListWidgetItem) -> None:
        edit = self._session.state.edits[self.edits.row(item)]
        if self._session.can_change_weights:
            self._session.command(AmendEditRequest(digest=edit.digest, on=item.checkState() == Qt.CheckState.Checked))
        else:
            self._list_edits()

    def _choose(self, at: int) -> None:
        if at >= 0:
            self.chosen.emit(self._session.state.edits[at])

    def _remove(self) -> None:
        if edit := self._reports.selected:
            self._session.command(RemoveEditRequest(digest=edit.digest))

    def _list_earlier(self) -> None:
        self.earlier.clear()
        for kept in self._session.state.earlier:
            text = self.fontMetrics().elidedText(kept.description, Qt.TextElideMode.ElideMiddle, 600)
            self.earlier.addAction(without_mnemonics(text), partial(self.open_file, kept.path))
        self._enable()

    def _enable(self) -> None:
        state = self._session.state
        free = self._session.can_change_weights
        self.undo.setEnabled(free and state.can_undo)
        self.remove.setEnabled(free and bool(state.edits))
        self.export.setEnabled(bool(state.active))
        self.redo.setEnabled(free and state.can_redo)
        self.save.setEnabled(bool(state.edits))
        self.open.setEnabled(free)
        self.restore.setVisible(free and bool(state.earlier))

    def _save(self) -> None:
        if path := ask_where_to_save(self, "Save edits", "edits.safetensors", FILE_TYPES):
            request = SaveEditsRequest(path=str(path), replace=True)  # the dialog has asked
            self._session.command(request, lambda _: self._saved(path))

    def _saved(self, path: Path) -> None:
        self.written.emit(f"Saved to {path}.")
        self.used.emit(path)

    def _export(self) -> None:
        info = self._session.state.info
        suggestion = f"{Path(info.name).name}-edited" if info else ""
        name, _ = QFileDialog.getSaveFileName(self, "Name a new folder for the edited model", suggestion)
        if name:
            task = WorkerTask(Lane.COMMAND, ExportRequest(folder=name), "Exporting", self.written.emit)
            task.on_error = self._session.command_failed.emit
            self._session.runner.submit(task)

    def _open(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Open edits", "", f"{FILE_TYPES};;All files (*)")
        if name:
            self.open_file(Path(name))

    def open_file(self, path: Path) -> None:
        """It waits for a model that is on its way."""
        task = WorkerTask(Lane.EDIT_FILE, LoadEditsRequest(path=str(path)), on_error=self._session.command_failed.emit)
        self._session.runner.submit(task)
        self.used.emit(path)
