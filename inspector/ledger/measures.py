"""What checkpoints are compared by. A measure names one edition of each of its tasks, so nothing else is pooled."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from inspector.benchmarks import wording
from inspector.benchmarks.store.summaries import RunSummary
from inspector.benchmarks.tasks.registry import FIVE_AXES, SIX_AXES, TASKS
from inspector.errors import InspectorError
from inspector.stats import Estimate
from inspector.storage.hashing import digest
from inspector.text.language import LANGUAGES

AGGREGATES = {"five-axis": FIVE_AXES, "six-axis": SIX_AXES}


class Reason(Enum):
    NOT_SCORED = auto()
    SCORED_OTHERWISE = auto()
    UNFINISHED = auto()
    SAMPLED = auto()
    UNFILTERED = auto()
    OTHER_SUBTASKS = auto()
    FAST = auto()


_WORDS = {
    Reason.NOT_SCORED: "not scored",
    Reason.SCORED_OTHERWISE: "scored on other data or by another protocol",
    Reason.UNFINISHED: "only {count:,} of {total:,} items scored",
    Reason.SAMPLED: "only {count:,} of its items",
    Reason.UNFILTERED: "its data is not BabyLM's filtered set of {total:,} items",
    Reason.OTHER_SUBTASKS: "its data has {count} subtasks, not {total}",
    Reason.FAST: "only its fast evaluation",
}


@dataclass(frozen=True)
class Lack:
    """Why there is no score on a task."""

    reason: Reason
    count: int = 0
    total: int = 0

    def __str__(self) -> str:
        return _WORDS[self.reason].format(count=self.count, total=self.total)


class ModelKey(NamedTuple):
    identity: str
    edits: tuple[str, ...]  # their digests
    setup: str  # of the tokenizer and the config; empty if it was not recorded


def model_key(summary: RunSummary) -> ModelKey:
    model = summary.run.contestant
    return ModelKey(model.identity, model.edit_digests, model.setup)


def headline(summary: RunSummary) -> Estimate:
    """Perplexity does not compare across tokenizers."""
    return summary.metrics["bits_per_byte" if summary.about.is_text else "accuracy"]


@dataclass(eq=False)
class DatasetVersion:
    """One task's results on exactly the same items, prompts and protocol, wherever the files lay."""

    key: tuple[object, ...]
    first: RunSummary
    results: dict[ModelKey, RunSummary] = field(default_factory=dict)

    @cached_property
    def id(self) -> str:
        return digest(self.key)[:8]

    def result(self, weights: ModelKey) -> RunSummary | None:
        """One whose tokenizer and config were not recorded stands in until the same weights are scored again."""
        own = self.results.get(weights)
        unrecorded = self.results.get(weights._replace(setup=""))
        return unrecorded if own is None or (unrecorded and own.done < unrecorded.done) else own

    @property
    def task(self) -> str:
        return self.first.about.task

    @property
    def shortfall(self) -> Lack | None:
        """Why this is not the whole task, and so no axis and no bank score."""
        task = TASKS[self.task]
        if _is_cut(self.first):
            return Lack(Reason.SAMPLED, self.first.total)
        if 0 < task.filtered < self.first.total:
            return Lack(Reason.UNFILTERED, total=task.filtered)
        if task.subtasks and self.first.subtasks != task.subtasks:
            return Lack(Reason.OTHER_SUBTASKS, self.first.subtasks, task.subtasks)
        return Lack(Reason.FAST) if self.first.about.fast else None

    @property
    def title(self) -> str:
        run = self.first.run
        title = f"{run.title}, {run.about.edition}, {self.first.total:,} items"
        if run.contestant.precision != "fp32":
            title += f", {run.contestant.precision}"
        return f"{title} [{self.id}]"


def _is_cut(summary: RunSummary) -> bool:
    run = summary.run
    return bool(run.selection.limit or run.selection.sample) and not run.data_digest.startswith(run.about.content)


