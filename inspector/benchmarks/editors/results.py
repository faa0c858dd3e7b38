"""An editing benchmark's outcomes and scores. Nothing here needs torch."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from inspector import stats
from inspector.benchmarks.items import DatasetInfo
from inspector.benchmarks.results import STARTER_NOTE, Result, Run
from inspector.benchmarks.spec import UNEDITED
from inspector.editing.evaluation.answers import OWN, Answered
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE
from inspector.facts.questions import LOCALITY, PORTABILITY
from inspector.formatting import skipped_rows
from inspector.jobs import JobResult
from inspector.stats import Estimate, Floats


@dataclass(frozen=True)
class RecordOutcome:
    position: int  # of the record in its data set
    key: str
    prompt: str
    subject: str
    target: str
    true: str
    before: tuple[Answered, ...] = ()  # empty if the record cannot be put to this model
    after: tuple[Answered, ...] = ()
    seconds: float | None = None  # for the edit alone
    perplexity_change: float | None = None
    awaits_texts: bool = False  # they are generated for several records at once
    texts: tuple[str, ...] = ()
    fluency: float | None = None
    consistency: float | None = None
    problem: str = ""  # why there was no edit

    def mean(self, kind: str, value: Callable[[Answered], float], before: bool = False) -> float:
        """NaN if the record has no prompt of this kind. A kind's groups weigh the same, as in KnowEdit."""
        groups = defaultdict(list)
        for answered in self.before if before else self.after:
            if answered.kind.partition("/")[0] == kind:
                groups[answered.kind].append(value(answered))
        return fmean(map(fmean, groups.values())) if groups else math.nan

    def success(self, kind: str, before: bool = False) -> float:
        return self.mean(kind, lambda each: each.success, before)


def _known(values: Sequence[float | None] | Floats) -> Floats:
    array = np.array(values, dtype=float)
    return np.compress(~np.isnan(array), array)


@dataclass(frozen=True, eq=False)
class EditingResult(JobResult):
    run: Run
    scores: tuple[RecordOutcome, ...]  # in file order; of a partial run, a random sample
    resumed: int = 0

    @property
    def about(self) -> DatasetInfo:
        return self.run.about

    @property
    def method(self) -> str:
        return str(self.run.protocol["method"])

    @property
    def total(self) -> int:
        return int(self.run.protocol["records"])

    @property
    def partial(self) -> bool:
        return len(self.scores) < self.total or any(outcome.awaits_texts for outcome in self.scores)

    @property
    def _neighbour_rate(self) -> str:
        return "specificity" if self.about.task == "zsre" else "neighborhood"

    @property
    def _rates_in_score(self) -> dict[str, str]:
        return {"efficacy": OWN, "paraphrase": PARAPHRASE, self._neighbour_rate: NEIGHBOUR}

    @cached_property
    def rates(self) -> dict[str, str]:
        """Each with its kind of prompt: the three that make the score, and KnowEdit's two where they were asked."""
        asked = {answered.kind.partition("/")[0] for outcome in self.scores for answered in outcome.after}
        return self._rates_in_score | {kind: kind for kind in (LOCALITY, PORTABILITY) if kind in asked}

    def _successes(self, kind: str, before: bool) -> Floats:
        return np.array([outcome.success(kind, before) for outcome in self.scores])

    def _scores(self, before: bool) -> dict[str, Estimate]:
        columns = {name: self._successes(kind, before) for name, kind in self.rates.items()}
        metrics = {name: stats.rate(known) for name, values in columns.items() if len(known := _known(values))}
        if self._rates_in_score.keys() <= metrics.keys():
            metrics = {"score": stats.harmonic_mean([columns[name] for name in self._rates_in_score])} | metrics
        for name, kind in self.rates.items():
            if len(values := _known([each.mean(kind, lambda one: one.magnitude, before) for each in self.scores])):
                metrics[f"{name}_magnitude"] = stats.mean(values, -1, 1)
        if len(said := _known([each.mean(OWN, lambda one: one.said, before) for each in self.scores])):
            metrics["generated"] = stats.rate(said)
        return metrics

    @cached_property
    def unedited(self) -> dict[str, Estimate]:
        """The scores of the same records before their edits."""
        return self._scores(before=True)

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """The headline comes first. A score that the data gives nothing for is left out."""
        metrics = self._scores(before=False)
        columns = {name: [getattr(each, name) for each in self.scores] for name in ("fluency", "consistency")}
        if self.method != UNEDITED:
            moved = self._successes(NEIGHBOUR, False) - self._successes(NEIGHBOUR, True)
            columns[f"{self._neighbour_rate}_change"] = moved.tolist()
        metrics |= {name: stats.mean(known) for name, values in columns.items() if len(known := _known(values))}
        if len(changes := _known([each.perplexity_change for each in self.scores])):
            metrics["worst_perplexity_change"] = Estimate(float(changes.max()), math.nan, math.nan)
        if len(seconds := _known([each.seconds for each in self.scores])):
            metrics["seconds_per_edit"] = Estimate(float(seconds.mean()), math.nan, math.nan)
        return metrics

    @property
    def notes(self) -> list[str]:
        failed = [f"“{each.prompt[:60]}”: {each.problem}" for each in self.scores if each.problem and each.after]
        unusable = [f"“{each.prompt[:60]}”: {each.problem}" for each in self.scores if not each.after]
        seen = self.run.protocol.get("seen in training", 0)
        generated = sum(each.fluency is not None for each in self.scores)
        notes = {
            STARTER_NOTE: self.about.starter,
            f"{self.run.editor_title} trained on the subjects of {seen:,} of these records, which flatters it.": seen,
            f"Partial: a random {len(self.scores):,} of {self.total:,} records.": self.partial,
            f"Text was generated for a random {generated:,} of the records.": 0 < generated < len(self.scores),
            str(self.run.protocol["skipped"]): self.about.skipped,
            skipped_rows(unusable): unusable,
            f"Edits that failed, and count as unedited: {len(failed):,}. {''.join(failed[:1])}": failed,
        }
        return [*self.about.notes, *(note for note, applies in notes.items() if applies)]


AnyResult = Result | EditingResult
