"""A read-only table whose cells are shaded by a value."""

from collections.abc import Callable, Sequence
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
        paper, inks = self.paper, (QColor(theme.now.text), QColor(theme.now.surface))
        return max(inks, key=lambda ink: _contrast(ink, paper))


def _contrast(one: QColor, other: QColor) -> float:
    """WCAG's ratio, with a plain gamma."""
    dark, light = sorted(
        0.05 + 0.2126 * each.redF() ** 2.2 + 0.7152 * each.greenF() ** 2.2 + 0.0722 * each.blueF() ** 2.2
        for each in (one, other)
    )
    return float(light / dark)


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
        if role in (Role.BackgroundRole, Role.ForegroundRole):
            return cell.paper if role == Role.BackgroundRole else cell.ink
        return cell.text if role == Role.DisplayRole else as_tooltip(cell.tip or cell.text)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> str | None:
        labels = self.columns if orientation == Qt.Orientation.Horizontal else self.rows
        return labels[section] if role == Role.DisplayRole and section < len(labels) else None


class ShadedTable(Figure, QTableView):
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

    def numbers(self) -> Numbers:
        model = self._model
        return [
            {"row": row, "label": name, "column": title, "text": cell.text, "value": cell.value}
            for row, name in enumerate(model.rows)
            for column, title in enumerate(model.columns)
            for cell in [model.cell(row, column)]
        ]

    def extent(self) -> QSize:
        """The whole table, however much of it is scrolled out of view."""
        across, down = self.horizontalHeader(), self.verticalHeader()
        return QSize(down.width() + across.length(), across.height() + down.length())

    def draw(self, painter: QPainter) -> None:
        model, across, down = self._model, self.horizontalHeader(), self.verticalHeader()
        xs = [
            (0, down.width()),
            *((down.width() + across.sectionPosition(at), across.sectionSize(at)) for at in range(across.count())),
        ]
        ys = [
            (0, across.height()),
            *((across.height() + down.sectionPosition(at), down.sectionSize(at)) for at in range(down.count())),
        ]
        painter.setFont(self.font())
        for (row, (y, height)), (column, (x, width)) in product(enumerate(ys, -1), enumerate(xs, -1)):
            box = QRect(x, y, width, height)
            text = "" if row == column == -1 else model.columns[column] if row < 0 else model.rows[row]
            painter.setPen(theme.now.muted)
            if min(row, column) >= 0:
                text = (cell := model.cell(row, column)).text
                painter.fillRect(box, cell.paper)
                painter.setPen(cell.ink)
            painter.drawText(
                box,
                Qt.AlignmentFlag.AlignCenter,
                self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width),
            )

    def show_cells(self, rows: Sequence[str], columns: Sequence[str], cell: Callable[[int, int], Shaded]) -> None:
        self.shown = self.viewport().update
        self._model.beginResetModel()
        self._model.rows, self._model.columns, self._model.cell = rows, columns, cell
        self._model.endResetModel()
