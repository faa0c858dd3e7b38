"""A read-only table whose cells are shaded by a value."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QTableView

from inspector.gui.style import theme
from inspector.gui.widgets.basic import as_tooltip
from inspector.gui.widgets.figure import Figure, Numbers
from inspector.gui.widgets.table import Index
from inspector.tracing.colours import colours

Role = Qt.ItemDataRole


class Shaded(NamedTuple):
    text: str
    ramp: str
    value: float
    tip: str = ""
    top: float = 1  # the value that gets the strongest colour

    @property
    def paper(self) -> QColor:
        return QColor(*colours(self.ramp, np.array(self.value / self.top), theme.now.is_dark).tolist())

    @property
    def ink(self) -> QColor:
        inks = QColor(theme.now.text), QColor(theme.now.surface)
        return max(inks, key=partial(_contrast, self.paper))


def _luminance(colour: QColor) -> float:
    """With a plain gamma."""
    return float(0.2126 * colour.redF() ** 2.2 + 0.7152 * colour.greenF() ** 2.2 + 0.0722 * colour.blueF() ** 2.2)


def _contrast(one: QColor, other: QColor) -> float:
    """WCAG's ratio."""
    dark, light = sorted(map(_luminance, (one, other)))
    return (light + 0.05) / (dark + 0.05)


def _sections(header: QHeaderView, offset: int) -> list[tuple[int, int]]:
    """Where each starts, and its size."""
    return [(offset + header.sectionPosition(at), header.sectionSize(at)) for at in range(header.count())]


_READERS: dict[int, Callable[[Shaded], object]] = {
    Role.DisplayRole: lambda cell: cell.text,
    Role.ToolTipRole: lambda cell: as_tooltip(cell.tip or cell.text),
    Role.BackgroundRole: lambda cell: cell.paper,
    Role.ForegroundRole: lambda cell: cell.ink,
}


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
        read = _READERS.get(role)
        return read(self.cell(index.row(), index.column())) if read else None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> str | None:
        labels = self.columns if orientation == Qt.Orientation.Horizontal else self.rows
        return labels[section] if role == Role.DisplayRole and section < len(labels) else None


class ShadedTable(Figure, QTableView):
    def __init__(self, name: str) -> None:
        super().__init__(showGrid=False, wordWrap=False, cornerButtonEnabled=False)
        self.setAccessibleName(name)
        self._model = _Model(self)
        self.setModel(self._model)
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
        self.shown = self.viewport().update
        self._model.beginResetModel()
        self._model.rows = rows
        self._model.columns = columns
        self._model.cell = cell
        self._model.endResetModel()

    def numbers(self) -> Numbers:
        records = []
        for (row, name), (column, title) in product(enumerate(self._model.rows), enumerate(self._model.columns)):
            cell = self._model.cell(row, column)
            records.append({"row": row, "label": name, "column": title, "text": cell.text, "value": cell.value})
        return records

    def extent(self) -> QSize:
        """The whole table, however much of it is scrolled out of view."""
        across = self.horizontalHeader()
        down = self.verticalHeader()
        return QSize(down.width() + across.length(), across.height() + down.length())

    def draw(self, painter: QPainter) -> None:
        left = self.verticalHeader().width()
        top = self.horizontalHeader().height()
        columns = _sections(self.horizontalHeader(), left)
        rows = _sections(self.verticalHeader(), top)
        painter.setFont(self.font())
        painter.setPen(theme.now.muted)
        for title, (x, width) in zip(self._model.columns, columns, strict=True):
            self._write(painter, QRect(x, 0, width, top), title)
        for name, (y, height) in zip(self._model.rows, rows, strict=True):
            self._write(painter, QRect(0, y, left, height), name)
        for (row, (y, height)), (column, (x, width)) in product(enumerate(rows), enumerate(columns)):
            cell = self._model.cell(row, column)
            box = QRect(x, y, width, height)
            painter.fillRect(box, cell.paper)
            painter.setPen(cell.ink)
            self._write(painter, box, cell.text)

    def _write(self, painter: QPainter, box: QRect, text: str) -> None:
        shortened = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, box.width())
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, shortened)
