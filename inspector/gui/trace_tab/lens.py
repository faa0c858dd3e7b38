"""The logit lens as a grid of words."""

from inspector.formatting import percent, visible
from inspector.gui.core.session import Session
from inspector.gui.core.state import PromptAnalysis
from inspector.gui.trace_tab.page import AutoRunPage, Call
from inspector.gui.trace_tab.settings import TraceSettingsPanel, kind_box
from inspector.gui.widgets.basic import choice_box, hint
from inspector.gui.widgets.shaded_table import Shaded, ShadedTable
from inspector.tracing.results import Lens
from inspector.tracing.roles import token_labels
from inspector.tracing.summary import describe_lens, words
from inspector.workspace import from_results
from inspector.workspace.entries import Entry


class LensPage(AutoRunPage):
    invitation = "What would the model say if it stopped at each layer? A grid of words will appear here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.kind = kind_box()
        cells = {"token": "Likeliest next token", "answer": "Probability of the answer's first token"}
        self.shown = choice_box("What the cells show", cells)
        session.form.bind("trace.lens_kind", self.kind)
        session.form.bind("trace.lens_cells", self.shown)
        self.table = ShadedTable("Logit lens by token and layer")
        about = hint("A stronger colour is likelier. Double-click a cell to look inside it.")
        self.arrange((self.kind, self.shown, about), self.table)
        for box in self.kind, self.shown:
            box.activated.connect(self.redraw)

    def call(self, reading: PromptAnalysis) -> Call:
        request = reading.prompt, self.session.answer
        return lambda backend: backend.lens(*request)

    def show_result(self, lens: Lens) -> None:
        kind, of_answer = self.kind.currentData(), bool(self.shown.currentIndex())
        sayings = lens.sayings[kind]

        def cell(token: int, layer: int) -> Shaded:
            top, answer = sayings.at(token, layer), float(sayings.answer[token, layer])
            text, share = (percent(answer), answer) if of_answer else (visible(top[0][0]), top[0][1])
            return Shaded(text, kind, share, words(top, "\n"))

        self.table.show_cells(token_labels(lens.prompt), [f"layer {at}" for at in range(sayings.answer.shape[1])], cell)
        self.sentence.setText(describe_lens(lens))

    def record(self) -> Entry:
        return from_results.of_detail(
            "lens", self.session.weights, self.result.prompt, self.result.answer, self.settings.noisy
        )
