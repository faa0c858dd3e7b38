"""A plot to be read, not panned or zoomed."""

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from inspector.gui.style import theme
from inspector.gui.widgets.figure import Numbers, SceneFigure


class StaticPlot(SceneFigure, pg.PlotWidget):  # type: ignore[misc]
    """A subclass builds its items, and its `records`, in one `remembered` method."""

    def __init__(self, name: str) -> None:
        super().__init__(enableMenu=False)
        self.records: Numbers = ()
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.restyle()
        theme.events.changed.connect(self.restyle)

    def numbers(self) -> Numbers:
        return self.records

    def restyle(self) -> None:
        self.setBackground(theme.now.surface)
        for axis in map(self.getAxis, ("left", "right", "bottom")):
            axis.enableAutoSIPrefix(False)
            axis.setPen(theme.now.border)
            axis.setTextPen(theme.now.muted)
            axis.setTickFont(QApplication.font())
            axis.label.setFont(QApplication.font())
        super().restyle()
