"""Where edits work: ROME's scores by token and layer, beside the causal trace."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QComboBox

from inspector.benchmarks.sweep_results import MEANINGS, SCORES, TRACES, Sweep
from inspector.editing.facts import Fact
from inspector.editing.results import skipped_rows
from inspector.errors import InspectorError
from inspector.gui import theme
from inspector.gui.edit_tab.study import Study
from inspector.gui.session import Session
from inspector.gui.widgets.basic import STRETCH, column, label, number_box
from inspector.gui.widgets.heatmap import Heatmap, axis
from inspector.gui.worker import Lane
from inspector.models.prompts import percent

if TYPE_CHECKING:
    from inspector.gui.backend import Backend

INVITATION = (
    "Does a fact change best where the trace finds it? Type a new answer on the left, and click Sweep.\n"
    "ROME is tried at every token and layer, which takes about a minute for one fact on a small model."
)
HINT = "Point at a cell for its values. * marks the subject."
ROW, FURNITURE = 44, 135  # pixels: at most for each token, and for titles, axes and colour bars


class SweepGrids(pg.GraphicsLayoutWidget):  # type: ignore[misc]
    pointed = Signal(object)  # a row and a column, or None

    def __init__(self) -> None:
        self.panels: list[Heatmap] = []
        super().__init__()
        self.setBackground(theme.SURFACE)
        self.setMouseTracking(True)
        self.setAccessibleName("Edit scores by token and layer")
        self.panels = [Heatmap(self.ci, at) for at in range(1, len(SCORES) + 2)]
        self.rows = axis("left", self.panels[0].view)
        self.ci.addItem(self.rows, row=1, col=0)
        self.ci.layout.setContentsMargins(0, 0, 8, 0)
        self.ci.layout.setHorizontalSpacing(14)
        self.ci.layout.setVerticalSpacing(3)

    def show_sweep(self, sweep: Sweep, trace: str) -> None:
        for panel, name in zip(self.panels, (trace, *SCORES), strict=True):
            grid, is_trace = sweep.grids[name], name == trace
            top = max(float(np.nan_to_num(grid).max()), 1e-3) if is_trace else 1
            title = f"<b>{(TRACES | SCORES)[name]}</b>"
            panel.show(title, grid, trace if is_trace else "score", top, MEANINGS[name], sweep.layers)
        texts = [self.fontMetrics().elidedText(row, Qt.TextElideMode.ElideMiddle, 130) for row in sweep.rows]
        self.rows.setTicks([[(at + 0.5, text) for at, text in enumerate(texts)]])
        self.rows.setWidth(max(map(self.fontMetrics().horizontalAdvance, texts)) + 8)
        self.setMaximumHeight(FURNITURE + ROW * len(texts))
        self._fit()

    def _fit(self) -> None:
        for at in range(1, len(self.panels) + 1):
            self.ci.layout.setColumnFixedWidth(at, max((self.width() - self.rows.maximumWidth() - 66) / 4, 10))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._fit()
        super().resizeEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        cells = (panel.cell_at(self.mapToScene(event.position().toPoint())) for panel in self.panels)
        self.pointed.emit(next(filter(None, cells), None))

    def leaveEvent(self, event: QEvent) -> None:
        self.pointed.emit(None)


class SweepPage(Study):
    def __init__(self, session: Session, fact: Callable[[], Fact], facts: Callable[[], Sequence[Fact]]) -> None:
        super().__init__(session, Lane.SWEEP, "Sweep", INVITATION)
        self._fact, self._facts = fact, facts
        self.sweep: Sweep | None = None
        self.source, self.trace = QComboBox(), QComboBox()
        self.source.addItems(["This fact", "The table of many facts"])
        self.source.setAccessibleName("Facts to sweep")
        for name in reversed(TRACES):
            self.trace.addItem(TRACES[name], name)
        self.trace.setAccessibleName("Trace to show")
        self.every = number_box(0, 100, 0, "Try every layer, or every second, and so on")
        self.every.setSpecialValueText("Up to 12")
        self.every.setPrefix("1 in ")
        self.title, self.sentence, self.cell = (
            label(role="heading", wrap=True),
            label(wrap=True),
            label(HINT, "muted", True),
        )
        self.grids = SweepGrids()
        content = column(self.title, self.grids, self.cell, self.sentence, STRETCH)
        content.setStretchFactor(self.grids, 100)
        self.arrange((self.source, 4, label("Layers", "muted"), self.every, 4, self.trace), content)
        self.trace.activated.connect(lambda: self.sweep and self.show_result(self.sweep))
        self.grids.pointed.connect(self._describe)

    def job(self) -> Callable[["Backend"], object]:
        facts, info = self._facts() if self.source.currentIndex() else [self._fact()], self._session.state.info
        if not facts:
            raise InspectorError("The table is empty. Fill it under “Many facts”.")
        layers = range(0, info.layers, self.every.value()) if info and self.every.value() else None
        self._about = str(facts[0]) if len(facts) == 1 else ""
        return lambda backend: backend.sweep(facts, layers)

    def show_result(self, result: Sweep) -> None:
        self.sweep = result
        counted = f"The mean of {result.facts:,} facts" + f", {result.facts_done:,} done" * (not result.complete)
        self.title.setText(self._about or counted)
        self.grids.show_sweep(result, self.trace.currentData())
        so_far = "So far: " * (not result.complete and bool(result.sentence))
        self.sentence.setText(f"{so_far}{result.sentence} {skipped_rows(result.skipped)}")

    def _describe(self, cell: tuple[int, int] | None) -> None:
        if self.sweep is None or cell is None:
            self.cell.setText(HINT)
            return
        values = {(TRACES | SCORES)[name]: self.sweep.grids[name][cell] for name in (self.trace.currentData(), *SCORES)}
        figures = " · ".join(f"{name} {percent(value)}" for name, value in values.items() if not math.isnan(value))
        self.cell.setText(f"{self.sweep.rows[cell[0]]}, layer {self.sweep.layers[cell[1]]}: {figures}")
