"""Grids of numbers as they are drawn, in the window and in the terminal alike. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inspector.formatting import percent, visible
from inspector.tracing.colours import colours
from inspector.tracing.results import KINDS, PATH_TITLES, PATHS, TITLES, Floats, Severed, Trace
from inspector.tracing.roles import TraceDifference, token_labels


@dataclass(frozen=True, eq=False)
class Heatmap:
    key: str
    title: str
    values: Floats  # [row, layer]; NaN where there is none
    rows: Sequence[str]
    ramp: str
    top: float  # the value that gets the darkest colour
    unit: str = "indirect effect"
    detail: str = ""  # stands beside the title
    layers: Sequence[int] = ()  # by default, all from 0
    is_share: bool = True  # whether it is written in percent

    @property
    def columns(self) -> Sequence[int]:
        return self.layers or range(self.values.shape[1])

    @property
    def lowest(self) -> float:
        return -self.top if self.ramp == "signed" else 0

    def number(self, value: float) -> str:
        return (percent(value) if self.is_share else f"{value:.3g}").replace("-", "−")

    def colours(self, values: Floats, on_dark: bool = False) -> NDArray[np.uint8]:
        return colours(self.ramp, values / self.top, on_dark)

    def records(self) -> list[dict[str, object]]:
        return [
            {"grid": self.title, "row": row, "label": label, "layer": layer, "quantity": self.unit, "value": value}
            for row, (label, values) in enumerate(zip(self.rows, self.values.tolist(), strict=True))
            for layer, value in zip(self.columns, values, strict=True)
        ]


def largest(*grids: Floats, floor: float = 1e-4, signed: bool = False) -> float:
    return max(floor, *(float(np.nan_to_num(np.abs(grid) if signed else grid).max()) for grid in grids))


def window_note(kind: str, window: int) -> str:
    return "" if kind == "hidden" else f"window {window}"


def trace_heatmaps(trace: Trace, in_logits: bool = False) -> list[Heatmap]:
    """A swap's effects go both ways, and get the signed scale. The floor keeps a grid with nothing in it pale."""
    logits = trace.logits if in_logits else None
    signed = trace.swap is not None
    full_effect = abs(logits.clean - logits.corrupted) if logits else trace.p_clean
    floor = max(0.25 * full_effect, 1e-4)
    heatmaps = []
    for kind in KINDS:
        values = logits.effects[kind] if logits else trace.grids[kind].effect
        heatmap = Heatmap(
            kind,
            TITLES[kind],
            values,
            token_labels(trace.prompt),
            ramp="signed" if signed else kind,
            top=largest(values, floor=floor, signed=signed),
            unit="logit difference" if logits else "indirect effect",
            detail=window_note(kind, trace.window),
            is_share=not logits,
        )
        heatmaps.append(heatmap)
    return heatmaps


def severed_heatmap(severed: Severed) -> Heatmap:
    values = np.array([severed.paths[path].effect for path in PATHS])
    title = f"Restoring “{visible(severed.prompt.tokens[severed.token])}”"
    return Heatmap("severed", title, values, [PATH_TITLES[path] for path in PATHS], "hidden", largest(values))


def difference_heatmaps(difference: TraceDifference, kind: str, names: tuple[str, str]) -> list[Heatmap]:
    """Both sides on one scale, and their difference."""
    sides = difference.before, difference.after
    signed = any(trace.swap for trace in sides)
    ramp = "signed" if signed else kind
    top = largest(*(trace.grids[kind].effect for trace in sides), signed=signed)
    heatmaps = [
        Heatmap(key, name, trace.grids[kind].effect, token_labels(trace.prompt), ramp, top)
        for key, name, trace in zip(("before", "after"), names, sides, strict=True)
    ]
    change = difference.effects[kind]
    top = largest(change, signed=True)
    return [*heatmaps, Heatmap("difference", "Difference", change, difference.rows, "signed", top, unit="change")]
