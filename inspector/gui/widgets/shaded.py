"""A read-only table whose cells are shaded by a value."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QAbstractTableModel, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QHeaderView, QTableView

from inspector.gui import theme
from inspector.gui.widgets.basic import as_tooltip
from inspector.gui.widgets.table import Index
from inspector.tracing.colours import colours

Role = Qt.ItemDataRole


class Shaded(NamedTuple):
    text: str
    ramp: str
    share: float  # of the ramp's darkest colour
    tip: str = ""


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.rows: Sequence[str] = ()
        self.columns: Sequence[str] = ()
        self.cell: Callable[[int, int], Shaded]

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.columns)

    def data(self, index: Index, role: int = Role.DisplayRole) -> object:
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role not in (Role.DisplayRole, Role.ToolTipRole, Role.BackgroundRole, Role.ForegroundRole):
            return None
        cell = self.cell(index.row(), index.column())
        if role == Role.BackgroundRole:
            return QColor(*colours(cell.ramp, np.array(cell.share)).tolist())
        if role == Role.ForegroundRole:
            return QColor(theme.SURFACE if abs(cell.share) > 0.65 else theme.TEXT)
        return cell.text if role == Role.DisplayRole else as_tooltip(cell.tip or cell.text)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> str | None:
        labels = self.columns if orientation == Qt.Orientation.Horizontal else self.rows
        return labels[section] if role == Role.DisplayRole and section < len(labels) else None


class ShadedTable(QTableView):
    def __init__(self, name: str) -> None:
        super().__init__(showGrid=False, wordWrap=False, cornerButtonEnabled=False)
        self.setAccessibleName(name)
        self.setModel(model := _Model(self))
        self._model = model
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setMinimumSectionSize(72)
        self.verticalHeader().setMinimumSectionSize(self.fontMetrics().height() + 2)
        self.verticalHeader().setMaximumSectionSize(40)
        for header in self.horizontalHeader(), self.verticalHeader():
            header.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
            header.setHighlightSections(False)

    def show_cells(self, rows: Sequence[str], columns: Sequence[str], cell: Callable[[int, int], Shaded]) -> None:
        self._model.beginResetModel()
        self._model.rows, self._model.columns, self._model.cell = rows, columns, cell
        self._model.endResetModel()
