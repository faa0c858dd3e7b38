"""The new answer's probability as the optimisation goes."""

import math

import pyqtgraph as pg

from inspector.editing.results import Optimisation
from inspector.gui.style import theme
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot


class LearningCurve(StaticPlot):
    def __init__(self) -> None:
        super().__init__("Probability of the new answer by step")
        self.setFixedHeight(112)
        self.setYRange(0, 1, padding=0.16)
        self.getAxis("left").setTicks([[(0, "0%"), (0.5, "50%"), (1, "100%")]])

    @remembered
    def show_steps(self, optimisation: Optimisation) -> None:
        self.clear()
        self.records = [{"step": step, "probability": value} for step, value in enumerate(optimisation.probabilities)]
        dots = {"symbol": "o", "symbolSize": 5, "symbolPen": None, "symbolBrush": theme.now.accent}
        self.line = self.plot(
            optimisation.probabilities, pen=pg.mkPen(theme.now.accent, width=2), antialias=True, **dots
        )
        self.getAxis("left").setWidth(theme.scaled(50))
        last = max(len(optimisation.probabilities) - 1, 10)
        self.setXRange(0, last, padding=0.05)
        ticks = range(0, last + 1, math.ceil(last / 5))
        self.getAxis("bottom").setTicks([[(step, str(step)) for step in ticks]])
