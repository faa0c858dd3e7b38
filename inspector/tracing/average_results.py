"""A causal trace averaged over many facts. Nothing here needs torch."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from inspector import stats
from inspector.formatting import percent, skipped_rows
from inspector.jobs import JobResult
from inspector.stats import Estimate, Floats
from inspector.tracing.heatmaps import Heatmap, largest, window_note
from inspector.tracing.results import KINDS, PATHS, TITLES
from inspector.tracing.roles import LAST, LAST_SUBJECT, ROLES

MAX_FACTS = 10_000
MIN_SITE = 0.1  # the share of the total effect that a site must bring back
STARTER_NOTE = "These facts are model-written."


class Unknown(NamedTuple):
    """A fact whose answer is not what the model says next."""

    prompt: str
    answer: str
    said: str


class Means(NamedTuple):
    """Means over facts, with 95% intervals. NaN where too few facts have a value."""

    value: Floats
    low: Floats
    high: Floats


def _means(by_fact: Floats) -> Means:
    return Means(*stats.means(by_fact))


@dataclass(frozen=True, eq=False)
class Average(JobResult):
    total_effects: Floats  # [fact]
    effects: Floats  # [fact, kind, role, layer]
    severed: Floats  # [fact, path, layer]: indirect effects at the subject's last token
    planned: int  # the known facts that are to be traced
    unknown: tuple[Unknown, ...]
    window: int
    skipped: tuple[str, ...] = ()
    resumed: int = 0
    starter: bool = False
    guesses: tuple[str, ...] = ()  # made in reading the facts

    @property
    def facts(self) -> int:
        return len(self.total_effects)

    @cached_property
    def total_effect(self) -> Estimate:
        """The ATE."""
        return stats.mean(self.total_effects)

    @cached_property
    def grids(self) -> dict[str, Means]:
        """The AIE, by kind, as [role, layer]."""
        return {kind: _means(self.effects[:, at]) for at, kind in enumerate(KINDS)}

    @cached_property
    def paths(self) -> dict[str, Means]:
        return {path: _means(self.severed[:, at]) for at, path in enumerate(PATHS)}

    @property
    def sheets(self) -> list[Heatmap]:
        floor = max(0.1 * self.total_effect.value, 1e-4)
        return [
            Heatmap(
                kind,
                TITLES[kind],
                value,
                ROLES,
                kind,
                largest(value, floor=floor),
                "mean effect",
                window_note(kind, self.window),
            )
            for kind, (value, _, _) in self.grids.items()
        ]

    def _peak(self, kind: str, role: int) -> tuple[int, float]:
        row = self.grids[kind].value[role]
        return int(row.argmax()), float(row.max())

    def _site(self, name: str, role: int, place: str) -> str:
        """A sublayer carries a site if its peak beats the other's on the same facts, beyond the interval."""
        (layer, effect), mlp, attention = (self._peak(kind, role) for kind in KINDS)
        # The last token's last state is the output itself, so there only a sublayer can show a site.
        kind = "hidden" if role != LAST else "mlp" if mlp[1] > attention[1] else "attention"
        at, peak = self._peak(kind, role)
        if peak < MIN_SITE * abs(self.total_effect.value) or not self.grids[kind].low[role, at] > 0:
            return f"No {name} site shows at {place}."
        lead = stats.mean(self.effects[:, 1, role, mlp[0]] - self.effects[:, 2, role, attention[0]])
        carrier = "neither sublayer clearly" if not lead.excludes_zero else "MLPs" if lead.value > 0 else "attention"
        peaks = f"MLP {percent(mlp[1])} at layer {mlp[0]}, attention {percent(attention[1])} at layer {attention[0]}"
        where = f", peaking at layer {layer} with {percent(effect)}" * (role != LAST)
        return f"The {name} site shows at {place}{where}, and is carried by {carrier} ({peaks})."

    @cached_property
    def sentence(self) -> str:
        if self.facts < 3:
            return ""
        early = self._site("early", LAST_SUBJECT, "the last subject token")
        return f"{early} {self._site('late', LAST, 'the last token')}"

    @property
    def headline(self) -> str:
        ate, count = self.total_effect, f"{self.facts:,}" + f" of {self.planned:,}" * (self.facts < self.planned)
        spread = "" if np.isnan(ate.low) else f" ({ate.low:.1%} to {ate.high:.1%})"
        return f"Average total effect {ate.value:.1%}{spread} over {count} known fact{'s' * (self.planned > 1)}"

    @property
    def notes(self) -> str:
        notes = STARTER_NOTE if self.starter else "", skipped_rows(self.skipped), *self.guesses
        return " ".join(filter(None, notes))
