"""What every task's result offers, and the results of the tasks that score items. Nothing here needs torch."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from inspector import stats
from inspector.benchmarks.caveats import Caveat, Concern
from inspector.benchmarks.columns import Columns
from inspector.benchmarks.items import Dataset, DatasetInfo, Item
from inspector.benchmarks.runs import Run
from inspector.benchmarks.tasks.registry import TASKS
from inspector.jobs import JobResult
from inspector.stats import Estimate


@dataclass(frozen=True, eq=False)
class TaskResult(JobResult, ABC):
    """The interface of `ChoiceResult`, `TextResult` and `EditingResult`."""

    run: Run

    @property
    def about(self) -> DatasetInfo:
        return self.run.about

    @property
    @abstractmethod
    def total(self) -> int:
        """The items or records that a whole run scores."""

    @property
    @abstractmethod
    def partial(self) -> bool:
        """Whether the run was stopped before its end."""

    @cached_property
    @abstractmethod
    def metrics(self) -> dict[str, Estimate]:
        """The scores by name. The headline comes first."""

    @cached_property
    def chance(self) -> float | None:
        """The accuracy of guessing, where there is one."""
        return None

    @abstractmethod
    def caveats(self) -> Iterator[Caveat]:
        """What a reader must know about the scores."""

    @property
    def notes(self) -> list[str]:
        """The caveats in words."""
        return list(map(str, self.caveats()))

    @abstractmethod
    def item_records(self) -> list[dict[str, Any]]:
        """Plain values for each item or record that was scored, as they are exported."""


class Scored(NamedTuple):
    position: int  # of the item in its data set
    log_likelihoods: tuple[float, ...]  # of each choice
    tokens: int  # in the right choice, or in the text
    shots: int  # the examples that fitted
    cut: bool  # whether examples, or the question's start, were dropped to fit the context
    lengths: tuple[int, ...] = ()  # each choice's tokens, where the item's rule divides by them

    @property
    def merits(self) -> list[float]:
        """What the choices are ranked by."""
        return self.per(self.lengths) if self.lengths else list(self.log_likelihoods)

    def per(self, lengths: Sequence[int]) -> list[float]:
        return [value / length for value, length in zip(self.log_likelihoods, lengths, strict=True)]


def _wins(merits: list[float], answer: int) -> bool:
    """A tie is never a correct answer."""
    return all(merits[answer] > merit for index, merit in enumerate(merits) if index != answer)


@dataclass(frozen=True, eq=False)
class Result(TaskResult):
    """A model's log-likelihoods for a task's items. `result_of` makes the right kind."""

    dataset: Dataset
    scores: tuple[Scored, ...]  # in file order; of a partial run, the start of its random order
    resumed: int = 0  # items that came from an earlier, interrupted run

    @property
    def total(self) -> int:
        return len(self.dataset.items)

    @property
    def partial(self) -> bool:
        return len(self.scores) < self.total

    @cached_property
    def items(self) -> list[Item]:
        return [self.dataset.items[score.position] for score in self.scores]

    @cached_property
    def columns(self) -> Columns:
        scored = list(zip(self.items, self.scores, strict=True))
        correct = [_wins(score.merits, item.answer) for item, score in scored]
        correct_norm = correct
        if self.about.kind.has_normalised:
            correct_norm = [_wins(score.per(list(map(len, item.choices))), item.answer) for item, score in scored]
        by_subtask = bool(TASKS[self.about.task].subtasks)
        return Columns(
            keys=[item.key for item in self.items],
            correct=np.array(correct, dtype=bool),
            correct_norm=np.array(correct_norm, dtype=bool),
            loss=np.array([-score.log_likelihoods[item.answer] for item, score in scored]),
            tokens=np.array([score.tokens for score in self.scores], dtype=float),
            bytes=np.array([len(item.choices[item.answer].encode()) for item in self.items], dtype=float),
            subtasks=np.array([item.group if by_subtask else "" for item in self.items]),
        )

    @cached_property
    def cut(self) -> int:
        return sum(score.cut for score in self.scores)

    @abstractmethod
    def compared_by(self, normalised: bool) -> str:
        """The metric by which it is set beside other results."""

    @abstractmethod
    def estimate(self, columns: Columns, normalised: bool) -> Estimate:
        """That metric on some of its items."""

    def by_group(self, normalised: bool = False) -> dict[str, tuple[Estimate, int]]:
        """Accuracy and its number of items, by subject or paradigm. Text has no groups.

        Args:
            normalised: Give length-normalised accuracy, where the task has it.
        """
        rows = defaultdict(list)
        for row, item in enumerate(self.items):
            rows[item.group].append(row)
        hits = self.columns.hits(normalised)
        return {group: (stats.proportion(hits[rows[group]]), len(rows[group])) for group in sorted(rows) if group}

    def caveats(self) -> Iterator[Caveat]:
        about = self.about
        if about.starter:
            yield Caveat(Concern.STARTER_PACK)
        if self.partial:
            yield Caveat(Concern.PARTIAL_ITEMS, len(self.scores), self.total)
        if self.columns.weights is not None:
            yield Caveat(Concern.MEAN_OVER_SUBTASKS)
        if about.skipped:
            yield Caveat(Concern.SKIPPED_ROWS, about.skipped, detail=TASKS[about.task].skips)
        if about.held_out:
            yield Caveat(Concern.HELD_OUT, about.held_out)
        if self.cut:
            yield Caveat(Concern.CUT_TO_FIT, self.cut)
        for note in about.notes:
            yield Caveat(Concern.READING, detail=note)


class ChoiceResult(Result):
    """Of questions with choices, or of minimal pairs."""

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        metrics = {"accuracy": self.columns.accuracy()}
        if self.about.kind.has_normalised:
            metrics["accuracy_norm"] = self.columns.accuracy(normalised=True)
        return metrics

    @cached_property
    def chance(self) -> float:
        guesses = [1 / len(item.choices) for item in self.items]
        return float(np.average(guesses, weights=self.columns.weights))

    def compared_by(self, normalised: bool) -> str:
        return "accuracy_norm" if normalised and self.about.kind.has_normalised else "accuracy"

    def estimate(self, columns: Columns, normalised: bool) -> Estimate:
        return columns.accuracy(normalised)

    def item_records(self) -> list[dict[str, Any]]:
        kind = self.about.kind
        records = []
        for row, (item, score) in enumerate(zip(self.items, self.scores, strict=True)):
            record: dict[str, Any] = {
                "key": item.key,
                "group": item.group,
                "context": item.context,
                "choices": item.choices,
                "answer": item.answer,
                "log_likelihoods": score.log_likelihoods,
                "correct": bool(self.columns.correct[row]),
            }
            if kind.has_own_rules:
                record |= {"rule": item.rule, "choice_tokens": score.lengths or None, "cut": score.cut}
            if kind.has_normalised:
                record["correct_norm"] = bool(self.columns.correct_norm[row])
            if kind.takes_examples:
                record |= {"shots": score.shots, "cut": score.cut}
            records.append(record)
        return records


class TextResult(Result):
    """Of sentences, or of the windows of documents."""

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        columns = self.columns
        metrics = {}
        if self.about.kind.has_sentences:
            metrics["median_perplexity"] = stats.median(columns.perplexities)
        metrics["perplexity"] = stats.ratio(columns.loss, columns.tokens).exp()
        metrics["bits_per_byte"] = stats.ratio(*columns.bits_and_bytes)
        return metrics

    def compared_by(self, normalised: bool) -> str:
        return "bits_per_byte"  # perplexity does not compare across tokenizers

    def estimate(self, columns: Columns, normalised: bool) -> Estimate:
        return stats.ratio(*columns.bits_and_bytes)

    def item_records(self) -> list[dict[str, Any]]:
        return [
            {
                "key": item.key,
                "text": item.choices[0],
                "log_likelihood": score.log_likelihoods[0],
                "tokens": score.tokens,
                "bytes": int(self.columns.bytes[row]),
                "perplexity": float(self.columns.perplexities[row]),
            }
            for row, (item, score) in enumerate(zip(self.items, self.scores, strict=True))
        ]


def result_of(run: Run, dataset: Dataset, scores: tuple[Scored, ...], resumed: int = 0) -> Result:
    if run.about.is_text:
        return TextResult(run, dataset, scores, resumed)
    return ChoiceResult(run, dataset, scores, resumed)
