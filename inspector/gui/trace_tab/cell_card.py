"""The figures of one cell."""

import math
from collections.abc import Callable

from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from inspector.formatting import percent, visible
from inspector.gui.widgets.basic import STRETCH, button, column, controls, fill, label, narrow, scrolling
from inspector.gui.widgets.heatmaps import Cell
from inspector.tracing.results import TITLES, Lens, Trace, window_layers
from inspector.tracing.summary import words


class CellCard(QFrame):
    def __init__(self, on_edit: Callable[[], None]) -> None:
        super().__init__()
        self.setProperty("role", "card")
        narrow(self, 258)
        self.place = label(role="heading", wrap=True)
        self.effect = label(role="figure")
        self.detail = label(role="muted", wrap=True)
        self.edit = button("Edit this fact", on_edit, "primary")
        self.says = label(role="muted", wrap=True)
        self.inside = QPushButton("Look inside")
        self.inside.setToolTip("The logit lens and the attention heads at this cell. Or double-click a cell.")
        texts = scrolling(fill(QWidget(), column(self.place, self.effect, self.detail, self.says, STRETCH)))
        fill(self, column(texts, controls(self.inside, self.edit), stretch=texts), margin=12)

    def show_cell(self, trace: Trace, cell: Cell, lens: Lens | None, in_logits: bool) -> None:
        grid = trace.grids[cell.kind]
        where = cell.token, cell.layer
        layers = window_layers(cell.layer, 1 if cell.kind == "hidden" else trace.window, grid.effect.shape[1])
        span = f"layer {layers[0]}" if len(layers) == 1 else f"layers {layers[0]}–{layers[-1]}"
        self.place.setText(f"{TITLES[cell.kind]}, {span}\nat “{visible(trace.prompt.tokens[cell.token])}”")
        effect = grid.effect[where]
        error = grid.standard_error[where]
        self.says.setText(f"It says: {words(lens.sayings[cell.kind].at(*where)[:3])}" if lens else "")
        if math.isnan(effect):
            self.effect.setText("…")
            self.detail.setText(
                "The other subject has no token here." if trace.complete else "This cell has no sample yet."
            )
            return
        if in_logits and trace.logits:
            change = trace.logits.effects[cell.kind][where]
            start = trace.logits.corrupted
            self.effect.setText(f"{change:+.2f}")
            self.detail.setText(
                f"Restoring this takes the logit difference from {start:+.2f} to {start + change:+.2f}."
            )
            return
        digits = 1 if abs(effect) >= 0.01 else 2
        self.effect.setText(f"{effect:+.{digits}%}" + ("" if math.isnan(error) else f" ± {error:.{digits}%}"))
        self.detail.setText(
            f"Indirect effect{'' if math.isnan(error) else ' ± standard error'}. "
            f"Restoring this takes “{visible(trace.answer.text)}” from {percent(trace.p_corrupted)} "
            f"to {percent(grid.probability[where])}."
        )
