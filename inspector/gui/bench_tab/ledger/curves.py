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
from inspector.ledger.measures import Measure
from inspector.ledger.standings import Point, Standings
from inspector.ledger.views import Figure, seed_list

SYMBOLS = "o", "s", "t", "d", "t1"  # beside the colours, for colour-blind viewers and for print
MAX_LEGEND = 8


def _record(measure: Measure, point: Point) -> dict[str, Any]:
    entrant = point.entrant
    labels = {"cohort": entrant.cohort, "recipe": entrant.recipe, "run": entrant.run, "seed": entrant.seed}
    return labels | {"words": entrant.exposure, measure.name: point.value}


def _spot(measure: Measure, point: Point, place: Callable[[float], float], is_peak: bool) -> dict[str, Any]:
    text = f"{point.entrant.run} at {words(point.entrant.exposure)}: {measure.number(point.value)}"
    return {
        "pos": (place(point.entrant.exposure or 0), point.value),
        "data": Figure(f"{text}, its peak" if is_peak else text, point.value, [point.entrant]),
        "size": 12 if is_peak else 7,
        "pen": pg.mkPen(theme.now.text, width=1.5) if is_peak else None,
    }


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
        peaks = {curve.peak for curve in standings.curves}
        means = standings.means(seeds) if len(seeds) > 1 else []
        self.records = [_record(standings.measure, point) for point in dated]
        spots = []
        for index, recipe in enumerate(dict.fromkeys(point.entrant.recipe for point in dated)):
            colour = theme.now.series[index % len(theme.now.series)]
            symbol = SYMBOLS[index % len(SYMBOLS)]
            points = [point for point in dated if point.entrant.recipe == recipe]
            self._draw_runs(points, place, colour)
            line = np.array([(place(mean.exposure), mean.value) for mean in means if mean.recipe == recipe])
            if len(line):
                self.addItem(pg.PlotCurveItem(*line.T, pen=pg.mkPen(colour, width=3), antialias=True))
            looks = {"brush": colour, "symbol": symbol}
            spots += [_spot(standings.measure, point, place, point in peaks) | looks for point in points]
            if index < MAX_LEGEND:
                self._legend.addItem(pg.ScatterPlotItem(pen=None, **looks), html.escape(recipe[:40]))
        self.dots = pg.ScatterPlotItem(
            spots, hoverable=True, hoverSize=14, tip=lambda x, y, data: as_tooltip(data.text)
        )
        self.dots.sigClicked.connect(lambda _, found: self.opened.emit(found[0].data()))
        self.addItem(self.dots)
        self._label_axes(standings.measure, seeds, logarithmic=place is math.log10)
        self.autoRange(padding=0.06)

    def _draw_runs(self, points: Sequence[Point], place: Callable[[float], float], colour: str) -> None:
        """As one item, which breaks off between runs."""
        pale = QColor(colour)
        pale.setAlphaF(0.5)
        runs = [point.entrant.run for point in points]
        joined = np.array([run == following for run, following in zip(runs, [*runs[1:], None], strict=True)])
        ages = np.array([place(point.entrant.exposure or 0) for point in points])
        values = np.array([point.value for point in points])
        self.addItem(pg.PlotCurveItem(ages, values, connect=joined, pen=pg.mkPen(pale), antialias=True))

    def _label_axes(self, measure: Measure, seeds: Sequence[int], logarithmic: bool) -> None:
        self.getAxis("left").setScale(1 if measure.is_text else 100)
        self.getAxis("left").setLabel("bits per byte" if measure.is_text else measure.title)
        parts = ["words seen, logarithmic" if logarithmic else "words seen"]
        if len(seeds) > 1:
            parts.append(f"thick lines: means of seeds {seed_list(seeds)}")
        self.getAxis("bottom").setLabel(" · ".join([*parts, "rings: peaks"]))

    def _scale(self, ages: Sequence[int]) -> Callable[[float], float]:
        place: Callable[[float], float] = math.log10 if ages and 0 < 30 * ages[0] <= ages[-1] else float
        ticks: list[tuple[float, str]] = []
        for age in ages:
            if not ticks or place(age) - ticks[-1][0] >= (place(ages[-1]) - place(ages[0])) / 10:
                ticks.append((place(age), words(age)))
        self.getAxis("bottom").setTicks([ticks])
        return place