def dataset_versions(summaries: Iterable[RunSummary]) -> dict[str, list[DatasetVersion]]:
    """By task. First comes the whole edition that the most models have finished."""
    found: dict[tuple[object, ...], DatasetVersion] = {}
    for summary in summaries:
        run = summary.run
        about = summary.about
        if about.kind.makes_edits:
            continue
        # Each tokenizer cuts documents into other windows.
        data = about.content if about.kind.has_windows and not _is_cut(summary) else run.data_digest
        key = about.task, data, run.protocol["version"], run.protocol.get("stride"), run.contestant.precision
        results = found.setdefault(key, DatasetVersion(key, summary)).results
        if (earlier := results.get(model_key(summary))) is None or summary.done >= earlier.done:
            results[model_key(summary)] = summary

    def rank(edition: DatasetVersion) -> tuple[object, ...]:
        finished = sum(not summary.partial for summary in edition.results.values())
        return (
            edition.shortfall is not None,
            edition.first.about.unreviewed,
            -finished,
            -edition.first.total,
            edition.first.about.language != "en",
            edition.id,
        )

    by_task = defaultdict(list)
    for edition in sorted(found.values(), key=rank):
        by_task[edition.task].append(edition)
    return {task: by_task[task] for task in TASKS if task in by_task}


@dataclass(frozen=True)
class Measure:
    name: str
    choices: dict[str, list[DatasetVersion]]  # for each of its tasks, the editions that are stored
    wanted: Collection[str] = ()  # the ids of editions to use in place of the first

    @property
    def is_aggregate(self) -> bool:
        return self.name in AGGREGATES

    @property
    def title(self) -> str:
        return title_of(self.name)

    @property
    def is_text(self) -> bool:
        """Then lower is better."""
        return not self.is_aggregate and TASKS[self.name].kind.is_text

    @cached_property
    def axes(self) -> dict[str, DatasetVersion | None]:
        """The edition that is used of each task."""
        axes = {}
        for task, editions in self.choices.items():
            preferred = [edition for edition in editions if edition.id in self.wanted] or editions
            axes[task] = preferred[0] if preferred else None
        return axes

    def results(self, weights: ModelKey) -> dict[str, RunSummary]:
        return {task: found for task, axis in self.axes.items() if axis and (found := axis.result(weights))}

    def lack(self, task: str, weights: ModelKey) -> Lack | None:
        """Why these weights have no score on one axis; None if they have."""
        axis = self.axes[task]
        if axis is None or (summary := axis.result(weights)) is None:
            elsewhere = any(edition.result(weights) for edition in self.choices[task])
            return Lack(Reason.SCORED_OTHERWISE if elsewhere else Reason.NOT_SCORED)
        if summary.partial:
            return Lack(Reason.UNFINISHED, summary.done, summary.total)
        return axis.shortfall if self.is_aggregate or task == "bank" else None

    def lacks(self, weights: ModelKey) -> dict[str, Lack]:
        return {task: lack for task in self.axes if (lack := self.lack(task, weights))}

    def value(self, weights: ModelKey) -> float | None:
        """The plain mean of the axes, all from these same weights."""
        if any(self.lack(task, weights) for task in self.axes):
            return None
        return sum(headline(summary).value for summary in self.results(weights).values()) / len(self.axes)

    def number(self, value: float) -> str:
        return wording.number("bits_per_byte", value) if self.is_text else f"{100 * value:.1f}"


def title_of(name: str) -> str:
    if name in AGGREGATES:
        return f"{name.capitalize()} score"
    task = TASKS[name]
    edition = task.translation or (LANGUAGES["de"] if task.language == "de" else "")
    return f"{task.family} ({edition})" if edition else task.family


def measure_named(name: str, stored: dict[str, list[DatasetVersion]], wanted: Collection[str] = ()) -> Measure:
    if name not in AGGREGATES and (name not in TASKS or TASKS[name].kind.makes_edits):
        raise InspectorError(f"There is no measure “{name}”. Choose from: {', '.join([*AGGREGATES, *stored])}.")
    return Measure(name, {task: stored.get(task, []) for task in AGGREGATES.get(name, (name,))}, wanted)
