"""The logit lens as a grid of words."""

from inspector.engine.requests.tracing import LensRequest
from inspector.formatting import percent, visible
from inspector.gui.core.session import Session
from inspector.gui.trace_tab.page import AutoRunPage
from inspector.gui.trace_tab.settings import TraceSettingsPanel, kind_box
from inspector.gui.widgets.basic import choice_box, hint
from inspector.gui.widgets.shaded_table import Shaded, ShadedTable
from inspector.tracing.results import Lens
from inspector.tracing.roles import token_labels
from inspector.tracing.summary import describe_lens, words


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

    def request(self) -> LensRequest:
        return self.ask(LensRequest, settings=self._settings.noisy)

    def show_result(self, lens: Lens) -> None:
        kind = self.kind.currentData()
        shows_answer = self.shown.currentData() == "answer"
        readout = lens.sayings[kind]

        def cell(token: int, layer: int) -> Shaded:
            likeliest = readout.at(token, layer)
            tip = words(likeliest, "\n")
            if shows_answer:
                probability = float(readout.answer[token, layer])
                return Shaded(percent(probability), kind, probability, tip)
            word, probability = likeliest[0]
            return Shaded(visible(word), kind, probability, tip)

        layers = [f"layer {layer}" for layer in range(readout.answer.shape[1])]
        self.table.show_cells(token_labels(lens.prompt), layers, cell)
        self.sentence.setText(describe_lens(lens))
