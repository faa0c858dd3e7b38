"""Two traces and their difference: before and after the edits, or a pinned one against the prompt bar's."""

from typing import NamedTuple

from PySide6.QtWidgets import QComboBox

from inspector.errors import InspectorError
from inspector.gui.session import Session
from inspector.gui.state import Reading
from inspector.gui.trace_tab.page import Call, LivePage
from inspector.gui.trace_tab.settings import TraceSettingsPanel, kind_box
from inspector.gui.widgets.basic import STRETCH, button, column, label, scrolling
from inspector.gui.widgets.sheets import Sheets
from inspector.models.catalog import display_name
from inspector.models.prompts import Answer, visible
from inspector.tracing.results import Trace
from inspector.tracing.roles import TraceDifference, compare_traces
from inspector.tracing.sheets import difference_sheets
from inspector.tracing.summary import describe_difference, unfinished

HINT = "Point at a cell for its value."


class Pin(NamedTuple):
    weights: str  # the model, and whether it was edited
    trace: Trace


class ComparePage(LivePage):
    invitation = "Two traces and their difference will appear here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.pins: list[Pin] = []
        self.source = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.source.setMinimumWidth(460)
        self.source.addItem("Original against edited")
        self.source.setAccessibleName("What to compare with")
        self.answer, self.kind = QComboBox(), kind_box()
        self.answer.addItems(["For the old answer", "For the new answer", "For the answer above"])
        self.answer.setAccessibleName("Answer to trace")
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

    @property
    def weights(self) -> str:
        state = self.session.state
        return display_name(state.info.name) + ", edited" * state.showing_edited if state.info else ""

    def pin(self, trace: Trace) -> None:
        self.pins.append(Pin(self.weights, trace))
        self.source.addItem(
            f"Pin {self.source.count()}: {self.weights} · {trace.prompt.text} → {visible(trace.answer.text)}"
        )
        self.source.setCurrentIndex(len(self.pins))
        self.restart()

    def restart(self) -> None:
        self.answer.setVisible(not self.source.currentIndex())
        self.unpin.setVisible(bool(self.source.currentIndex()))
        super().restart()

    def call(self, reading: Reading) -> Call:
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
            result, names = compare_traces(pin.trace, result), (f"Pinned: {pin.weights}", f"Now: {self.weights}")
        self.difference = result
        self.grids.show_sheets(difference_sheets(result, self.kind.currentData(), names))
        self.sentence.setText(unfinished(result.after.complete) + describe_difference(result, self.kind.currentData()))

    def _follow_edits(self) -> None:
        """Edits matter here even while the original weights are on show."""
        if self._active != self.session.state.active:
            self._active = self.session.state.active
            self.restart()

    def _unpin(self) -> None:
        del self.pins[self.source.currentIndex() - 1]
        self.source.removeItem(self.source.currentIndex())
        self.restart()
