"""Where edits work: an editor's scores by token and layer, beside the causal trace."""

import math
from collections.abc import Callable, Sequence

from inspector.engine.requests.editing import SweepRequest
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep_results import SCORES, TRACES, Sweep
from inspector.facts.fact import Fact
from inspector.formatting import percent, skipped_rows
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane
from inspector.gui.widgets.basic import STRETCH, choice_box, column, label, number_box
from inspector.gui.widgets.editor_settings import ChangedSettings
from inspector.gui.widgets.heatmaps import HeatmapView
from inspector.gui.widgets.result_page import OnDemandPage
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

INVITATION = (
    "Does a fact change best where the trace finds it? Type a new answer on the left, and click Sweep.\n"
    f"{SweepRequest.swept.title} is tried at every token and layer, which can take minutes for one fact."
)
HINT = "Point at a cell for its values. * marks the subject."


def _title(sweep: Sweep) -> str:
    asked = sweep.provenance.request.facts
    if len(asked) == 1:
        return str(asked[0])
    title = f"The mean of {sweep.facts:,} facts"
    return title if sweep.complete else f"{title}, {sweep.facts_done:,} done"


class SweepPage(OnDemandPage):
    result: Sweep | None

    def __init__(self, session: Session, fact: Callable[[], Fact], facts: Callable[[], Sequence[Fact]]) -> None:
        super().__init__(session, Lane.SWEEP, "Sweep", INVITATION)
        self._fact = fact
        self._facts = facts
        self.source = choice_box("Facts to sweep", {"one": "This fact", "many": "The table of many facts"})
        self.trace = choice_box("Trace to show", dict(reversed(TRACES.items())))
        self.every = number_box(0, 100, 0, "Try every layer, or every second, and so on")
        self.every.setSpecialValueText("Up to 12")
        self.every.setAccessibleName("Layers")
        self.every.setPrefix("1 in ")
        self.changed_settings = ChangedSettings(session, lambda: [SweepRequest.swept.name], with_layer=False)
        self.title = label(role="heading", wrap=True)
        self.sentence = label(wrap=True)
        self.cell = label(HINT, "muted", wrap=True)
        self.grids = HeatmapView("Edit scores by token and layer", 1 + len(SCORES))
        content = column(self.title, self.grids, self.cell, self.sentence, STRETCH)
        content.setStretchFactor(self.grids, 100)
        self.arrange(
            (self.source, 4, label("Layers", "muted"), self.every, 4, self.trace), content, self.changed_settings
        )
        self.trace.activated.connect(self.redraw)
        self.grids.cell_changed.connect(self._describe)
        session.form.bind("edit.sweep_facts", self.source)
        session.form.bind("edit.sweep_every", self.every)
        session.form.bind("edit.sweep_trace", self.trace)

    def request(self) -> SweepRequest:
        facts = tuple(self._facts()) if self.source.currentData() == "many" else (self._fact(),)
        if not facts:
            raise InspectorError("The table is empty. Fill it under “Many facts”.")
        info = self._session.state.info
        layers = tuple(range(0, info.layers, self.every.value())) if info and self.every.value() else None
        editor = self._session.form.state.edit.choices.editor(SweepRequest.swept.name)
        return SweepRequest(facts=facts, layers=layers, editor=editor)

    def show_result(self, result: Sweep) -> None:
        sentence = result.sentence
        if sentence and not result.complete:
            sentence = f"So far: {sentence}"
        self.title.setText(_title(result))
        self.grids.show_heatmaps(result.sheets(self.trace.currentData()))
        self.sentence.setText(f"{sentence} {skipped_rows(result.skipped)}")

    def record(self, result: Sweep) -> Entry:
        return from_results.of_sweep(result, _title(result), self.trace.currentData())

    def _describe(self) -> None:
        sweep = self.result
        if sweep is None or self.grids.cell is None:
            self.cell.setText(HINT)
            return
        _, row, place = self.grids.cell
        titles = TRACES | SCORES
        values = {titles[name]: sweep.grids[name][row, place] for name in (self.trace.currentData(), *SCORES)}
        figures = " · ".join(f"{title} {percent(value)}" for title, value in values.items() if not math.isnan(value))
        self.cell.setText(f"{sweep.rows[row]}, layer {sweep.layers[place]}: {figures}")
