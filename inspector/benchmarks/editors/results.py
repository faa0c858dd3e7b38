"""An editing benchmark's outcomes and scores. Nothing here needs torch."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from inspector import stats
from inspector.benchmarks.caveats import Caveat, Concern
from inspector.benchmarks.results import Result, TaskResult
from inspector.benchmarks.runs import SKIPPED
from inspector.benchmarks.spec import UNEDITED
from inspector.editing.evaluation.answers import OWN, Answered
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE
from inspector.facts.questions import LOCALITY, PORTABILITY
from inspector.formatting import skipped_rows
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
        return self.mean(kind, lambda answered: answered.success, before)

    def magnitude(self, kind: str, before: bool = False) -> float:
        return self.mean(kind, lambda answered: answered.magnitude, before)

    def said(self, before: bool = False) -> float:
        return self.mean(OWN, lambda answered: answered.said, before)


type Column = Sequence[float | None] | Floats  # a value for each record; None or NaN where it has none


def _known(values: Column) -> Floats:
    array = np.array(values, dtype=float)
    return np.compress(~np.isnan(array), array)


def _estimates(estimate: Callable[[Floats], Estimate], columns: Mapping[str, Column]) -> dict[str, Estimate]:
    """Of those columns that have any value."""
    known = {name: _known(column) for name, column in columns.items()}
    return {name: estimate(values) for name, values in known.items() if len(values)}


def _with_problem(outcome: RecordOutcome) -> str:
    return f"“{outcome.prompt[:60]}”: {outcome.problem}"


@dataclass(frozen=True, eq=False)
class EditingResult(TaskResult):
    """An editor's outcomes on a task's records."""

    scores: tuple[RecordOutcome, ...]  # in file order; of a partial run, a random sample
    resumed: int = 0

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
        successes = {name: self._successes(kind, before) for name, kind in self.rates.items()}
        metrics = _estimates(stats.rate, successes)
        if self._rates_in_score.keys() <= metrics.keys():
            score = stats.harmonic_mean([successes[name] for name in self._rates_in_score])
            metrics = {"score": score} | metrics
        magnitudes = {
            f"{name}_magnitude": [outcome.magnitude(kind, before) for outcome in self.scores]
            for name, kind in self.rates.items()
        }
        metrics |= _estimates(lambda values: stats.mean(values, -1, 1), magnitudes)
        metrics |= _estimates(stats.rate, {"generated": [outcome.said(before) for outcome in self.scores]})
        return metrics

    @cached_property
    def unedited(self) -> dict[str, Estimate]:
        """The scores of the same records before their edits."""
        return self._scores(before=True)

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """The headline comes first. A score that the data gives nothing for is left out."""
        metrics = self._scores(before=False)
        averaged: dict[str, Column] = {
            "fluency": [outcome.fluency for outcome in self.scores],
            "consistency": [outcome.consistency for outcome in self.scores],
        }
        if self.method != UNEDITED:
            moved = self._successes(NEIGHBOUR, before=False) - self._successes(NEIGHBOUR, before=True)
            averaged[f"{self._neighbour_rate}_change"] = moved
        metrics |= _estimates(stats.mean, averaged)
        if len(changes := _known([outcome.perplexity_change for outcome in self.scores])):
            metrics["worst_perplexity_change"] = Estimate(float(changes.max()), math.nan, math.nan)
        if len(seconds := _known([outcome.seconds for outcome in self.scores])):
            metrics["seconds_per_edit"] = Estimate(float(seconds.mean()), math.nan, math.nan)
        return metrics

    def caveats(self) -> Iterator[Caveat]:
        for note in self.about.notes:
            yield Caveat(Concern.READING, detail=note)
        if self.about.starter:
            yield Caveat(Concern.STARTER_PACK)
        if seen := int(self.run.protocol.get("seen in training", 0)):
            yield Caveat(Concern.SEEN_IN_TRAINING, seen, detail=self.run.editor_title)
        if self.partial:
            yield Caveat(Concern.PARTIAL_RECORDS, len(self.scores), self.total)
        generated = sum(outcome.fluency is not None for outcome in self.scores)
        if 0 < generated < len(self.scores):
            yield Caveat(Concern.FEW_GENERATIONS, generated)
        if self.about.skipped:
            yield Caveat(Concern.READING, detail=str(self.run.protocol[SKIPPED]))
        if unusable := [_with_problem(outcome) for outcome in self.scores if not outcome.after]:
            yield Caveat(Concern.READING, detail=skipped_rows(unusable))
        if failed := [outcome for outcome in self.scores if outcome.problem and outcome.after]:
            yield Caveat(Concern.FAILED_EDITS, len(failed), detail=_with_problem(failed[0]))

    def item_records(self) -> list[dict[str, Any]]:
        return list(map(self._record, self.scores))

    def _record(self, outcome: RecordOutcome) -> dict[str, Any]:
        record = {name: value for name, value in vars(outcome).items() if name not in ("position", "awaits_texts")}
        record["before"] = tuple(answered._asdict() for answered in outcome.before)
        record["after"] = tuple(answered._asdict() for answered in outcome.after)
        for name, kind in self.rates.items():
            success = outcome.success(kind)
            record[name] = None if math.isnan(success) else success
        return record


AnyResult = Result | EditingResult  # not a `type` statement, so that `isinstance` takes it
