"""Checkpoints' scores by cohort, each run's observed peak, and matched-age means. See docs/ledger.md."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from inspector.benchmarks.runs import ScoredModel
from inspector.benchmarks.store.summaries import RunSummary
from inspector.errors import InspectorError
from inspector.ledger.checkpoints import MAIN, Checkpoint, unused
from inspector.ledger.measures import AGGREGATES, Measure, ModelKey, dataset_versions, measure_named
from inspector.models.catalog import display_name

UNLISTED = "unlisted models"
EDITED = ", edited"

type Seeds = tuple[int, ...]
type Place = tuple[str, int]  # a recipe and an exposure


class Clash(Enum):
    """Why a recipe's checkpoints of one age are not averaged."""

    SAME_SEED = auto()
    SAME_WEIGHTS = auto()
    READ_DIFFERENTLY = auto()


@dataclass(frozen=True)
class LedgerEntry:
    """A checkpoint, perhaps with edits, under the labels that it is compared by."""

    checkpoint: Checkpoint
    weights: ModelKey
    cohort: str
    recipe: str
    run: str

    @property
    def seed(self) -> int | None:
        return self.checkpoint.seed

    @property
    def exposure(self) -> int | None:
        return self.checkpoint.exposure


class Point(NamedTuple):
    entrant: LedgerEntry
    value: float


@dataclass(frozen=True)
class Curve:
    """One run."""

    listed: list[LedgerEntry]
    points: list[Point]  # those with a score, by age
    peak: Point  # the best of them, and the earliest of equals


@dataclass(frozen=True)
class Mean:
    recipe: str
    exposure: int
    points: list[Point]  # one for each seed

    @property
    def value(self) -> float:
        return statistics.fmean(point.value for point in self.points)

    @property
    def spread(self) -> float | None:
        """The sample standard deviation."""
        return statistics.stdev(point.value for point in self.points) if len(self.points) > 1 else None


def _entry(checkpoint: Checkpoint, setup: str, edited: ScoredModel | None = None) -> LedgerEntry:
    weights = ModelKey(checkpoint.identity, edited.edit_digests if edited else (), setup)
    if edited is None:
        return LedgerEntry(checkpoint, weights, checkpoint.cohort, checkpoint.recipe, checkpoint.run)
    edits = " + " + "; ".join(edited.edits)
    return LedgerEntry(
        checkpoint, weights, checkpoint.cohort + EDITED, checkpoint.recipe + edits, checkpoint.run + edits
    )


def _current_setup(scored: Sequence[ScoredModel], name: str) -> str:
    """The tokenizer and config that these weights were last scored with; under this name, if they ever were."""
    recorded = [model for model in scored if model.setup]
    own = [model for model in recorded if model.name == name] or recorded
    return own[-1].setup if own else ""


def _unlisted(model: ScoredModel) -> Checkpoint:
    name = display_name(model.name)
    return Checkpoint(0, model.name, f"{name} [{model.identity[:6]}]", name, cohort=UNLISTED, identity=model.identity)


def _by_run_and_age(entrant: LedgerEntry) -> tuple[object, ...]:
    return entrant.recipe, entrant.run, entrant.exposure is None, entrant.exposure


class Standings:
    """One cohort by one measure."""

    def __init__(self, cohort: str, entrants: Sequence[LedgerEntry], measure: Measure) -> None:
        self.cohort = cohort
        self.measure = measure
        # A copy of a checkpoint, such as "final", is not another one. The copy that has an age is kept.
        once: dict[object, LedgerEntry] = {}
        for entrant in sorted(entrants, key=_by_run_and_age):
            which = entrant.weights if entrant.checkpoint.identity else entrant.checkpoint.id
            once.setdefault((entrant.run, which), entrant)
        self.entrants = list(once.values())
        self.values = {entrant: measure.value(entrant.weights) for entrant in self.entrants}
        self.points = [Point(entrant, value) for entrant, value in self.values.items() if value is not None]

    @cached_property
    def curves(self) -> list[Curve]:
        listed = defaultdict(list)
        points = defaultdict(list)
        for entrant in self.entrants:
            listed[entrant.run].append(entrant)
        for point in self.points:
            points[point.entrant.run].append(point)
        best = min if self.measure.is_text else max
        return [Curve(listed[run], own, best(own, key=lambda point: point.value)) for run, own in points.items()]

    def reading(self, point: Point) -> tuple[object, ...]:
        """How the model was fed. Seeds of one recipe that differ in this were not measured alike."""
        results = self.measure.results(point.entrant.weights).values()
        return tuple((summary.run.protocol["adds_start"], summary.run.protocol["context"]) for summary in results)

    @cached_property
    def _by_place(self) -> dict[Place, list[Point]]:
        found = defaultdict(list)
        for point in self.points:
            if point.entrant.seed is not None and point.entrant.exposure is not None:
                found[point.entrant.recipe, point.entrant.exposure].append(point)
        return found

    def _clash(self, points: Sequence[Point]) -> Clash | None:
        if len({point.entrant.seed for point in points}) < len(points):
            return Clash.SAME_SEED
        if len({point.entrant.weights for point in points}) < len(points):
            return Clash.SAME_WEIGHTS
        if len(set(map(self.reading, points))) > 1:
            return Clash.READ_DIFFERENTLY
        return None

    @cached_property
    def refused(self) -> dict[Place, Clash]:
        return {place: clash for place, points in self._by_place.items() if (clash := self._clash(points))}

    @cached_property
    def cells(self) -> dict[Place, dict[int, Point]]:
        """For each recipe and age, the one point of each seed."""
        return {
            place: {point.entrant.seed or 0: point for point in points}
            for place, points in self._by_place.items()
            if place not in self.refused
        }

    @cached_property
    def seed_sets(self) -> list[Seeds]:
        """The sets that means can be taken over. First comes the one that uses the most checkpoints."""
        present = [frozenset(cell) for cell in self.cells.values()]
        if not present:
            return []
        candidates = {*present, frozenset.intersection(*present)} - {frozenset()}
        used = {tuple(sorted(seeds)): len(seeds) * sum(seeds <= cell for cell in present) for seeds in candidates}
        return sorted(used, key=lambda seeds: (len(seeds) < 2, -used[seeds], -len(seeds), seeds))

    def seeds(self, wanted: Iterable[int] | None = None) -> Seeds:
        return tuple(sorted(set(wanted))) if wanted else next(iter(self.seed_sets), ())

    def means(self, seeds: Iterable[int] | None = None) -> list[Mean]:
        """Every mean is over the same seeds. A recipe that lacks one of them at an age has no mean there."""
        seeds = self.seeds(seeds)
        return [
            Mean(recipe, exposure, [cell[seed] for seed in seeds])
            for (recipe, exposure), cell in sorted(self.cells.items())
            if set(seeds) <= set(cell)
        ]


