"""The outcome of an edit. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from inspector.editing.edit import Edit
from inspector.editing.interventions import Intervention
from inspector.facts.fact import Fact
from inspector.formatting import counted, percent, signed_percent, skipped_rows
from inspector.jobs import JobResult
from inspector.text.prompts import Prompt
from inspector.text.spacing import splits_word

NOTABLE_HARM = 0.05  # a rise in perplexity
NAMED_NEURONS = 5  # of each layer


@dataclass(frozen=True)
class Neuron:
    layer: int
    index: int
    attribution: float  # its share of the old answer's probability


def describe_neurons(neurons: Sequence[Neuron]) -> str:
    if not neurons:
        return ""
    lists = []
    for layer in sorted({neuron.layer for neuron in neurons}):
        indices = [str(neuron.index) for neuron in neurons if neuron.layer == layer]
        more = f" and {len(indices) - NAMED_NEURONS} more" if len(indices) > NAMED_NEURONS else ""
        lists.append(f"layer {layer}: {', '.join(indices[:NAMED_NEURONS])}{more}")
    return f"KN found {counted(len(neurons), 'neuron')}, in {'; '.join(lists)}."


@dataclass(frozen=True)
class Optimisation:
    """The target's probability over the training contexts, step by step."""

    probabilities: tuple[float, ...] = ()  # none for an editor that takes no steps
    steps: int = 0  # the most that may be taken
    neurons: tuple[Neuron, ...] = ()  # that KN changed


class Written(NamedTuple):
    """What an editor returns."""

    interventions: Sequence[Intervention]
    optimisation: Optimisation = Optimisation()


@dataclass(frozen=True)
class EditResult(JobResult):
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
        target = self.fact.target.strip()
        moved = f"“{target}” went from {percent(self.p_target_before)} to {percent(self.p_target_after)}"
        if self.took:
            return f"The edit took: {moved}. {_total_harm(self)}".strip()
        said = " ".join(self.after.split()[:6])
        advice = "Try another layer or more steps." if self.optimisation.steps else "Try another editor."
        return f"The edit did not take: {moved}, but the model says “{said}”. {advice} {_total_harm(self)}".strip()


@dataclass(frozen=True)
class BatchResult(JobResult):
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
class Comparison(JobResult):
    """One prompt's continuations under two sets of weights, with the same seed."""

    prompt: Prompt
    before: str
    after: str
