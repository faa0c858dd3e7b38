"""A benchmark run and its scores. Nothing here needs torch."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspector import stats
from inspector.benchmarks.items import Dataset, DatasetInfo, Item
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.registry import TASKS
from inspector.jobs import JobResult
from inspector.models.catalog import display_name
from inspector.stats import Estimate, Flags, Floats
from inspector.storage.hashing import digest
from inspector.text.prompt_format import PLAIN, PromptFormat

STARTER_NOTE = "The starter pack is model-written. Its scores are not comparable with published ones."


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
        if not self.lengths:
            return list(self.log_likelihoods)
        return [value / length for value, length in zip(self.log_likelihoods, self.lengths, strict=True)]


@dataclass(frozen=True)
class ScoredModel:
    """A model with its edits."""

    name: str
    identity: str
    precision: str
    edits: tuple[str, ...] = ()  # described
    edit_digests: tuple[str, ...] = ()
    setup: str = ""  # a digest of its tokenizer and config; empty in results from before that was recorded

    @property
    def unedited_key(self) -> tuple[str, str, str]:
        return self.identity, self.setup, self.precision

    @property
    def key(self) -> tuple[object, ...]:
        return *self.unedited_key, self.edit_digests

    @property
    def label(self) -> str:
        name = display_name(self.name) + ("" if self.precision == "fp32" else f" ({self.precision})")
        if not self.edits:
            return name
        return f"{name} + {len(self.edits)} edit{'s' * (len(self.edits) > 1)} ({self.edits[-1].rpartition('→ ')[2]})"


@dataclass(frozen=True)
class Run:
    """Everything that a result depends on, and where it was made."""

    contestant: ScoredModel
    selection: TaskSpec
    about: DatasetInfo
    data_digest: str
    protocol: dict[str, int | bool | str]
    environment: dict[str, str]  # when it was first scored, on which device, and the libraries' versions
    started: str  # when it was last asked for
    prompt_format: PromptFormat = PLAIN
    key: str = ""  # equal for runs that must give the same result, so that one can continue the other

    def __post_init__(self) -> None:
        if not self.key:  # a stored run keeps the key that it was stored under
            data = asdict(replace(self.about, notes=()))
            object.__setattr__(self, "key", digest([self.measurement, data, self.selection.seed])[:24])

    @property
    def measurement(self) -> str:
        """Equal for the same model on the same items by the same protocol, wherever the model and the data lay."""
        chosen = self.selection
        items = self.about.task, self.about.shots, self.data_digest, chosen.limit, chosen.sample
        return digest([self.contestant.key, items, self.protocol, chosen.layer, asdict(self.prompt_format)])

    @property
    def title(self) -> str:
        """The task, with all that makes its scores differ in kind."""
        return self.data_title + f": {self.editor_title}" * (self.about.kind == "edits")

    @property
    def editor_title(self) -> str:
        recipe = self.protocol.get("recipe")
        return self.selection.editor_title + (f" ({recipe}, {str(self.protocol['editor'])[:4]})" if recipe else "")

    @property
    def data_title(self) -> str:
        selection, stride = self.selection, self.protocol.get("stride")
        parts = (
            self.about.family + " (starter pack)" * self.about.starter,
            self.about.shots and f"{self.about.shots}-shot",
            stride and f"stride {stride:,}",
            selection.limit and f"first {selection.limit:,}",
            selection.sample and f"random {selection.sample:,}" + f" (seed {selection.seed})" * (selection.seed != 1),
        )
        return ", ".join(str(part) for part in parts if part)


def _wins(scores: list[float], answer: int) -> bool:
    """A tie is never a correct answer."""
    return all(scores[answer] > score for index, score in enumerate(scores) if index != answer)


@dataclass(frozen=True)
class Columns:
    """One entry per scored item."""

    keys: list[str]
    correct: Flags
    correct_norm: Flags
    loss: Floats  # in nats, of the right choice or the text
    tokens: Floats
    bytes: Floats
    subtasks: NDArray[np.str_]  # empty texts, unless the task's score is the mean over them; "/" nests them

    def of(self, keys: Collection[str] | None) -> "Columns":
        """The entries with these keys, in key order, so that two results line up."""
        if keys is None:
            return self
        rows = sorted((row for row, key in enumerate(self.keys) if key in keys), key=self.keys.__getitem__)
        arrays = {
            name: value[rows] for name, value in vars(self).items() if name not in ("keys", "perplexities", "weights")
        }
        return replace(self, keys=[self.keys[row] for row in rows], **arrays)

    def hits(self, normalised: bool) -> Flags:
        return self.correct_norm if normalised else self.correct

    @cached_property
    def weights(self) -> Floats | None:
        """Equal for each subtask, and within one for each of its parts."""
        names, rows, counts = np.unique(self.subtasks, return_inverse=True, return_counts=True)
        if len(names) < 2:
            return None
        parts = Counter(name.partition("/")[0] for name in names)
        shares: Floats = np.array([1 / parts[name.partition("/")[0]] for name in names]) / counts
        return shares[rows]

    def accuracy(self, normalised: bool = False) -> Estimate:
        return stats.proportion(self.hits(normalised), self.weights)

    @property
    def bits_and_bytes(self) -> tuple[Floats, Floats]:
        return self.loss / math.log(2), self.bytes

    @cached_property
    def perplexities(self) -> Floats:
        return np.exp(np.minimum(self.loss / self.tokens, 700))


@dataclass(frozen=True, eq=False)
class Result(JobResult):
    run: Run
    dataset: Dataset
    scores: tuple[Scored, ...]  # in file order; of a partial run, the start of its random order
    resumed: int = 0  # items that came from an earlier, interrupted run

    @property
    def about(self) -> DatasetInfo:
        return self.run.about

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
        pairs = list(zip(self.items, self.scores, strict=True))
        correct = np.array([_wins(score.merits, item.answer) for item, score in pairs], dtype=bool)
        per_character = (
            _wins(
                [value / len(text) for value, text in zip(score.log_likelihoods, item.choices, strict=True)],
                item.answer,
            )
            for item, score in pairs
        )
        by_subtask = bool(TASKS[self.about.task].subtasks)
        return Columns(
            keys=[item.key for item in self.items],
            correct=correct,
            correct_norm=np.fromiter(per_character, dtype=bool) if self.about.kind == "questions" else correct,
            loss=np.array([-score.log_likelihoods[item.answer] for item, score in pairs]),
            tokens=np.array([score.tokens for score in self.scores], dtype=float),
            bytes=np.array([len(item.choices[item.answer].encode()) for item in self.items], dtype=float),
            subtasks=np.array([item.group * by_subtask for item in self.items]),
        )

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        """The headline comes first."""
        columns, kind = self.columns, self.about.kind
        if not self.about.is_text:
            names = {"accuracy": False} | ({"accuracy_norm": True} if kind == "questions" else {})
            return {name: columns.accuracy(normalised) for name, normalised in names.items()}
        return ({"median_perplexity": stats.median(columns.perplexities)} if kind == "sentences" else {}) | {
            "perplexity": stats.ratio(columns.loss, columns.tokens).exp(),
            "bits_per_byte": stats.ratio(*columns.bits_and_bytes),
        }

    @cached_property
    def chance(self) -> float | None:
        guesses = [1 / len(item.choices) for item in self.items]
        return None if self.about.is_text else float(np.average(guesses, weights=self.columns.weights))

    @cached_property
    def cut(self) -> int:
        return sum(score.cut for score in self.scores)

    def by_group(self, normalised: bool = False) -> dict[str, tuple[Estimate, int]]:
        """Accuracy and its number of items, by subject or paradigm."""
        rows = defaultdict(list)
        for row, item in enumerate(self.items):
            rows[item.group].append(row)
        hits = self.columns.hits(normalised)
        return {group: (stats.proportion(hits[rows[group]]), len(rows[group])) for group in sorted(rows) if group}

    @property
    def notes(self) -> list[str]:
        about, task = self.about, TASKS[self.about.task]
        notes = {
            STARTER_NOTE: about.starter,
            f"Partial: a random {len(self.scores):,} of {len(self.dataset.items):,} items.": self.partial,
            "Accuracy is the plain mean over subtasks, not over items.": self.columns.weights is not None,
            f"Rows skipped because {task.skips}: {about.skipped:,}.": about.skipped,
            f"Items that serve as few-shot examples and are not scored: {about.held_out:,}.": about.held_out,
            f"Items cut to fit the model's context, examples first: {self.cut:,}.": self.cut,
        }
        return [*(note for note, applies in notes.items() if applies), *about.notes]
