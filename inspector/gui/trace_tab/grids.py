"""The three grids with their colour bars, side by side on one axis of tokens."""

from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import QFontMetrics, QKeyEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QGraphicsRectItem

from inspector.gui import theme
from inspector.gui.widgets.heatmap import Heatmap, axis
from inspector.models.prompts import visible
from inspector.tracing.colours import scale_top
from inspector.tracing.results import KINDS, TITLES, Trace

MIN_ROW, MAX_ROW, FURNITURE = 4, 56, 135  # pixels: for each token, and for titles, axes and colour bars
SMALLEST_FONT = 9


class Cell(NamedTuple):
    kind: str
    token: int
    layer: int


class _Panel(Heatmap):
    def __init__(self, layout: Any, column: int, kind: str) -> None:
        super().__init__(layout, column)
        self.kind = kind
        self.marker = QGraphicsRectItem()
        self.marker.setPen(pg.mkPen(theme.TEXT, width=2))
        self.view.addItem(self.marker, ignoreBounds=True)

    def show_trace(self, trace: Trace) -> None:
        kind, effect = self.kind, trace.grids[self.kind].effect
        span = "" if kind == "hidden" else f' <span style="color: {theme.MUTED}">window {trace.window}</span>'
        title = f"<b>{TITLES[kind]}</b>{span}"
        self.show(title, effect, kind, scale_top(trace, kind), "indirect effect", range(effect.shape[1]))


class Grids(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    cell_changed = Signal()

    def __init__(self) -> None:
        self.trace: Trace | None = None
        super().__init__()
        self.setBackground(theme.SURFACE)
        self.setMouseTracking(True)
        self.setAccessibleName("Trace grids")
        self.hovered: Cell | None = None
        self.selected: Cell | None = None
        self.panels = {kind: _Panel(self.ci, column, kind) for column, kind in enumerate(KINDS, 1)}
        self.tokens = axis("left", self.panels["hidden"].view)
        self.ci.addItem(self.tokens, row=1, col=0)
        layout = self.ci.layout
        layout.setContentsMargins(0, 0, 6, 0)
        layout.setHorizontalSpacing(16)
        layout.setColumnSpacing(0, 2)
        layout.setVerticalSpacing(3)

    @property
    def cell(self) -> Cell | None:
        """The cell under the mouse, else the one clicked, else the strongest in the subject."""
        if self.trace is None:
            return None
        start, end = self.trace.prompt.subject_span
        effect = np.nan_to_num(self.trace.grids["hidden"].effect[start:end])
        token, layer = divmod(int(effect.argmax()), effect.shape[1])
        return self.hovered or self.selected or Cell("hidden", start + token, layer)

    def show_trace(self, trace: Trace) -> None:
        if self.trace is None or self.trace.prompt != trace.prompt or _shape(self.trace) != _shape(trace):
            self.hovered = self.selected = None
        self.trace = trace
        for panel in self.panels.values():
            panel.show_trace(trace)
        self.setMinimumHeight(FURNITURE + MIN_ROW * len(trace.prompt.tokens))
        self.setMaximumHeight(FURNITURE + MAX_ROW * len(trace.prompt.tokens))
        self._fit(trace)
        self._mark()

    def centre_of(self, cell: Cell) -> QPointF:
        point = self.panels[cell.kind].view.mapViewToScene(QPointF(cell.layer + 0.5, cell.token + 0.5))
        return QPointF(self.mapFromScene(point))

    def _fit(self, trace: Trace) -> None:
        """Show every row, and as many labels as fit: first the subject's last token and the prompt's."""
        (start, end), count, font = trace.prompt.subject_span, len(trace.prompt.tokens), self.font()
        row = max((self.height() - FURNITURE) / count, MIN_ROW)
        if row < self.fontMetrics().height():
            font.setPixelSize(max(int(row) - 2, SMALLEST_FONT))
        metrics = QFontMetrics(font)
        labels: dict[int, str] = {}
        for index in end - 1, count - 1, *range(count):
            if index not in labels and all(abs(index - other) * row >= SMALLEST_FONT for other in labels):
                text = metrics.elidedText(visible(trace.prompt.tokens[index]), Qt.TextElideMode.ElideRight, 130)
                labels[index] = text + " *" * (start <= index < end)
        self.tokens.setStyle(tickFont=font)
        self.tokens.setTicks([[(index + 0.5, text) for index, text in labels.items()]])
        self.tokens.setWidth(max(map(metrics.horizontalAdvance, labels.values())) + 12)
        width = (self.width() - self.tokens.maximumWidth() - 42) / len(KINDS)
        for column in range(1, len(KINDS) + 1):
            self.ci.layout.setColumnFixedWidth(column, width)

    def _mark(self) -> None:
        cell = self.cell
        for kind, panel in self.panels.items():
            panel.marker.setVisible(cell is not None and cell.kind == kind)
            if cell:
                panel.marker.setRect(cell.layer, cell.token, 1, 1)
        self.cell_changed.emit()

    def _cell_at(self, position: QPointF) -> Cell | None:
        for kind, panel in self.panels.items():
            if found := panel.cell_at(self.mapToScene(position.toPoint())):
                return Cell(kind, *found)
        return None

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        if self.trace:
            self._fit(self.trace)
        super().resizeEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (cell := self._cell_at(event.position())) != self.hovered:
            self.hovered = cell
            self._mark()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.selected = self._cell_at(event.position())
        self._mark()

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered = None
        self._mark()

    def wheelEvent(self, event: QEvent) -> None:
        event.ignore()  # the scroll area around a long prompt's grids takes it

    def keyPressEvent(self, event: QKeyEvent) -> None:
        moves = {Qt.Key.Key_Left: (0, -1), Qt.Key.Key_Right: (0, 1), Qt.Key.Key_Up: (-1, 0), Qt.Key.Key_Down: (1, 0)}
        if self.trace is None or self.cell is None or event.key() not in moves:
            event.ignore()
            return
        (tokens, layers), (down, right) = _shape(self.trace), moves[Qt.Key(event.key())]
        # The three grids are one long row, so the arrows pass from one into the next.
        column = KINDS.index(self.cell.kind) * layers + self.cell.layer + right
        kind, layer = divmod(min(max(column, 0), len(KINDS) * layers - 1), layers)
        self.hovered, self.selected = None, Cell(KINDS[kind], min(max(self.cell.token + down, 0), tokens - 1), layer)
        self._mark()


def _shape(trace: Trace) -> tuple[int, ...]:
    return trace.grids["hidden"].effect.shape
