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
MIN_FACTS_FOR_SITES = 3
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


class _Peak(NamedTuple):
    layer: int
    effect: float

    def __str__(self) -> str:
        return f"{percent(self.effect)} at layer {self.layer}"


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
        return {kind: _means(self.effects[:, index]) for index, kind in enumerate(KINDS)}

    @cached_property
    def paths(self) -> dict[str, Means]:
        return {path: _means(self.severed[:, index]) for index, path in enumerate(PATHS)}

    @property
    def sheets(self) -> list[Heatmap]:
        floor = max(0.1 * self.total_effect.value, 1e-4)
        heatmaps = []
        for kind, means in self.grids.items():
            top = largest(means.value, floor=floor)
            detail = window_note(kind, self.window)
            heatmaps.append(Heatmap(kind, TITLES[kind], means.value, ROLES, kind, top, "mean effect", detail))
        return heatmaps

    def _peak(self, kind: str, role: int) -> _Peak:
        row = self.grids[kind].value[role]
        return _Peak(int(row.argmax()), float(row.max()))

    def _carrier(self, role: int) -> str:
        """A sublayer carries a site if its peak beats the other's on the same facts, beyond the interval."""
        mlp, attention = (
            self.effects[:, KINDS.index(kind), role, self._peak(kind, role).layer] for kind in ("mlp", "attention")
        )
        lead = stats.mean(mlp - attention)
        if not lead.excludes_zero:
            return "neither sublayer clearly"
        return "MLPs" if lead.value > 0 else "attention"

    def _site(self, name: str, role: int, place: str) -> str:
        hidden, mlp, attention = (self._peak(kind, role) for kind in KINDS)
        if role == LAST:  # its last state is the output itself, so there only a sublayer can show a site
            kind = "mlp" if mlp.effect > attention.effect else "attention"
            where = place
        else:
            kind = "hidden"
            where = f"{place}, peaking at layer {hidden.layer} with {percent(hidden.effect)}"
        peak = self._peak(kind, role)
        is_above_zero = self.grids[kind].low[role, peak.layer] > 0
        if peak.effect < MIN_SITE * abs(self.total_effect.value) or not is_above_zero:
            return f"No {name} site shows at {place}."
        peaks = f"MLP {mlp}, attention {attention}"
        return f"The {name} site shows at {where}, and is carried by {self._carrier(role)} ({peaks})."

    @cached_property
    def sentence(self) -> str:
        if self.facts < MIN_FACTS_FOR_SITES:
            return ""
        early = self._site("early", LAST_SUBJECT, "the last subject token")
        return f"{early} {self._site('late', LAST, 'the last token')}"

    @property
    def headline(self) -> str:
        ate = self.total_effect
        interval = "" if np.isnan(ate.low) else f" ({ate.low:.1%} to {ate.high:.1%})"
        count = f"{self.facts:,} of {self.planned:,}" if self.facts < self.planned else f"{self.facts:,}"
        noun = "facts" if self.planned > 1 else "fact"
        return f"Average total effect {ate.value:.1%}{interval} over {count} known {noun}"

    @property
    def notes(self) -> str:
        notes = STARTER_NOTE if self.starter else "", skipped_rows(self.skipped), *self.guesses
        return " ".join(filter(None, notes))
