"""Inside one cell: what its state, MLP and attention say, and each head's effect and gaze."""

import math

from PySide6.QtWidgets import QFrame

from inspector.engine.requests.tracing import HeadsRequest
from inspector.formatting import percent
from inspector.gui.core.session import Session
from inspector.gui.trace_tab.page import PageWithLens
from inspector.gui.trace_tab.settings import TraceSettingsPanel
from inspector.gui.trace_tab.severed import TokenBox
from inspector.gui.widgets.basic import STRETCH, Part, column, fill, hint, label, narrow, number_box, row, scrolling
from inspector.gui.widgets.shaded_table import Shaded, ShadedTable
from inspector.text.prompts import Prompt
from inspector.tracing.heatmaps import largest
from inspector.tracing.results import KINDS, TITLES, Heads
from inspector.tracing.roles import token_labels
from inspector.tracing.summary import describe_heads, words


class InsidePage(PageWithLens):
    invitation = "What one cell says, and what each of its attention heads does, will appear here."

    def __init__(self, session: Session, settings: TraceSettingsPanel) -> None:
        super().__init__(session, settings)
        self.token = TokenBox()
        self.layer = number_box(0, 0, 0)
        self.layer.setAccessibleName("Layer")
        session.form.link("trace.inside_layer", self.layer.value, self._show_layer, self.layer.valueChanged)
        self.sayings = {kind: label(wrap=True) for kind in KINDS}
        card = QFrame()
        card.setProperty("role", "card")
        parts: list[Part] = []
        for kind in KINDS:
            parts += [label(f"{TITLES[kind]} says", "heading"), self.sayings[kind], 4]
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

    def request(self) -> HeadsRequest:
        prompt = self.analysis.prompt
        token = self.token.token_in(prompt, default=len(prompt.ids) - 1)
        return self.ask(HeadsRequest, token=token, layer=self.layer.value())

    def show_result(self, heads: Heads) -> None:
        effects = heads.effects.effect
        top = largest(effects, signed=True)
        tokens = token_labels(heads.prompt)[: heads.token + 1]

        def effect_cell(head: int) -> Shaded:
            text = f"{effects[head]:+.2%}".replace("-", "−")
            error = heads.effects.standard_error[head]
            tip = text if math.isnan(error) else f"{text} ± {error:.2%}"
            return Shaded(text, "signed", float(effects[head]), tip, top)

        def attention_cell(head: int, token: int) -> Shaded:
            weight = float(heads.looks[head, token])
            text = f"{weight:.0%}" if weight >= 0.005 else ""
            return Shaded(text, "score", weight, f"{tokens[token]}: {percent(weight)}")

        def cell(head: int, column: int) -> Shaded:
            return effect_cell(head) if column == 0 else attention_cell(head, column - 1)

        self.table.show_cells([f"head {head}" for head in range(len(effects))], ["Effect", *tokens], cell)
        self.sentence.setText(describe_heads(heads))
        self.show_lens()

    def show_lens(self) -> None:
        heads: Heads = self.result
        for kind, text in self.sayings.items():
            text.setText(words(self.lens.sayings[kind].at(heads.token, heads.layer)) if self.lens else "…")

    def _take_partial(self, result: object) -> None:
        """The sentence names the strongest head, so it waits for all of them."""

    def _show_layer(self, layer: int | None) -> None:
        if layer is not None:
            self.layer.setValue(layer)

    def _suit_model(self) -> None:
        if info := self._session.state.info:
            layer = 3 * info.layers // 4  # where attention usually brings the answer
            if self._session.has_saved_model and self._session.form.state.trace.inside_layer is not None:
                layer = self._session.form.state.trace.inside_layer
            self.layer.setMaximum(info.layers - 1)
            self.layer.setValue(min(layer, info.layers - 1))
