"""One grid of tokens by layers, with its title, layer axis and colour bar, in a pyqtgraph layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF

from inspector.gui import theme
from inspector.models.prompts import percent
from inspector.tracing.colours import colours
from inspector.tracing.results import Floats

PENDING = (226, 228, 234)  # a cell that has no value yet


def axis(side: str, view: Any) -> Any:
    item = pg.AxisItem(side, linkView=view, pen=pg.mkPen(None), textPen=theme.TEXT if side == "left" else theme.MUTED)
    item.setStyle(tickLength=0, hideOverlappingLabels=False, textFillLimits=[(0, 2)])
    return item


class Heatmap:
    def __init__(self, layout: Any, column: int) -> None:
        self.title = layout.addLabel(row=0, col=column, color=theme.TEXT)
        self.title.setMinimumWidth(0)
        options = {"enableMouse": False, "enableMenu": False, "defaultPadding": 0, "border": theme.BORDER}
        self.view = layout.addViewBox(row=1, col=column, invertY=True, **options)
        self.image, self._ramp = pg.ImageItem(axisOrder="row-major"), pg.ImageItem(axisOrder="row-major")
        self.view.addItem(self.image)
        self.layers = axis("bottom", self.view)
        self.layers.setLabel("layer", color=theme.MUTED)
        layout.addItem(self.layers, row=2, col=column)

        bar = layout.addViewBox(row=3, col=column, **options)
        bar.setFixedHeight(10)
        bar.addItem(self._ramp)
        bar.setRange(QRectF(0, 0, 128, 1))
        self.scale = axis("bottom", bar)
        layout.addItem(self.scale, row=4, col=column)

    def show(self, title: str, values: Floats, ramp: str, top: float, unit: str, layers: Sequence[int]) -> None:
        """`title` is HTML, and `top` the value that gets the darkest colour."""
        pixels = colours(ramp, values / top)
        pixels[np.isnan(values)] = PENDING
        self.image.setImage(pixels, levels=(0, 255))
        self._ramp.setImage(colours(ramp, np.linspace(0, 1, 128)[None]), levels=(0, 255))
        self.view.setRange(QRectF(0, 0, len(layers), len(values)))
        every = next(step for step in (1, 2, 5, 10, 20, len(layers)) if len(layers) / step <= 8)
        self.layers.setTicks([[(at + 0.5, str(layers[at])) for at in range(0, len(layers), every)]])
        self.scale.setTicks([[(2, "0"), (64, unit), (120, percent(top))]])
        self.title.setText(title)

    def cell_at(self, scene_position: QPointF) -> tuple[int, int] | None:
        """The row and the column."""
        point = self.view.mapSceneToView(scene_position)
        rows, columns = (0, 0) if self.image.image is None else self.image.image.shape[:2]
        return (int(point.y()), int(point.x())) if 0 <= point.x() < columns and 0 <= point.y() < rows else None
