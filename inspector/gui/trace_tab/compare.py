"""Two traces and their difference: before and after the edits, or a pinned one against the prompt bar's."""

from PySide6.QtWidgets import QComboBox

from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.core.state import PromptAnalysis
from inspector.gui.trace_tab.page import AutoRunPage, Call
from inspector.gui.trace_tab.settings import TraceSettingsPanel, kind_box
from inspector.gui.widgets.basic import STRETCH, button, choice_box, column, label, offer, scrolling
from inspector.gui.widgets.heatmaps import Sheets
from inspector.text.prompts import Answer
from inspector.tracing.heatmaps import difference_heatmaps
from inspector.tracing.results import Trace
from inspector.tracing.roles import TraceDifference, compare_traces
from inspector.tracing.summary import describe_difference, unfinished
from inspector.workspace import from_results
from inspector.workspace.entries import Entry

HINT = "Point at a cell for its value."


class ComparePage(AutoRunPage):
    invitation = "Two traces and their difference will appear here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.pins: list[Entry] = []
        self.source = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.source.setMinimumWidth(400)
        self.source.addItem("Original against edited", "")
        self.source.setAccessibleName("What to compare with")
        answers = {"old": "For the old answer", "new": "For the new answer", "above": "For the answer above"}
        self.answer = choice_box("Answer to trace", answers)
        self.kind = kind_box()
        session.form.bind("trace.compare_with", self.source)
        session.form.bind("trace.compare_answer", self.answer)
        session.form.bind("trace.compare_kind", self.kind)
        self.unpin = button("Unpin", self._unpin)
        self.grids, self.cell = Sheets("Two traces and their difference", 3), label(HINT, "muted")
        area = scrolling(self.grids)
        self.arrange((self.source, self.answer, self.kind, self.unpin, STRETCH), column(area, self.cell, stretch=area))
        for box in self.source, self.answer:
            box.activated.connect(self.restart)
        self.kind.activated.connect(self.redraw)
        self.grids.cell_changed.connect(
            lambda: self.cell.setText(self.grids.describe(at) if (at := self.grids.cell) else HINT)
        )
        self._active = session.state.active
        session.state_changed.connect(self._follow_edits)
        session.workspace.changed.connect(self._list_pins)

    def pin(self, entry: Entry) -> None:
        self.session.workspace.add(entry)
        self.session.workspace.amend(entry.key, pinned=True)
        self.source.setCurrentIndex(self.source.findData(entry.key))
        self.restart()

    def record(self) -> Entry:
        of_edits = not self.source.currentIndex()
        weights = self.session.edited_weights if of_edits else self.session.weights
        return from_results.of_difference(
            weights, self.difference, self.kind.currentData(), self._names, self.settings.settings, of_edits
        )

    def _list_pins(self) -> None:
        self.pins = [each for each in self.session.workspace.entries.values() if each.pinned and each.trace]
        chosen = self.source.currentData()
        offer(
            self.source,
            {"": "Original against edited"}
            | {each.key: f"Pinned: {each.weights} · {each.title}" for each in self.pins},
        )
        if (self.source.currentData() or None) != (chosen or None):
            self.restart()

    def restart(self) -> None:
        self.answer.setVisible(not self.source.currentIndex())
        self.unpin.setVisible(bool(self.source.currentIndex()))
        super().restart()

    def call(self, reading: PromptAnalysis) -> Call:
        answer, settings, choice = self.session.answer, self.settings.settings, self.answer.currentIndex()
        if self.source.currentIndex():
            return lambda backend: backend.trace(reading.prompt, answer, settings)
        if not self.session.state.active:
            raise InspectorError("Make an edit to see a trace before and after it.\nOr pin a trace under “Grids”.")
        chosen = answer or reading.predictions[0].answer
        text = None if choice < 2 else chosen.text if isinstance(chosen, Answer) else chosen
        return lambda backend: backend.trace_edits(reading.prompt, text, choice == 1, settings)

    def show_result(self, result: Trace | TraceDifference) -> None:
        names = "Original", "Edited"
        if isinstance(result, Trace):
            pin = self.pins[self.source.currentIndex() - 1]
            assert pin.trace is not None
            result, names = (
                compare_traces(pin.trace, result),
                (f"Pinned: {pin.weights}", f"Now: {self.session.weights}"),
            )
        self.difference, self._names = result, names
        self.grids.show_sheets(difference_heatmaps(result, self.kind.currentData(), names))
        self.sentence.setText(unfinished(result.after.complete) + describe_difference(result, self.kind.currentData()))

    def _follow_edits(self) -> None:
        """Edits matter here even while the original weights are on show."""
        if self._active != self.session.state.active:
            self._active = self.session.state.active
            self.restart()

    def _unpin(self) -> None:
        self.session.workspace.amend(self.source.currentData(), pinned=False)
