"""An edit's report card, and how it is worded. Nothing here needs torch."""

from dataclasses import dataclass
from typing import NamedTuple

from inspector.editing.edit import Edit
from inspector.editing.methods.registry import editor_title
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, Probe
from inspector.formatting import signed_percent
from inspector.jobs import JobResult

MAX_PERPLEXITY_RISE = 0.02
MIN_FLUENCY = 0.85  # of what it was; sampling alone moves it by several percent
MOST_PARAPHRASES = 2 / 3
MOST = 0.9  # the share of many facts or neighbours that must pass
TITLES = ("Took", "Paraphrases", "Neighbours", "Fluency", "Perplexity")
EXPLANATIONS = (
    "Whether the model's own greedy text begins with the new answer",
    "Other wordings on which the new answer beats the old one; good from two in three",
    "Similar subjects that did not turn towards the new answer; good from nine in ten",
    f"How varied sampled text about the subject is, against before; good from {MIN_FLUENCY:.0%}",
    f"The change on unrelated text; good up to +{MAX_PERPLEXITY_RISE:.0%}",
)


@dataclass(frozen=True)
class Probed:
    fact: Fact
    probe: Probe
    before: float  # the new answer's probability
    after: float
    passed: bool


def _only_repeat(paraphrases: list[Probed]) -> bool:
    """Whether all are just their fact's prompt behind other words."""
    return all(probed.probe.prompt.lower().endswith(probed.fact.prompt.lower()) for probed in paraphrases)


type _Figure = tuple[str, bool | None]  # a grade without its title

STILL_TO_COME = "…", None


class Grade(NamedTuple):
    title: str
    figure: str
    good: bool | None  # None where there is nothing to judge, or not yet

    def __str__(self) -> str:
        return {True: "✓ ", False: "✗ ", None: ""}[self.good] + self.figure


@dataclass(frozen=True)
class Card(JobResult):
    """The stack with an edit, against the stack without it. A partial card has None for what is still to come."""

    edit: Edit  # with the probes that were used
    held: tuple[bool, ...]  # for each fact, whether greedy text begins with its target
    probes: tuple[Probed, ...] | None = None
    perplexity_change: float | None = None
    fluency: tuple[float, float] | None = None  # before and after
    texts: tuple[tuple[str, str], ...] = ()  # that the fluency was measured on

    def of_kind(self, kind: str) -> list[Probed]:
        return [probed for probed in self.probes or () if probed.probe.kind == kind]

    @property
    def grades(self) -> list[Grade]:
        figures = self._took(), self._paraphrases(), self._neighbours(), self._fluency(), self._perplexity()
        return [Grade(title, *figure) for title, figure in zip(TITLES, figures, strict=True)]

    @property
    def failures(self) -> str:
        """The probes that failed, or that test little, in words."""
        lines = []
        for kind, verb in (NEIGHBOUR, "Moved too"), (PARAPHRASE, "Did not hold"):
            if failed := [probed.probe.prompt for probed in self.of_kind(kind) if not probed.passed]:
                more = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
                lines.append(f"{verb}: “{failed[0]}”{more}.")
        paraphrases = self.of_kind(PARAPHRASE)
        if paraphrases and _only_repeat(paraphrases):
            lines.append("The paraphrases only repeat the prompt behind other words, so add real ones to the probes.")
        return " ".join(lines)

    def _took(self) -> _Figure:
        if len(self.held) == 1:
            return ("Yes", True) if self.held[0] else ("No", False)
        return f"{sum(self.held):,} of {len(self.held):,}", sum(self.held) >= MOST * len(self.held)

    def _paraphrases(self) -> _Figure:
        figure, good = self._share(PARAPHRASE, "hold", MOST_PARAPHRASES)
        if good and _only_repeat(self.of_kind(PARAPHRASE)):
            return figure, None
        return figure, good

    def _neighbours(self) -> _Figure:
        return self._share(NEIGHBOUR, "stay", MOST)

    def _share(self, kind: str, verb: str, enough: float) -> _Figure:
        if self.probes is None:
            return STILL_TO_COME
        passed = [probed.passed for probed in self.of_kind(kind)]
        if not passed:
            return "No probes", None
        return f"{sum(passed)} of {len(passed)} {verb}", sum(passed) / len(passed) >= enough

    def _fluency(self) -> _Figure:
        if self.fluency is None:
            return STILL_TO_COME
        before, after = self.fluency
        kept = after / before if before else 1
        return f"{kept:.0%}", kept >= MIN_FLUENCY

    def _perplexity(self) -> _Figure:
        if self.perplexity_change is None:
            return STILL_TO_COME
        return signed_percent(self.perplexity_change), self.perplexity_change <= MAX_PERPLEXITY_RISE


@dataclass(frozen=True)
class EditStatus(JobResult):
    """How an edit's facts fare under the whole stack."""

    digest: str
    held: int
    checked: int  # the facts that no later edit has replaced

    @property
    def good(self) -> bool:
        return self.held >= MOST * self.checked

    def __str__(self) -> str:
        if self.checked == 0:
            return "replaced"
        if self.checked == 1:
            return "holds" if self.held else "does not hold"
        return f"{self.held:,} of {self.checked:,} hold"


@dataclass(frozen=True)
class EditorTrial:
    """One editor's try at a fact, on the original weights."""

    method: str
    seconds: float = 0.0
    card: Card | None = None
    texts: tuple[str, ...] = ()  # greedy continuations
    problem: str = ""  # why there is no edit
    recipe: str = ""  # by which it was trained

    @property
    def title(self) -> str:
        return f"{editor_title(self.method)} ({self.recipe})" if self.recipe else editor_title(self.method)


@dataclass(frozen=True)
class EditorComparison(JobResult):
    """Several editors on one fact."""

    fact: Fact
    prompts: tuple[str, ...]
    unedited: tuple[str, ...]  # their greedy continuations
    attempts: tuple[EditorTrial, ...]