def _entries(summaries: Sequence[RunSummary], checkpoints: Sequence[Checkpoint]) -> Iterator[LedgerEntry]:
    """Each checkpoint and each other model that has results, and their edited versions."""
    scored: dict[str, list[ScoredModel]] = defaultdict(list)  # by identity, oldest first
    for summary in summaries:
        if not summary.about.kind.makes_edits:
            scored[summary.run.contestant.identity].append(summary.run.contestant)
    listed = {checkpoint.identity for checkpoint in checkpoints}
    unlisted = [_unlisted(models[-1]) for identity, models in scored.items() if identity not in listed]
    for checkpoint in *checkpoints, *unlisted:
        models = scored.get(checkpoint.identity, [])
        setup = _current_setup(models, checkpoint.name)
        variants = {model.edit_digests: model for model in models if model.setup in ("", setup)}
        if checkpoint.identity in listed or () in variants:
            yield _entry(checkpoint, setup)
        yield from (_entry(checkpoint, setup, model) for model in variants.values() if model.edits)


def _by_cohort(entrant: LedgerEntry) -> tuple[object, ...]:
    """The main cohort first, and the unlisted models last."""
    return not entrant.checkpoint.id, entrant.cohort != MAIN, entrant.cohort


class LedgerIndex:
    """The stored results, joined to the checkpoints by their weights."""

    def __init__(self, summaries: Sequence[RunSummary], checkpoints: Sequence[Checkpoint]) -> None:
        self.editions = dataset_versions(summaries)
        named = {checkpoint.cohort for checkpoint in checkpoints}
        entrants = []
        for entrant in _entries(summaries, checkpoints):
            # Edited and unlisted models stay apart even from a cohort that was given their cohort's name.
            is_apart = entrant.weights.edits or not entrant.checkpoint.id
            entrants.append(replace(entrant, cohort=unused(entrant.cohort, named)) if is_apart else entrant)
        self.cohorts: dict[str, list[LedgerEntry]] = defaultdict(list)
        for entrant in sorted(entrants, key=_by_cohort):
            self.cohorts[entrant.cohort].append(entrant)

    @property
    def measures(self) -> list[str]:
        return [*AGGREGATES, *self.editions]

    @property
    def default_measure(self) -> str:
        """The five-axis score, unless none of its axes has been scored."""
        if self.editions and self.editions.keys().isdisjoint(AGGREGATES["five-axis"]):
            return next(iter(self.editions))
        return "five-axis"

    def standings(self, measure: str | None = None, cohort: str | None = None, data: Collection[str] = ()) -> Standings:
        """`data` holds the ids of editions to use in place of the commonest."""
        cohort = next(iter(self.cohorts), MAIN) if cohort is None else cohort
        if self.cohorts and cohort not in self.cohorts:
            raise InspectorError(f"There is no cohort “{cohort}”. Choose from: {'; '.join(self.cohorts)}.")
        data = [data] if isinstance(data, str) else data
        if unknown := set(data) - {edition.id for stored in self.editions.values() for edition in stored}:
            raise InspectorError(
                f"No results are on the data “{min(unknown)}”. Give an id from a view's square brackets."
            )
        chosen = measure_named((measure or self.default_measure).lower(), self.editions, data)
        return Standings(cohort, self.cohorts.get(cohort, []), chosen)
