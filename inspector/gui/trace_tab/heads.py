"""Inside one cell: what its state, MLP and attention say, and each head's effect and gaze."""

import math

from PySide6.QtWidgets import QFrame

from inspector.formatting import percent
from inspector.gui.core.session import Session
from inspector.gui.core.state import PromptAnalysis
from inspector.gui.trace_tab.page import AutoRunPage, Call
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.trace_tab.severed import TokenBox
from inspector.gui.widgets.basic import STRETCH, column, fill, hint, label, narrow, number_box, row, scrolling
from inspector.gui.widgets.shaded_table import Shaded, ShadedTable
from inspector.text.prompts import Prompt
from inspector.tracing.heatmaps import largest
from inspector.tracing.results import KINDS, TITLES, Heads, Lens
from inspector.tracing.roles import token_labels
from inspector.tracing.summary import describe_heads, words
from inspector.workspace import from_results
from inspector.workspace.entries import Entry


class InsidePage(AutoRunPage):
    invitation = "What one cell says, and what each of its attention heads does, will appear here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.token, self.layer = TokenBox(), number_box(0, 0, 0)
        self.layer.setAccessibleName("Layer")
        session.form.link("trace.inside_layer", self.layer.value, self._show_layer, self.layer.valueChanged)
        self.sayings = {kind: label(wrap=True) for kind in KINDS}
        card = QFrame()
        card.setProperty("role", "card")
        parts = (each for kind in KINDS for each in (label(f"{TITLES[kind]} says", "heading"), self.sayings[kind], 4))
        fill(card, column(*parts, STRETCH), margin=12)
        beside = narrow(scrolling(card), 230)
        self.table = ShadedTable("Attention heads")
        about = hint("Each head's effect when it alone is restored, and where it looks in the clean run.")
        top = label("Token", "muted"), self.token, label("Layer", "muted"), self.layer, 4, about
        self.arrange(top, row(self.table, 6, beside))
        self.token.activated.connect(self.restart)
        self.layer.valueChanged.connect(self.restart)
        session.model_opened.connect(self._suit_model)

    def open_cell(self, prompt: Prompt, token: int, layer: int) -> None:
        self.token.choose(prompt, token)
        self.layer.setValue(layer)
        self.restart()

    def call(self, reading: PromptAnalysis) -> Call:
        token = self.token.token_in(reading.prompt, len(reading.prompt.ids) - 1)
        request = reading.prompt, self.session.answer, self.settings.settings, token, self.layer.value()
        return lambda backend: backend.inside(*request)

    def show_result(self, result: tuple[Lens, Heads]) -> None:
        lens, heads = result
        for kind, text in self.sayings.items():
            text.setText(words(lens.sayings[kind].at(heads.token, heads.layer)))
        effect, error = heads.effects.effect, heads.effects.standard_error
        top, tokens = largest(effect, signed=True), token_labels(heads.prompt)[: heads.token + 1]

        def cell(head: int, at: int) -> Shaded:
            if at:
                share = float(heads.looks[head, at - 1])
                return Shaded(f"{share:.0%}" * (share >= 0.005), "score", share, f"{tokens[at - 1]}: {percent(share)}")
            text = f"{effect[head]:+.2%}".replace("-", "−")
            spread = "" if math.isnan(error[head]) else f" ± {error[head]:.2%}"
            return Shaded(text, "signed", float(effect[head]), text + spread, top)

        self.table.show_cells([f"head {at}" for at in range(len(effect))], ["Effect", *tokens], cell)
        self.sentence.setText(describe_heads(heads))

    def record(self) -> Entry:
        heads = self.result[1]
        request = heads.prompt, heads.answer, self.settings.settings
        return from_results.of_detail("heads", self.session.weights, *request, token=heads.token, layer=heads.layer)

    def _show_layer(self, layer: int | None) -> None:
        if layer is not None:
            self.layer.setValue(layer)

    def _suit_model(self) -> None:
        if info := self.session.state.info:
            layer = 3 * info.layers // 4  # where attention usually brings the answer
            if self.session.has_saved_model and self.session.form.state.trace.inside_layer is not None:
                layer = self.session.form.state.trace.inside_layer
            self.layer.setMaximum(info.layers - 1)
            self.layer.setValue(min(layer, info.layers - 1))
