"""Model by language by task: a bar with its interval for each, and its gap in words beside it."""

from dataclasses import astuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QLayout, QWidget

from inspector.benchmarks import wording
from inspector.benchmarks.caveats import STARTER_NOTE
from inspector.benchmarks.comparisons import Bar, Panel
from inspector.gui.bench_tab.page import StoredResultsPage
from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.style import theme
from inspector.gui.widgets.basic import STRETCH, Notice, column, control, fill, label, row, scrolling
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot

INVITATION = (
    "Tick tasks and models on the left, and click Run.\nA chart of each task will appear here, English beside German."
)
MAX_PANELS = 20
BASELINES = {"language": "English", "adapted": "base", "edited": "original"}


def _lines(panel: Panel, bar: Bar) -> list[str]:
    """What stands beside a bar: its score, then a line for each comparison."""
    lines = [wording.bar(panel, bar)]
    for difference in panel.differences:
        if difference.after is bar.result:
            lines.append(f"  ↳ {wording.change(difference)} against {BASELINES[difference.kind]}")
    return lines


def _unit(panel: Panel) -> str:
    metric = wording.METRICS[panel.metric]
    if chance := panel.bars[0].result.chance:
        return f"{metric}; the dashed line is chance, {chance:.0%}"
    if panel.bars[0].median:
        return f"{metric}; lower is better. The median is of perplexity"
    return f"{metric}; lower is better"


class Bars(StaticPlot):
    chosen = Signal(str)  # a run's key

    def __init__(self) -> None:
        self.panel: Panel | None = None
        super().__init__("Scores by model and language")
        self.invertY()
        self.showAxis("right")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self._rows: list[int] = []  # the line of text at which each bar stands

    @remembered
    def show_panel(self, panel: Panel) -> None:
        self.clear()
        for side in "left", "right":
            self.getAxis(side).setPen(None)
            self.getAxis(side).setTextPen(theme.now.text)
        for axis in map(self.getAxis, ("left", "right", "bottom")):
            axis.setStyle(tickLength=0, maxTextLevel=0, hideOverlappingLabels=False, textFillLimits=[(0, 9)])
        self.panel = panel
        chance = panel.bars[0].result.chance
        self.records = [
            {"task": panel.title, "model": bar.result.run.contestant.label, "data": bar.result.about.edition}
            | {"metric": panel.metric, **vars(bar.estimate), "n": bar.n}
            for bar in panel.bars
        ]
        total = self._label(panel)
        y = np.array(self._rows)
        values, lows, highs = np.array([astuple(bar.estimate) for bar in panel.bars]).T
        colours = [theme.now.language(bar.result.about.language) for bar in panel.bars]
        self.addItem(pg.BarGraphItem(x0=0, y=y, width=values, height=0.7, brushes=colours, pen=pg.mkPen(None)))
        reach = {"left": np.nan_to_num(values - lows), "right": np.nan_to_num(highs - values)}
        self.addItem(pg.ErrorBarItem(x=values, y=y, beam=0.3, pen=theme.now.text, **reach))
        if chance:
            self.addItem(pg.InfiniteLine(chance, pen=pg.mkPen(theme.now.muted, style=Qt.PenStyle.DashLine)))
        largest = np.nanmax([*values, *highs])
        if chance:
            largest = min(max(largest, chance), 1)
        step = next((step for step in (0.1, 0.25, 0.5, 1, 2, 5) if largest <= 5 * step), 10)
        ticks = np.arange(0, largest + step * 0.999, step)
        self.getAxis("bottom").setTicks([[(tick, f"{tick:.0%}" if chance else f"{tick:g}") for tick in ticks]])
        self.setRange(xRange=(0, ticks[-1] * 1.05), yRange=(-0.6, total - 0.4), padding=0)
        self.setFixedHeight(total * (self.fontMetrics().height() + 3) + theme.scaled(34))
        self.getAxis("bottom").setHeight(theme.scaled(26))

    def _label(self, panel: Panel) -> int:
        sides: dict[str, list[tuple[int, str]]] = {"left": [], "right": []}
        self._rows = []
        for bar in panel.bars:
            line = len(sides["right"])
            self._rows.append(line)
            sides["left"].append((line, f"{bar.result.run.contestant.label} · {bar.result.about.edition}"))
            sides["right"] += enumerate(_lines(panel, bar), line)
        metrics = self.fontMetrics()
        for side, share, cut in (
            ("left", 0.28, Qt.TextElideMode.ElideMiddle),
            ("right", 0.56, Qt.TextElideMode.ElideRight),
        ):
            needed = max(metrics.horizontalAdvance(text) for _, text in sides[side]) + 14
            width = min(int(share * self.width()), needed)
            self.getAxis(side).setTicks(
                [[(line, metrics.elidedText(text, cut, width - 10)) for line, text in sides[side]]]
            )
            self.getAxis(side).setWidth(width)
        return len(sides["right"])

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if self.panel:
            self._label(self.panel)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        line = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint())).y()
        if self.panel and event.button() == Qt.MouseButton.LeftButton:
            at = max(int(np.searchsorted(self._rows, line + 0.5)) - 1, 0)  # the bar that this line stands beside
            self.chosen.emit(self.panel.bars[at].result.run.key)

    def wheelEvent(self, event: QEvent) -> None:
        event.ignore()  # the page scrolls


class PanelView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title = label(role="heading")
        self.unit = label(role="muted")
        self.bars = Bars()
        self.notice = Notice()
        self.setLayout(column(row(self.title, self.unit, STRETCH), self.notice, self.bars))

    def show_panel(self, panel: Panel) -> None:
        self.title.setText(panel.title)
        self.unit.setText(_unit(panel))
        self.notice.say(" ".join(wording.warnings(panel)), "warning")
        self.bars.show_panel(panel)


class ChartPage(StoredResultsPage):
    chosen = Signal(str)

    def __init__(self, stored: StoredResults) -> None:
        super().__init__(stored, INVITATION)
        self.views: list[PanelView] = []
        self._stack = column(STRETCH)
        self._stack.setSizeConstraint(QLayout.SizeConstraint.SetMinimumSize)
        self.footnote = label(role="muted", wrap=True)
        self.content = fill(QWidget(), self._stack)
        area = scrolling(self.content)
        self.set_content(column(area, control(self.footnote), stretch=area))

    def refresh(self) -> bool:
        panels = self.stored.panels[:MAX_PANELS]
        while len(self.views) < len(panels):
            view = PanelView()
            self._stack.insertWidget(len(self.views), view)
            view.bars.chosen.connect(self.chosen)
            self.views.append(view)
        for index, view in enumerate(self.views):
            view.setVisible(index < len(panels))
        for view, panel in zip(self.views, panels, strict=False):
            view.show_panel(panel)
        sentences = [wording.FOOTNOTE, "Click a bar for its items."]
        older = len(self.stored.summaries) - len(self.stored.runs)
        if older > 0 and not self.stored.is_reading:
            sentences.append(f"{older:,} older results are in the Ledger and the History.")
        if any(panel.bars[0].result.about.starter for panel in panels):
            sentences.append(STARTER_NOTE)
        self.footnote.setText(" ".join(sentences))
        return bool(panels)
