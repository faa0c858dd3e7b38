"""The mean trace over many facts, by token role."""

import numpy as np
from PySide6.QtWidgets import QStackedWidget, QWidget

from inspector.engine.requests.tracing import TraceAverageRequest
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.trace_tab.severed import PathBars
from inspector.gui.widgets.basic import STRETCH, choice_box, column, fill, label, number_box, row
from inspector.gui.widgets.dialogs import SourceBox
from inspector.gui.widgets.heatmaps import HeatmapView
from inspector.gui.widgets.result_page import OnDemandPage
from inspector.gui.widgets.table import Column, Table
from inspector.tracing.average_results import MAX_FACTS, Average
from inspector.tracing.results import KINDS
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

INVITATION = (
    "One fact can mislead. Click Average to trace many that the model knows.\n"
    "The mean by token role will appear here, and sharpen fact by fact."
)
HINT = "Point at a cell for its 95% interval."
UNKNOWN = (
    Column("Prompt", lambda fact: fact.prompt, stretch=True),
    Column("Answer", lambda fact: fact.answer),
    Column("The model says", lambda fact: fact.said),
)


class AveragePage(OnDemandPage):
    stopped = "Stopped. Click Average to go on from here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, Lane.AVERAGE, "Average", INVITATION)
        self._settings = settings
        self._how = ""
        self.source = SourceBox("Facts to trace")
        self.source.setToolTip("known_1000.json, CounterFact, or a table with the columns prompt, subject and answer")
        self.count = number_box(0, MAX_FACTS, 0, "Stop after this many facts that the model knows")
        self.count.setSpecialValueText("All")
        self.count.setAccessibleName("Known facts")
        self.shown = choice_box("View", {"grids": "Grids", "paths": "Severed paths", "unknown": "Unknown facts"})
        self.headline = label(role="heading")
        self.cell = label(HINT, "muted")
        self.sentence = label(wrap=True)
        self.notes = label(role="muted", wrap=True)
        self.grids = HeatmapView("Mean grids", len(KINDS))
        self.bars = PathBars()
        self.unknown = Table("Unknown facts")
        views = QStackedWidget()
        for view in fill(QWidget(), column(self.grids, stretch=self.grids)), self.bars, self.unknown:
            views.addWidget(view)
        content = column(row(self.headline, STRETCH, self.cell), views, self.sentence, self.notes, stretch=views)
        self.arrange((self.source, label("Known facts", "muted"), self.count, 4, self.shown), content)
        self.shown.currentIndexChanged.connect(views.setCurrentIndex)
        self.shown.currentIndexChanged.connect(lambda: self.cell.setVisible(self.shown.currentData() == "grids"))
        self.grids.cell_changed.connect(self._describe)
        self.source.bind(session.form, "trace.average_file")
        session.form.bind("trace.average_count", self.count)
        session.form.bind("trace.average_view", self.shown)

    def request(self) -> TraceAverageRequest:
        settings = self._settings.noisy
        self._how = f"{self.source.currentText()}, on {settings.samples} noise samples each; a swap is never used."
        count = self.count.value() or None
        return TraceAverageRequest(facts=self.source.currentData(), count=count, settings=settings, reuse=True)

    def record(self, result: Average) -> Entry:
        return from_results.of_average(result, self._how)

    def show_result(self, result: Average) -> None:
        self.headline.setText(f"{result.provenance.weights}: {result.headline}")
        self.grids.show_heatmaps(result.sheets)
        self.bars.show_paths({path: (means.value, means.high - means.value) for path, means in result.paths.items()})
        self.unknown.show_rows(UNKNOWN, result.unknown)
        self.shown.setItemText(self.shown.findData("unknown"), f"Unknown facts ({len(result.unknown):,})")
        self.sentence.setText(result.sentence)
        self.notes.setText(f"{self._how} {result.notes}")

    def _describe(self) -> None:
        cell = self.grids.cell
        if cell is None or self.result is None:
            self.cell.setText(HINT)
            return
        means = self.result.grids[cell.kind]
        low = means.low[cell.token, cell.layer]
        high = means.high[cell.token, cell.layer]
        interval = f" ({low:.1%} to {high:.1%})" if np.isfinite(low) else ""
        self.cell.setText(self.grids.describe(cell) + interval)
