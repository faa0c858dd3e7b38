"""Prompts and answers as the model reads them. Nothing here needs torch."""

from dataclasses import dataclass

from inspector.errors import InspectorError
from inspector.jobs import JobResult
from inspector.text.prompt_format import PLAIN, PromptFormat
from inspector.text.subjects import NO_SUBJECT, Span

MAX_PROMPT_TOKENS = 512
MAX_ANSWER_TOKENS = 64
_FILLERS = "a an and as at be by for from in is it its of on that the this to was with".split()


@dataclass(frozen=True)
class Prompt:
    text: str
    ids: tuple[int, ...]
    tokens: tuple[str, ...]  # a readable label for each token
    offsets: tuple[Span, ...]  # each token's characters in `text`; empty for those that the format adds
    subject_chars: Span | None = None
    subject_guessed: bool = False
    format: PromptFormat = PLAIN  # that gives these tokens again, whatever is edited

    def __post_init__(self) -> None:
        if self.format == PLAIN and self.offsets[:1] == ((0, 0),):  # as stored before formats were
            object.__setattr__(self, "format", PromptFormat(start_token=True))

    @property
    def subject(self) -> str:
        return self.text[slice(*self.subject_chars)] if self.subject_chars else ""

    @property
    def subject_span(self) -> Span:
        """The subject's tokens, as [start, end)."""
        if self.subject_chars is None:
            raise InspectorError(NO_SUBJECT)
        first, last = self.subject_chars
        inside = [index for index, (start, end) in enumerate(self.offsets) if start < last and end > first]
        return inside[0], inside[-1] + 1

    @property
    def has_start_token(self) -> bool:
        return self.format.start_token

    def chars_of(self, first_token: int, last_token: int) -> Span | None:
        """The characters under a run of tokens, without the spaces around them."""
        start, _ = self.offsets[first_token]
        _, end = self.offsets[last_token]
        covered = self.text[start:end]
        start += len(covered) - len(covered.lstrip())
        return (start, start + len(covered.strip())) if covered.strip() else None


@dataclass(frozen=True)
class Answer:
    text: str  # with its leading space, if it has one
    ids: tuple[int, ...]


@dataclass(frozen=True)
class Prediction(JobResult):
    answer: Answer
    probability: float


def is_filler(text: str) -> bool:
    """Whether an answer is a function word or punctuation, and so says nothing."""
    return text.strip() in _FILLERS or not any(character.isalnum() for character in text)
