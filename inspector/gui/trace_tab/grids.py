"""The three grids, with the figures of the cell under the mouse."""

from collections.abc import Callable

import numpy as np

from inspector.gui.core.session import Session
from inspector.gui.core.state import PromptAnalysis
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.trace_tab.cell_card import CellCard
from inspector.gui.trace_tab.page import AutoRunPage, Call
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.widgets.basic import button, choice_box, control, hint, label, row, scrolling
from inspector.gui.widgets.heatmaps import Cell, Sheets
from inspector.tracing.heatmaps import trace_heatmaps
from inspector.tracing.results import KINDS, Lens, Trace
from inspector.tracing.summary import alignment, figures, summarise, unfinished
from inspector.workspace import from_results
from inspector.workspace.entries import Entry


class GridsPage(AutoRunPage):
    lane = Lane.TRACE
    invitation = "Three grids will appear here. They show which tokens and layers carry the answer."

    def __init__(
        self, session: Session, settings: TraceSettingsPanel, on_edit: Callable[[], None], on_pin: Callable[[], None]
    ) -> None:
        super().__init__(session, settings)
        self.lens: Lens | None = None
        self.figures, self.sampling = label(), hint()
        self.reading = choice_box("What the grids show", {"probability": "Probability", "logits": "Logit difference"})
        session.form.bind("trace.grid_values", self.reading)
        self.reading.hide()
        self.pin = button("Pin", on_pin, tip="Keep this trace, to compare it with another prompt's or model's")
        self.grids = Sheets("Trace grids", len(KINDS))
        self.card = CellCard(on_edit)
        self.area = scrolling(self.grids)
        bar = self.area.verticalScrollBar()
        bar.rangeChanged.connect(lambda _, end: bar.setValue(end))  # a long prompt's story is in its last rows
        self.arrange((self.figures, 8, self.sampling, self.reading, control(self.pin)), row(self.area, 6, self.card))
        self.grids.cell_changed.connect(self._show_cell)
        self.reading.activated.connect(self.redraw)

    @property
    def trace(self) -> Trace | None:
        return self.result if isinstance(self.result, Trace) else None

    def call(self, reading: PromptAnalysis) -> Call:
        request = reading.prompt, self.session.answer, self.settings.settings
        return lambda backend: backend.trace(*request)

    def stored(self, reading: PromptAnalysis) -> Trace | None:
        entry = self.session.workspace.entries.get(self._key(reading))
        return entry.trace if entry else None

    def record(self) -> Entry:
        assert self.session.reading is not None
        return from_results.of_trace(
            self._key(self.session.reading), self.session.weights, self.result, self.settings.settings
        )

    def _key(self, reading: PromptAnalysis) -> str:
        answer = self.session.answer or reading.predictions[0].answer
        return from_results.trace_key(self.session.weights, reading.prompt, answer, self.settings.settings)

    def outdate(self) -> None:
        super().outdate()
        self.session.runner.discard(Lane.LENS)
        self.lens = None
        self.figures.clear()
        self.sampling.clear()
        self.pin.setEnabled(False)

    def show_result(self, trace: Trace) -> None:
        in_logits = bool(trace.logits and self.reading.currentIndex())
        self.reading.setVisible(trace.logits is not None)
        self.figures.setText(figures(trace, in_logits))
        weights = "edited" if self.session.state.showing_edited else "original"
        samples = trace.samples if trace.complete else f"{trace.samples_done} of {trace.samples}"
        self.sampling.setText(
            f"{samples} sample{'s' * (trace.samples > 1)}, " * (not trace.swap)
            + f"{weights} weights"
            + ", from the workspace" * (trace.complete and not self.again.isHidden())
        )
        sentence = f"{unfinished(trace.complete)}{summarise(trace).sentence} {alignment(trace)}"
        self.sentence.setText(sentence.strip() if trace.samples_done else "")
        start, end = trace.prompt.subject_span
        effect = np.nan_to_num(trace.grids["hidden"].effect[start:end] * np.sign(trace.total_effect), nan=-np.inf)
        token, layer = divmod(int(effect.argmax()), effect.shape[1])
        self.grids.show_sheets(trace_heatmaps(trace, in_logits), default=Cell("hidden", start + token, layer))

    def finished(self) -> None:
        self.pin.setEnabled(True)
        request = self.result.prompt, self.result.answer
        self.session.runner.submit(
            WorkerTask(Lane.LENS, lambda backend: backend.lens(*request), on_done=self._take_lens)
        )

    def _take_lens(self, lens: Lens) -> None:
        self.lens = lens
        self._show_cell()

    def _show_cell(self) -> None:
        if self.trace and self.grids.cell:
            self.card.show_cell(self.trace, self.grids.cell, self.lens, bool(self.reading.currentIndex()))
