"""The three grids, with the figures of the cell under the mouse."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.engine.provenance import Provenance
from inspector.engine.requests.base import Request
from inspector.engine.requests.tracing import TraceRequest
from inspector.formatting import counted
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane
from inspector.gui.trace_tab.cell_card import CellCard
from inspector.gui.trace_tab.page import PageWithLens
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.widgets.basic import button, choice_box, control, hint, label, row, scrolling
from inspector.gui.widgets.heatmaps import Cell, HeatmapView
from inspector.tracing.heatmaps import trace_heatmaps
from inspector.tracing.results import KINDS, Trace
from inspector.tracing.summary import alignment, figures, summarise, unfinished
from inspector.workspace import from_results
from inspector.workspace.entries import Entry


def _samples(trace: Trace) -> str:
    return counted(trace.samples, "sample") if trace.complete else f"{trace.samples_done} of {trace.samples} samples"


def _strongest_cell(trace: Trace) -> Cell:
    """Among the subject's hidden states."""
    start, end = trace.prompt.subject_span
    effect = np.nan_to_num(trace.grids["hidden"].effect[start:end] * np.sign(trace.total_effect), nan=-np.inf)
    token, layer = divmod(int(effect.argmax()), effect.shape[1])
    return Cell("hidden", start + token, layer)


class GridsPage(PageWithLens):
    lane = Lane.TRACE
    invitation = "Three grids will appear here. They show which tokens and layers carry the answer."

    def __init__(
        self, session: Session, settings: TraceSettingsPanel, on_edit: Callable[[], None], on_pin: Callable[[], None]
    ) -> None:
        super().__init__(session, settings)
        self.figures = label()
        self.sampling = hint()
        self.values = choice_box("What the grids show", {"probability": "Probability", "logits": "Logit difference"})
        session.form.bind("trace.grid_values", self.values)
        self.values.hide()
        self.pin = button("Pin", on_pin, tip="Keep this trace, to compare it with another prompt's or model's")
        self.grids = HeatmapView("Trace grids", len(KINDS))
        self.card = CellCard(on_edit)
        self.area = scrolling(self.grids)
        bar = self.area.verticalScrollBar()
        bar.rangeChanged.connect(lambda _, end: bar.setValue(end))  # a long prompt's story is in its last rows
        self.arrange((self.figures, 8, self.sampling, self.values, control(self.pin)), row(self.area, 6, self.card))
        self.grids.cell_changed.connect(self._show_cell)
        self.values.activated.connect(self.redraw)

    @property
    def trace(self) -> Trace | None:
        return self.result if isinstance(self.result, Trace) else None

    def request(self) -> TraceRequest:
        return self.ask(TraceRequest)

    def stored(self, request: Request[Any]) -> Trace | None:
        entry = self._session.workspace.entries.get(self._key())
        if entry is None or entry.trace is None:
            return None
        trace = replace(entry.trace)  # the same weights may have had another name then
        Provenance(self._session.weights, request).stamp(trace)
        return trace

    def record(self, trace: Trace) -> Entry:
        return from_results.of_trace(self._key(), trace)

    def outdate(self) -> None:
        super().outdate()
        self.figures.clear()
        self.sampling.clear()
        self.pin.setEnabled(False)

    def show_result(self, trace: Trace) -> None:
        in_logits = self._in_logits(trace)
        self.values.setVisible(trace.logits is not None)
        self.figures.setText(figures(trace, in_logits))
        self.sampling.setText(self._origin(trace))
        sentence = f"{unfinished(trace.complete)}{summarise(trace).sentence} {alignment(trace)}"
        self.sentence.setText(sentence.strip() if trace.samples_done else "")
        self.grids.show_heatmaps(trace_heatmaps(trace, in_logits), default=_strongest_cell(trace))

    def show_lens(self) -> None:
        self._show_cell()

    def _finish(self, result: object) -> None:
        super()._finish(result)
        self.pin.setEnabled(True)

    def _key(self) -> str:
        answer = self._session.answer or self.analysis.predictions[0].answer
        return from_results.trace_key(self._session.weights, self.analysis.prompt, answer, self._settings.settings)

    def _in_logits(self, trace: Trace) -> bool:
        return trace.logits is not None and self.values.currentData() == "logits"

    def _origin(self, trace: Trace) -> str:
        parts = [] if trace.swap else [_samples(trace)]
        parts.append("edited weights" if trace.provenance.weights.edits else "original weights")
        if self.is_from_workspace:
            parts.append("from the workspace")
        return ", ".join(parts)

    def _show_cell(self) -> None:
        if self.trace and self.grids.cell:
            self.card.show_cell(self.trace, self.grids.cell, self.lens, self._in_logits(self.trace))
