"""An edit and its outcome. Nothing here needs torch."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspector.editing.methods.registry import METHODS
from inspector.facts.fact import Fact, subjects_of
from inspector.formatting import counted, percent, signed_percent, skipped_rows
from inspector.text.prompts import Prompt
from inspector.text.spacing import splits_word

NOTABLE_HARM = 0.05  # a rise in perplexity


class Site(NamedTuple):
    layer: int
    part: int = 0  # of its MLP: the output projection, and then the input projections


@dataclass(frozen=True, eq=False)
class Update:
    """One change to one of an MLP's projections: W + left @ right, or without `left`, W + right."""

    layer: int
    left: NDArray[np.float32] | None  # [out, rank]
    right: NDArray[np.float32]  # [rank, in]
    part: int = 0

    @property
    def site(self) -> Site:
        return Site(self.layer, self.part)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.right if self.left is None else self.left), self.right.shape[1]

    @cached_property
    def digest(self) -> str:
        left = b"" if self.left is None else self.left.tobytes()
        return hashlib.sha256(b"%d" % self.layer + b"." * self.part + left + self.right.tobytes()).hexdigest()


@dataclass(frozen=True, eq=False)
class Edit:
    """One or more facts, and the updates that write them."""

    facts: tuple[Fact, ...]
    method: str
    updates: tuple[Update, ...]
    on: bool = True  # an edit that is switched off stays in the stack, but not in the weights

    @property
    def digest(self) -> str:
        """The same for equal updates."""
        digests = [update.digest for update in self.updates]
        return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()

    def switched(self, on: bool) -> "Edit":
        return self if on == self.on else replace(self, on=on)

    @property
    def layers(self) -> list[int]:
        return sorted({update.layer for update in self.updates})

    @property
    def how(self) -> str:
        first, last = self.layers[0], self.layers[-1]
        place = f"layer {first}" if first == last else f"layers {first}–{last}"
        return f"{METHODS.get(self.method, self.method)} at {place}"

    def __str__(self) -> str:
        return str(self.facts[0]) + f" and {len(self.facts) - 1:,} more" * (len(self.facts) > 1)


def switched_on(edits: Iterable[Edit]) -> tuple[Edit, ...]:
    return tuple(edit for edit in edits if edit.on)


def edited_subjects(edits: Sequence[Edit]) -> list[str]:
    return subjects_of(fact for edit in switched_on(edits) for fact in edit.facts)


@dataclass(frozen=True)
class Neuron:
    layer: int
    index: int
    attribution: float  # its share of the old answer's probability


def describe_neurons(neurons: Sequence[Neuron]) -> str:
    layers = sorted({neuron.layer for neuron in neurons})
    own = ([str(each.index) for each in neurons if each.layer == layer] for layer in layers)
    lists = (
        f"layer {at}: {', '.join(each[:5])}" + f" and {len(each) - 5} more" * (len(each) > 5)
        for at, each in zip(layers, own, strict=True)
    )
    return f"KN found {counted(len(neurons), 'neuron')}, in {'; '.join(lists)}." if neurons else ""


@dataclass(frozen=True)
class Optimisation:
    """The target's probability over the training contexts, step by step."""

    probabilities: tuple[float, ...] = ()  # none for an editor that takes no steps
    steps: int = 0  # the most that may be taken
    neurons: tuple[Neuron, ...] = ()  # that KN changed


@dataclass(frozen=True)
class EditResult:
    edit: Edit
    before: str  # greedy continuations
    after: str
    p_target_before: float
    p_target_after: float
    perplexity_change: float  # on unrelated text: 0.01 is a rise of 1%
    optimisation: Optimisation
    total_perplexity_change: float = 0  # the same, from the original weights

    @property
    def fact(self) -> Fact:
        return self.edit.facts[0]

    @property
    def took(self) -> bool:
        """Whether greedy text begins with the target, and not just with a longer word: Niger is not Nigeria."""
        target = self.fact.target
        return self.after.startswith(target) and not splits_word(target, self.after[len(target) :])

    @property
    def summary(self) -> str:
        moved = (
            f"“{self.fact.target.strip()}” went from {percent(self.p_target_before)} to {percent(self.p_target_after)}"
        )
        if self.took:
            return f"The edit took: {moved}. {_total_harm(self)}".strip()
        said = " ".join(self.after.split()[:6])
        advice = "Try another layer or more steps." if self.optimisation.steps else "Try another editor."
        return f"The edit did not take: {moved}, but the model says “{said}”. {advice} {_total_harm(self)}".strip()


@dataclass(frozen=True)
class BatchResult:
    edit: Edit
    held: tuple[bool, ...]  # for each fact, whether greedy text begins with its target
    perplexity_change: float
    skipped: tuple[str, ...] = ()  # the rows that could not be used, each with the reason
    total_perplexity_change: float = 0  # from the original weights
    resumed: int = 0  # facts that were learnt in an earlier, stopped run
    notes: tuple[str, ...] = ()  # what was guessed in reading the facts

    @property
    def took(self) -> bool:
        return all(self.held) and not self.skipped

    @property
    def summary(self) -> str:
        sentences = [
            f"{sum(self.held):,} of {len(self.held):,} facts hold.",
            f"Perplexity on unrelated text moved by {signed_percent(self.perplexity_change)}.",
            _total_harm(self),
            f"It went on from an earlier run's {counted(self.resumed, 'fact')}." if self.resumed else "",
            skipped_rows(self.skipped),
            *self.notes,
        ]
        return " ".join(filter(None, sentences))


def _total_harm(result: EditResult | BatchResult) -> str:
    total = result.total_perplexity_change
    if total == result.perplexity_change or total < NOTABLE_HARM:
        return ""
    return f"All edits together have moved perplexity on unrelated text by {signed_percent(total)}."


@dataclass(frozen=True)
class Comparison:
    """One prompt's continuations under two sets of weights, with the same seed."""

    prompt: Prompt
    before: str
    after: str
