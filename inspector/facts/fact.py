"""A fact to write into a model, with the prompts that test it. Nothing here needs torch."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from inspector.errors import InspectorError, require_text
from inspector.text.prompts import Answer, Prompt
from inspector.text.subjects import Span
from inspector.text.tokenizer import Tokenizer

PARAPHRASE = "paraphrase"
NEIGHBOUR = "neighbour"
GENERATION = "generation"
KINDS = (PARAPHRASE, NEIGHBOUR, GENERATION)
MAX_PROBES = 200  # for one fact


@dataclass(frozen=True)
class Probe:
    """A paraphrase should give the new answer, a neighbour should keep its own, and a generation should be fluent."""

    kind: str
    prompt: str
    answer: str = ""  # a neighbour's, if it is known

    def __post_init__(self) -> None:
        require_text("A probe", self.prompt)
        if self.kind not in KINDS:
            raise InspectorError(f"There is no kind of probe “{self.kind}”. Choose from: {', '.join(KINDS)}.")


@dataclass(frozen=True)
class Fact:
    prompt: str
    target: str
    subject: str | None = None  # None leaves it to the guess
    true: str = ""  # the answer that the target replaces, if it is known
    probes: tuple[Probe, ...] | None = None  # None until some are given or suggested
    subject_at: int | None = None  # its first character; None is its first occurrence

    def __post_init__(self) -> None:
        for name, text in ("The prompt", self.prompt), ("The target", self.target), ("The true answer", self.true):
            require_text(name, text)

    @property
    def subject_place(self) -> str | Span | None:
        """The subject as a tokenizer takes it."""
        if self.subject_at is None or self.subject is None:
            return self.subject
        return self.subject_at, self.subject_at + len(self.subject)

    def of_kind(self, kind: str) -> list[Probe]:
        return [probe for probe in self.probes or () if probe.kind == kind]

    @property
    def openings(self) -> list[str]:
        """The prompts to generate from."""
        return [probe.prompt for probe in self.of_kind(GENERATION)] or [self.prompt]

    def __str__(self) -> str:
        return f"{self.prompt} → {self.target.strip()}"


def stated(prompt: Prompt, target: str, true: str = "", probes: tuple[Probe, ...] | None = None) -> Fact:
    """The fact about a prompt's very subject, even where those words occur twice."""
    _ = prompt.subject_span  # refuses a prompt without one
    assert prompt.subject_chars is not None
    return Fact(prompt.text, target, prompt.subject, true, probes, prompt.subject_chars[0])


@dataclass(frozen=True)
class TokenizedFact:
    """A fact as the model reads it."""

    fact: Fact
    prompt: Prompt
    target: Answer


def tokenize_fact(tokenizer: Tokenizer, fact: Fact) -> TokenizedFact:
    prompt = tokenizer.prompt(fact.prompt, fact.subject_place)
    target = tokenizer.answer(prompt, fact.target)
    return TokenizedFact(stated(prompt, target.text, fact.true, fact.probes), prompt, target)


def check_probes(tokenizer: Tokenizer, fact: Fact) -> None:
    if len(fact.probes or ()) > MAX_PROBES:
        raise InspectorError(f"A fact may have up to {MAX_PROBES} probes.")
    for probe in fact.probes or ():
        try:
            tokenizer.answer(tokenizer.free_prompt(probe.prompt), probe.answer.strip() or "x")
        except InspectorError as error:
            raise InspectorError(f"The probe “{probe.prompt[:40]}” cannot be used. {error}") from error


def with_probes(tokenizer: Tokenizer, fact: Fact) -> TokenizedFact:
    """`tokenize_fact`, for a fact whose probes must be usable too."""
    check_probes(tokenizer, fact)
    return tokenize_fact(tokenizer, fact)


def sort_out(facts: Sequence[Fact], read: Callable[[Fact], TokenizedFact]) -> tuple[list[TokenizedFact], list[str]]:
    """The facts that can be read, and why each other is skipped."""
    readable = []
    problems = []
    for fact in facts:
        try:
            readable.append(read(fact))
        except InspectorError as error:
            problems.append(f"“{fact.prompt[:60]}”: {error}")
    return readable, problems


def usable(
    tokenizer: Tokenizer, facts: Sequence[Fact], skipped: Sequence[str]
) -> tuple[list[TokenizedFact], tuple[str, ...]]:
    """The facts that a model can read, and why each other is skipped, after those that were."""
    readable, problems = sort_out(facts, partial(with_probes, tokenizer))
    reasons = (*skipped, *problems)
    if not readable:
        raise InspectorError(" ".join(["There is no fact that can be used.", *reasons[-1:]]))
    return readable, reasons


def subjects_of(facts: Iterable[Fact]) -> list[str]:
    return [fact.subject for fact in facts if fact.subject]
