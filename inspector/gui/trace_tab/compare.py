"""Two traces and their difference: before and after the edits, or a pinned one against the prompt bar's."""

from PySide6.QtWidgets import QComboBox

from inspector.engine.requests.tracing import TraceEditsRequest, TraceRequest
from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.trace_tab.page import AutoRunPage
from inspector.gui.trace_tab.settings import TraceSettingsPanel, kind_box
from inspector.gui.widgets.basic import STRETCH, button, choice_box, column, label, offer, scrolling
from inspector.gui.widgets.heatmaps import HeatmapView
from inspector.tracing.heatmaps import difference_heatmaps
from inspector.tracing.results import Trace
from inspector.tracing.roles import TraceDifference, compare_traces
from inspector.tracing.summary import describe_difference, unfinished
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

HINT = "Point at a cell for its value."
OF_EDITS = {"": "Original against edited"}  # the other sources are pinned entries, by key


class ComparePage(AutoRunPage):
    invitation = "Two traces and their difference will appear here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.pins: dict[str, Entry] = {}
        self.source = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.source.setMinimumWidth(400)
        offer(self.source, OF_EDITS)
        self.source.setAccessibleName("What to compare with")
        answers = {"old": "For the old answer", "new": "For the new answer", "above": "For the answer above"}
        self.answer = choice_box("Answer to trace", answers)
        self.kind = kind_box()
        session.form.bind("trace.compare_with", self.source)
        session.form.bind("trace.compare_answer", self.answer)
        session.form.bind("trace.compare_kind", self.kind)
        self.unpin = button("Unpin", self._unpin)
        self.grids = HeatmapView("Two traces and their difference", 3)
        self.cell = label(HINT, "muted")
        area = scrolling(self.grids)
        self.arrange((self.source, self.answer, self.kind, self.unpin, STRETCH), column(area, self.cell, stretch=area))
        for box in self.source, self.answer:
            box.activated.connect(self.restart)
        self.kind.activated.connect(self.redraw)
        self.grids.cell_changed.connect(self._describe_cell)
        self._active = session.state.active
        session.state_changed.connect(self._follow_edits)
        session.workspace.changed.connect(self._list_pins)

    def pin(self, entry: Entry) -> None:
        self._session.workspace.add(entry)
        self._session.workspace.amend(entry.key, pinned=True)
        self.source.setCurrentIndex(self.source.findData(entry.key))
        self.restart()

    def restart(self) -> None:
        self.answer.setVisible(self._pin is None)
        self.unpin.setVisible(self._pin is not None)
        super().restart()

    def request(self) -> TraceRequest | TraceEditsRequest:
        session = self._session
        if self._pin:
            return self.ask(TraceRequest)
        if not session.state.active:
            raise InspectorError("Make an edit to see a trace before and after it.\nOr pin a trace under “Grids”.")
        choice = self.answer.currentData()
        answer = None
        if choice == "above":
            answer = session.answer or self.analysis.predictions[0].answer
        return self.ask(TraceEditsRequest, answer=answer, new=choice == "new", edits=session.state.active)

    def show_result(self, result: Trace | TraceDifference) -> None:
        if isinstance(result, Trace):
            pin = self._pin
            assert pin is not None and pin.trace is not None
            self.difference = compare_traces(pin.trace, result)
            self._names = f"Pinned: {pin.weights}", f"Now: {result.provenance.weights}"
        else:
            self.difference = result
            self._names = "Original", "Edited"
        kind = self.kind.currentData()
        self.grids.show_heatmaps(difference_heatmaps(self.difference, kind, self._names))
        self.sentence.setText(unfinished(self.difference.after.complete) + describe_difference(self.difference, kind))

    def record(self, result: Trace | TraceDifference) -> Entry:
        return from_results.of_difference(self.difference, self.kind.currentData(), self._names)

    @property
    def _pin(self) -> Entry | None:
        return self.pins.get(self.source.currentData())

    def _list_pins(self) -> None:
        entries = self._session.workspace.entries
        self.pins = {key: entry for key, entry in entries.items() if entry.pinned and entry.trace}
        chosen = self.source.currentData()
        offer(self.source, OF_EDITS | {key: f"Pinned: {pin.weights} · {pin.title}" for key, pin in self.pins.items()})
        if self.source.currentData() != chosen:
            self.restart()

    def _describe_cell(self) -> None:
        cell = self.grids.cell
        self.cell.setText(self.grids.describe(cell) if cell else HINT)

    def _follow_edits(self) -> None:
        """Edits matter here even while the original weights are on show."""
        if self._active != self._session.state.active:
            self._active = self._session.state.active
            self.restart()

    def _unpin(self) -> None:
        self._session.workspace.amend(self.source.currentData(), pinned=False)
