"""Scored items as arrays, from which every estimate is made."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from inspector import stats
from inspector.stats import Estimate, Flags, Floats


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
        return Columns(
            keys=[self.keys[row] for row in rows],
            correct=self.correct[rows],
            correct_norm=self.correct_norm[rows],
            loss=self.loss[rows],
            tokens=self.tokens[rows],
            bytes=self.bytes[rows],
            subtasks=self.subtasks[rows],
        )

    def hits(self, normalised: bool) -> Flags:
        return self.correct_norm if normalised else self.correct

    @cached_property
    def weights(self) -> Floats | None:
        """Equal for each subtask, and within one for each of its parts."""
        names, rows, counts = np.unique(self.subtasks, return_inverse=True, return_counts=True)
        if len(names) < 2:
            return None
        subtasks = [name.partition("/")[0] for name in names]
        parts = Counter(subtasks)
        shares: Floats = np.array([1 / parts[subtask] for subtask in subtasks]) / counts
        return shares[rows]

    def accuracy(self, normalised: bool = False) -> Estimate:
        return stats.proportion(self.hits(normalised), self.weights)

    @property
    def bits_and_bytes(self) -> tuple[Floats, Floats]:
        return self.loss / math.log(2), self.bytes

    @cached_property
    def perplexities(self) -> Floats:
        return np.exp(np.minimum(self.loss / self.tokens, stats.MAX_EXPONENT))
