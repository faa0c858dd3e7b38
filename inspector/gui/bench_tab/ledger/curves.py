"""Learning curves: a thin line for each run, a thick one for its recipe's mean, and a ring on each peak."""

import html
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Signal
from PySide6.QtGui import QColor

from inspector.gui.style import theme
from inspector.gui.widgets.basic import as_tooltip
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot
from inspector.ledger.checkpoints import words
from inspector.ledger.standings import Point, Standings
from inspector.ledger.views import Figure, seed_list

SYMBOLS = "o", "s", "t", "d", "t1"  # beside the colours, for colour-blind viewers and for print
MAX_LEGEND = 8


class Curves(StaticPlot):
    opened = Signal(object)  # a Figure

    def __init__(self) -> None:
        super().__init__("Learning curves")
        self.showGrid(y=True, alpha=0.4)
        self._legend = pg.LegendItem(colCount=4, verSpacing=-4)
        self.plotItem.layout.addItem(self._legend, 4, 1)
        self.dots: Any = None

    @remembered
    def show_standings(self, standings: Standings, seeds: Sequence[int]) -> None:
        self.clear()
        self._legend.clear()
        self._legend.setLabelTextColor(theme.now.text)
        dated = [point for point in standings.points if point.entrant.exposure is not None]
        place = self._scale(sorted({point.entrant.exposure or 0 for point in dated}))
        peaks, means, spots = {curve.peak for curve in standings.curves}, standings.means(seeds), []

        self.records = [
            {"cohort": each.cohort, "recipe": each.recipe, "run": each.run, "seed": each.seed, "words": each.exposure}
            | {standings.measure.name: value}
            for each, value in dated
        ]

        def spot(point: Point, colour: str, symbol: str) -> dict[str, Any]:
            text = f"{point.entrant.run} at {words(point.entrant.exposure)}: {standings.measure.number(point.value)}"
            ring = (
                {"size": 12, "pen": pg.mkPen(theme.now.text, width=1.5)} if point in peaks else {"size": 7, "pen": None}
            )
            data = Figure(text + ", its peak" * (point in peaks), point.value, [point.entrant])
            return {
                "pos": (place(point.entrant.exposure or 0), point.value),
                "data": data,
                "brush": colour,
                "symbol": symbol,
            } | ring

        for index, recipe in enumerate(dict.fromkeys(point.entrant.recipe for point in dated)):
            colour, symbol = theme.now.series[index % len(theme.now.series)], SYMBOLS[index % len(SYMBOLS)]
            own, pale = [point for point in dated if point.entrant.recipe == recipe], QColor(colour)
            pale.setAlphaF(0.5)
            runs = [point.entrant.run for point in own]
            joined = np.array([run == following for run, following in zip(runs, [*runs[1:], None], strict=True)])
            ages, values = [place(point.entrant.exposure or 0) for point in own], [point.value for point in own]
            self.addItem(
                pg.PlotCurveItem(np.array(ages), np.array(values), connect=joined, pen=pg.mkPen(pale), antialias=True)
            )
            line = np.array(
                [(place(each.exposure), each.value) for each in means if each.recipe == recipe and len(seeds) > 1]
            )
            if len(line):
                self.addItem(pg.PlotCurveItem(*line.T, pen=pg.mkPen(colour, width=3), antialias=True))
            spots += [spot(point, colour, symbol) for point in own]
            if index < MAX_LEGEND:
                self._legend.addItem(
                    pg.ScatterPlotItem(symbol=symbol, brush=colour, pen=None), html.escape(recipe[:40])
                )
        self.dots = pg.ScatterPlotItem(
            spots, hoverable=True, hoverSize=14, tip=lambda x, y, data: as_tooltip(data.text)
        )
        self.dots.sigClicked.connect(lambda _, found: self.opened.emit(found[0].data()))
        self.addItem(self.dots)
        self.getAxis("left").setScale(1 if standings.measure.is_text else 100)
        self.getAxis("left").setLabel("bits per byte" if standings.measure.is_text else standings.measure.title)
        thick = f" · thick lines: means of seeds {seed_list(seeds)}" * (len(seeds) > 1)
        self.getAxis("bottom").setLabel(f"words seen{', logarithmic' * (place is math.log10)}{thick} · rings: peaks")
        self.autoRange(padding=0.06)

    def _scale(self, ages: Sequence[int]) -> Callable[[float], float]:
        place: Callable[[float], float] = math.log10 if ages and 0 < 30 * ages[0] <= ages[-1] else float
        ticks: list[tuple[float, str]] = []
        for age in ages:
            if not ticks or place(age) - ticks[-1][0] >= (place(ages[-1]) - place(ages[0])) / 10:
                ticks.append((place(age), words(age)))
        self.getAxis("bottom").setTicks([ticks])
        return place
