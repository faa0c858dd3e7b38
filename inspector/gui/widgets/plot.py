"""A plot to be read, not panned or zoomed."""

import pyqtgraph as pg

from inspector.gui import theme


class StaticPlot(pg.PlotWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(background=theme.SURFACE, enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in "left", "bottom":
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setPen(theme.BORDER)
            self.getAxis(side).setTextPen(theme.MUTED)
