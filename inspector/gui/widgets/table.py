"""A sortable table that formats only the rows in view, and keeps its selection as rows arrive."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, QTimer, Signal
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QApplication, QHeaderView, QTableView

from inspector.gui.style import theme
from inspector.gui.widgets.basic import as_tooltip, follow_theme

MAX_COLUMN_WIDTH = 260

type Index = QModelIndex | QPersistentModelIndex


@dataclass(frozen=True)
class Column:
    title: str
    text: Callable[[Any], str]
    order: Callable[[Any], Any] | None = None  # what to sort by, if not the text
    stretch: bool = False
    tip: str = ""  # of its heading
    details: Callable[[Any], str] | None = None  # a cell's tooltip, if not its text
    change: Callable[[str], None] | None = None  # takes what the user typed into the current row


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[Column] = ()
        self.rows: Sequence[Any] = ()

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        column = self.columns[index.column()]
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return as_tooltip((column.details or column.text)(row))
        return column.text(row) if role in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.EditRole) else None

    def flags(self, index: Index) -> Qt.ItemFlag:
        editable = index.isValid() and self.columns[index.column()].change
        return super().flags(index) | Qt.ItemFlag.ItemIsEditable if editable else super().flags(index)

    def setData(self, index: Index, value: object, role: int = Qt.ItemDataRole.EditRole) -> bool:
        change = self.columns[index.column()].change
        if change and value != self.data(index):
            QTimer.singleShot(0, self, lambda: change(str(value)))  # once the editor has closed
        return True

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> str | None:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        texts: dict[int, str] = {Qt.ItemDataRole.DisplayRole: column.title, Qt.ItemDataRole.ToolTipRole: column.tip}
        return texts.get(role)


def set_up(table: QTableView, name: str, lines: int = 1) -> None:
    """The looks and habits of all tables."""

    def fit_rows() -> None:
        line_height = QFontMetrics(QApplication.font()).height()
        table.verticalHeader().setDefaultSectionSize(lines * line_height + 8)

    table.setAccessibleName(name)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
    table.verticalHeader().hide()
    follow_theme(table, fit_rows)
    table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    table.horizontalHeader().setHighlightSections(False)


class Table(QTableView):
    chosen = Signal()

    def __init__(self, name: str, identity: Callable[[Any], Hashable] = lambda row: row, lines: int = 1) -> None:
        super().__init__()
        self._identity = identity
        self._model = _Model(self)
        self._given: Sequence[Any] = ()
        self.setModel(self._model)
        set_up(self, name, lines)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        header = self.horizontalHeader()
        header.setResizeContentsPrecision(30)
        header.setSectionsClickable(True)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._show_again)
        theme.events.changed.connect(self._fit_columns)
        self.selectionModel().currentRowChanged.connect(self.chosen)

    @property
    def rows(self) -> Sequence[Any]:
        return self._model.rows

    @property
    def current(self) -> Any:
        index = self.currentIndex()
        return self._model.rows[index.row()] if index.isValid() else None

    @property
    def selected(self) -> list[Any]:
        return [self.rows[at] for at in sorted(index.row() for index in self.selectionModel().selectedRows())]

    @property
    def is_editing(self) -> bool:
        return self.state() == QTableView.State.EditingState

    def numbers(self) -> list[dict[str, str]]:
        return [{column.title: column.text(row) for column in self._model.columns} for row in self.rows]

    def _show_again(self) -> None:
        self.show_rows(self._model.columns, self._given)

    def show_rows(self, columns: Sequence[Column], rows: Sequence[Any], keep: bool = True) -> None:
        """With `keep`, the same row stays selected and the view does not scroll."""
        header = self.horizontalHeader()
        scrolled = self.verticalScrollBar().value()
        selected = self._identity(self.current) if keep and self.current is not None else None
        self._given = rows
        section = header.sortIndicatorSection()
        if 0 <= section < len(columns):
            descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            rows = sorted(rows, key=columns[section].order or columns[section].text, reverse=descending)
        header.setSortIndicatorShown(section >= 0)
        self._model.beginResetModel()
        self._model.columns = columns
        self._model.rows = rows
        self._model.endResetModel()
        self._fit_columns()
        if rows:
            self.selectRow(next((at for at, row in enumerate(rows) if self._identity(row) == selected), 0))
        else:
            self.chosen.emit()
        self.verticalScrollBar().setValue(scrolled if keep else 0)

    def _fit_columns(self) -> None:
        header = self.horizontalHeader()
        columns = self._model.columns
        for index, column in enumerate(columns):
            if column.stretch:
                header.setSectionResizeMode(index, QHeaderView.ResizeMode.Stretch)
            else:
                header.setSectionResizeMode(index, QHeaderView.ResizeMode.Interactive)
                needed = max(self.sizeHintForColumn(index), header.sectionSizeHint(index)) + 10
                self.setColumnWidth(index, min(needed, theme.scaled(MAX_COLUMN_WIDTH)))
        header.setStretchLastSection(not any(column.stretch for column in columns))
