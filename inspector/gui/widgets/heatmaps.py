"""Several grids of rows by layers, side by side with their colour bars, and a cell that the user points at."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QMouseEvent, QPaintEngine, QPainter, QResizeEvent
from PySide6.QtWidgets import QApplication, QGraphicsRectItem

from inspector.gui.style import theme
from inspector.gui.widgets.figure import Numbers, SceneFigure, remembered
from inspector.gui.widgets.markup import html
from inspector.tracing.heatmaps import Heatmap

MAX_ROW = 56  # pixels
FURNITURE = 118  # the height of the titles, axes and colour bars
SMALLEST_FONT = 9  # and so the lowest row: where they do not fit, the grids scroll
GAP = 16
RAMP_STEPS = 128  # of a colour bar
MAX_LAYER_LABELS = 8
MOVES = {Qt.Key.Key_Left: (0, -1), Qt.Key.Key_Right: (0, 1), Qt.Key.Key_Up: (-1, 0), Qt.Key.Key_Down: (1, 0)}


class Cell(NamedTuple):
    kind: str  # its heatmap's key
    token: int
    layer: int


def _axis(side: str, view: Any) -> Any:
    axis = pg.AxisItem(side, linkView=view, pen=pg.mkPen(None))
    axis.enableAutoSIPrefix(False)  # or every resize lays its label out again
    axis.setStyle(tickLength=0, hideOverlappingLabels=False, textFillLimits=[(0, 2)])
    return axis


def _frames(heatmaps: Iterable[Heatmap]) -> list[object]:
    """While these stay the same, so does the chosen cell."""
    return [(heatmap.key, heatmap.rows, heatmap.values.shape) for heatmap in heatmaps]


def _clamped(index: int, count: int) -> int:
    return min(max(index, 0), count - 1)


class _Cells(pg.ImageItem):  # type: ignore[misc]
    """An image on screen. In a PDF or an SVG it is rectangles, because viewers blur small images."""

    def __init__(self) -> None:
        super().__init__(axisOrder="row-major")

    def paint(self, painter: QPainter, *others: object) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        if self.image is None or painter.paintEngine().type() == QPaintEngine.Type.Raster:
            super().paint(painter, *others)
            return
        height, width, _ = self.image.shape
        whole = QRectF(0, 0, width, height)
        for row, column in np.ndindex(height, width):
            cell = QRectF(column, row, 1.5, 1.5).intersected(whole)  # it reaches under the next, so no seam shows
            painter.fillRect(cell, QColor(*self.image[row, column].tolist()))


class _Panel:
    """One grid: its title, row labels, cells, layer axis and colour bar."""

    def __init__(self, layout: Any, index: int) -> None:
        column = 2 * index + 1
        self._looks: object = None
        self.title = layout.addLabel(row=0, col=column)
        self.title.setMinimumWidth(0)
        options = {"enableMouse": False, "enableMenu": False, "defaultPadding": 0}
        self.view = layout.addViewBox(row=1, col=column, invertY=True, **options)
        self.image = _Cells()
        self.marker = QGraphicsRectItem()
        self.view.addItem(self.image)
        self.view.addItem(self.marker, ignoreBounds=True)
        self.rows = _axis("left", self.view)
        self.layers = _axis("bottom", self.view)
        self.layers.setLabel("layer")
        layout.addItem(self.rows, row=1, col=column - 1)
        layout.addItem(self.layers, row=2, col=column)

        self._ramp = _Cells()
        self._bar = layout.addViewBox(row=3, col=column, **options)
        self._bar.setFixedHeight(10)
        self._bar.addItem(self._ramp)
        self._bar.setRange(QRectF(0, 0, RAMP_STEPS, 1))
        self.scale = _axis("bottom", self._bar)
        layout.addItem(self.scale, row=4, col=column)

    def show(self, heatmap: Heatmap) -> None:
        self._restyle()
        self._show_cells(heatmap)
        self._show_scale(heatmap)
        title = t'<b>{heatmap.title}</b> <span style="color: {theme.now.muted}">{heatmap.detail}</span>'
        self.title.setText(html(title), color=theme.now.text)

    def _show_cells(self, heatmap: Heatmap) -> None:
        pixels = heatmap.colours(heatmap.values, theme.now.is_dark)
        pixels[np.isnan(heatmap.values)] = bytearray.fromhex(theme.now.pending[1:])
        self.image.setImage(pixels, levels=(0, 255))
        layers = heatmap.columns
        self.view.setRange(QRectF(0, 0, len(layers), len(heatmap.rows)))
        every = next(step for step in (1, 2, 5, 10, 20, len(layers)) if len(layers) / step <= MAX_LAYER_LABELS)
        self.layers.setTicks([[(at + 0.5, str(layers[at])) for at in range(0, len(layers), every)]])

    def _show_scale(self, heatmap: Heatmap) -> None:
        ramp = np.linspace(heatmap.lowest, heatmap.top, RAMP_STEPS)[None]
        self._ramp.setImage(heatmap.colours(ramp, theme.now.is_dark), levels=(0, 255))
        low = heatmap.number(heatmap.lowest) if heatmap.lowest else "0"
        top = heatmap.number(heatmap.top)
        # The ends' labels move in by about half their width, to stay under the bar.
        self.scale.setTicks([[(3 * len(low), low), (RAMP_STEPS / 2, heatmap.unit), (RAMP_STEPS - 3 * len(top), top)]])

    def _restyle(self) -> None:
        looks = theme.now, theme.scale
        if looks == self._looks:
            return
        self._looks = looks
        font = QApplication.font()
        self.marker.setPen(pg.mkPen(theme.now.text, width=2))
        self.title.item.setFont(font)
        for view in self.view, self._bar:
            view.setBorder(theme.now.border)
        for axis in self.rows, self.layers, self.scale:
            axis.label.setFont(font)
            axis.setTickFont(font)
            axis.setTextPen(theme.now.text if axis is self.rows else theme.now.muted)
        self.layers.setHeight(theme.scaled(38))
        self.scale.setHeight(theme.scaled(22))

    def label_rows(self, rows: Sequence[str], font: QFont) -> int:
        """Returns the width that they take."""
        metrics = QFontMetrics(font)
        texts = [metrics.elidedText(row, Qt.TextElideMode.ElideMiddle, theme.scaled(150)) for row in rows]
        width = max(map(metrics.horizontalAdvance, texts)) + 10 if texts else 0
        self.rows.setStyle(tickFont=font)
        self.rows.setTicks([[(at + 0.5, text) for at, text in enumerate(texts)]])
        self.rows.setWidth(width)
        return width


class HeatmapView(SceneFigure, pg.GraphicsLayoutWidget):  # type: ignore[misc]
    cell_changed = Signal()
    opened = Signal()  # by a double click or Enter

    def __init__(self, name: str, count: int) -> None:
        self.heatmaps: dict[str, Heatmap] = {}
        super().__init__()
        self.setBackground(theme.now.surface)
        theme.events.changed.connect(self.restyle)
        self.setMouseTracking(True)
        self.setAccessibleName(name)
        self.hovered: Cell | None = None
        self.selected: Cell | None = None
        self.default: Cell | None = None
        self.panels = [_Panel(self.ci, index) for index in range(count)]
        layout = self.ci.layout
        layout.setContentsMargins(0, 0, 8, 0)
        layout.setVerticalSpacing(3)
        for column in range(2 * count - 1):
            layout.setColumnSpacing(column, GAP if column % 2 else 0)

    @property
    def cell(self) -> Cell | None:
        return self.hovered or self.selected or self.default

    def numbers(self) -> Numbers:
        return [record for heatmap in self.heatmaps.values() for record in heatmap.records()]

    def draw(self, painter: QPainter) -> None:
        for panel in self.panels:
            panel.marker.hide()
        super().draw(painter)

    @remembered
    def show_heatmaps(self, heatmaps: Sequence[Heatmap], default: Cell | None = None) -> None:
        if _frames(heatmaps) != _frames(self.heatmaps.values()):
            self.hovered = None
            self.selected = None
        self.setBackground(theme.now.surface)
        self.heatmaps = {heatmap.key: heatmap for heatmap in heatmaps}
        self.default = default
        for panel, heatmap in zip(self.panels, heatmaps, strict=True):
            panel.show(heatmap)
        rows = max(len(heatmap.rows) for heatmap in heatmaps)
        self.setMinimumHeight(theme.scaled(FURNITURE) + SMALLEST_FONT * rows)
        self.setMaximumHeight(theme.scaled(FURNITURE) + theme.scaled(MAX_ROW) * rows)
        self._fit()
        self._mark()

    def centre_of(self, cell: Cell) -> QPointF:
        view = self.panels[list(self.heatmaps).index(cell.kind)].view
        return QPointF(self.mapFromScene(view.mapViewToScene(QPointF(cell.layer + 0.5, cell.token + 0.5))))

    def describe(self, cell: Cell) -> str:
        heatmap = self.heatmaps[cell.kind]
        value = heatmap.values[cell.token, cell.layer]
        figure = "no value" if np.isnan(value) else heatmap.number(value)
        return f"{heatmap.title}, {heatmap.rows[cell.token]}, layer {heatmap.columns[cell.layer]}: {figure}"

    def _fit(self) -> None:
        """Label every row, but only once where neighbouring grids have the same."""
        taken = 0
        previous = None
        for panel, heatmap in zip(self.panels, self.heatmaps.values(), strict=False):
            labels = () if heatmap.rows == previous else heatmap.rows
            taken += panel.label_rows(labels, self._font_for(len(heatmap.rows)))
            previous = heatmap.rows
        width = (self.width() - taken - 12 + GAP) / len(self.panels) - GAP
        for index in range(len(self.heatmaps)):
            self.ci.layout.setColumnFixedWidth(2 * index + 1, max(width, 10))

    def _font_for(self, rows: int) -> QFont:
        font: QFont = self.font()
        row_height = (self.height() - theme.scaled(FURNITURE)) / rows
        if row_height < self.fontMetrics().height():
            fitting = min(int(row_height) - 2, self.fontInfo().pixelSize())
            font.setPixelSize(max(fitting, SMALLEST_FONT))
        return font

    def _move(self, down: int, right: int) -> None:
        """The grids are one long row, so the arrows pass from one into the next."""
        columns = [(key, layer) for key, heatmap in self.heatmaps.items() for layer in range(len(heatmap.columns))]
        cell = self.cell or Cell(next(iter(self.heatmaps)), 0, 0)
        column = columns.index((cell.kind, cell.layer))
        key, layer = columns[_clamped(column + right, len(columns))]
        row = _clamped(cell.token + down, len(self.heatmaps[key].rows))
        self.hovered = None
        self.selected = Cell(key, row, layer)
        self._mark()

    def _mark(self) -> None:
        cell = self.cell
        for key, panel in zip(self.heatmaps, self.panels, strict=False):
            panel.marker.setVisible(cell is not None and cell.kind == key)
            if cell:
                panel.marker.setRect(cell.layer, cell.token, 1, 1)
        self.setAccessibleDescription(self.describe(cell) if cell else "")
        self.cell_changed.emit()

    def _cell_at(self, position: QPointF) -> Cell | None:
        for heatmap, panel in zip(self.heatmaps.values(), self.panels, strict=False):
            point = panel.view.mapSceneToView(self.mapToScene(position.toPoint()))
            if 0 <= point.x() < len(heatmap.columns) and 0 <= point.y() < len(heatmap.rows):
                return Cell(heatmap.key, int(point.y()), int(point.x()))
        return None

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        if self.heatmaps:
            self._fit()
        super().resizeEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (cell := self._cell_at(event.position())) != self.hovered:
            self.hovered = cell
            self._mark()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.selected = self._cell_at(event.position())
        self._mark()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
        if self.selected:
            self.opened.emit()

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered = None
        self._mark()

    def wheelEvent(self, event: QEvent) -> None:
        event.ignore()  # the scroll area around a long prompt's grids takes it

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.cell and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.opened.emit()
        elif self.heatmaps and event.key() in MOVES:
            self._move(*MOVES[Qt.Key(event.key())])
        else:
            event.ignore()
