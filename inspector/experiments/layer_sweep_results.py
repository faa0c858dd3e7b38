"""How well ROME works at each layer and token, beside the causal trace. Nothing here needs torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.jobs import JobResult
from inspector.stats import Floats
from inspector.tracing.heatmaps import Heatmap, largest

TRACES = {"hidden": "Trace: hidden state", "mlp": "Trace: MLP"}
SCORES = {"efficacy": "Efficacy", "paraphrase": "Paraphrase", "neighborhood": "Neighbourhood"}
MEANINGS = {
    "hidden": "effect",
    "mlp": "effect",
    "efficacy": "P(new)",
    "paraphrase": "P(new)",
    "neighborhood": "that stay",
}
MIN_CELLS = 8  # for a correlation


@dataclass(frozen=True, eq=False)
class Sweep(JobResult):
    rows: tuple[str, ...]  # one fact's tokens, or the roles of many facts' tokens
    layers: tuple[int, ...]
    grids: dict[str, Floats]  # means over facts as [row, layer], by the keys above; NaN where there is no value yet
    facts: int
    facts_done: int
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was guessed in reading the facts

    @property
    def complete(self) -> bool:
        return self.facts_done == self.facts

    @cached_property
    def score(self) -> Floats:
        """The harmonic mean of the scores that there are probes for."""
        scored = [self.grids[name] for name in SCORES if not np.isnan(self.grids[name]).all()]
        grids = scored or [self.grids["efficacy"]]
        return np.asarray(len(grids) / sum(1 / np.maximum(grid, 1e-9) for grid in grids))

    def sheets(self, trace: str) -> list[Heatmap]:
        """One of the traces, and the three scores."""

        def heatmap(name: str, title: str, ramp: str, top: float) -> Heatmap:
            return Heatmap(name, title, self.grids[name], self.rows, ramp, top, MEANINGS[name], layers=self.layers)

        traced = heatmap(trace, TRACES[trace], ramp=trace, top=largest(self.grids[trace], floor=1e-3))
        return [traced, *(heatmap(name, title, ramp="score", top=1.0) for name, title in SCORES.items())]

    def correlation(self, trace: str) -> float | None:
        """Spearman's, over the cells, between a trace and the score. None with too few, or where one is constant."""
        from scipy import stats

        known = ~np.isnan(self.score + self.grids[trace])
        effects = self.grids[trace][known]
        scores = self.score[known]
        if known.sum() < MIN_CELLS or np.ptp(effects) == 0 or np.ptp(scores) == 0:
            return None
        return float(stats.spearmanr(effects, scores).statistic)

    def _peak(self, grid: Floats) -> str:
        row, column = np.unravel_index(np.nanargmax(grid), grid.shape)
        return f"“{self.rows[row].removesuffix(' *')}”, layer {self.layers[column]}"

    @cached_property
    def sentence(self) -> str:
        hidden, mlp = map(self.correlation, TRACES)
        if hidden is None or mlp is None:
            return ""
        return (
            f"Edits work best at {self._peak(self.score)}; "
            f"the MLP trace is brightest at {self._peak(self.grids['mlp'])}. "
            f"The rank correlation of edit success with the trace is {mlp:+.2f} for MLPs and {hidden:+.2f} for hidden "
            "states (+1 is full agreement, 0 is none)."
        )
