"""Requests that put prompts to a model: its next tokens, and the text that it goes on with."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.generations import check_count, compare
from inspector.editing.results import Comparison
from inspector.editing.stack import EditStack
from inspector.engine.requests.base import Query
from inspector.errors import InspectorError
from inspector.facts.ask import ask, own_question
from inspector.facts.fact import Fact, tokenize_fact
from inspector.jobs import Job, JobResult, labelled
from inspector.models.decoding import Decoding
from inspector.models.generation import generate
from inspector.models.prediction import predict
from inspector.text.prompts import Prediction, Prompt
from inspector.text.subjects import Span, occurrences


@dataclass(frozen=True)
class PromptAnalysis(JobResult):
    """A prompt as the model sees it."""

    prompt: Prompt
    predictions: tuple[Prediction, ...]


@dataclass(frozen=True)
class Recall(JobResult):
    said: bool  # whether greedy text begins with the fact's answer
    probability: float


@dataclass(frozen=True, kw_only=True)
class AboutPrompt[R](Query[R]):
    prompt: str
    subject: str | Span | None = None  # its words, or its characters as [start, end)
    occurrence: int | None = None  # of those words, counted from 1

    @classmethod
    def of(cls, prompt: Prompt, **more: Any) -> Self:
        """About a prompt that was tokenized before, with the same tokens."""
        is_unambiguous = prompt.subject and occurrences(prompt.text, prompt.subject) == [prompt.subject_chars]
        subject = prompt.subject if is_unambiguous else prompt.subject_chars
        return cls(prompt=prompt.text, subject=subject, format=prompt.format, **more)

    def tokenized(self, edited: EditedModel) -> Prompt:
        """Without a subject, one is guessed."""
        return edited.tokenizer.prompt(self.prompt, self.subject, self.occurrence)

    def tokenized_freely(self, edited: EditedModel) -> Prompt:
        """Without a subject, it has none."""
        return edited.tokenizer.free_prompt(self.prompt) if self.subject is None else self.tokenized(edited)


@dataclass(frozen=True, kw_only=True)
class AnalysePromptRequest(AboutPrompt[PromptAnalysis]):
    kind = "analyse_prompt"
    script = "analysis", "print(analysis.predictions)"

    def run(self, edited: EditedModel) -> PromptAnalysis:
        prompt = self.tokenized(edited)
        return PromptAnalysis(prompt, predict(edited.model, prompt))


@dataclass(frozen=True, kw_only=True)
class PredictRequest(AboutPrompt[tuple[Prediction, ...]]):
    kind = "predict"
    script = "predictions", "print(predictions)"

    count: int = 5

    def run(self, edited: EditedModel) -> tuple[Prediction, ...]:
        return predict(edited.model, self.tokenized_freely(edited), self.count)


@dataclass(frozen=True, kw_only=True)
class GenerateRequest(AboutPrompt[str]):
    kind = "generate"
    script = "text", "print(text)"

    decoding: Decoding = field(default_factory=Decoding)

    def run(self, edited: EditedModel) -> Job[str]:
        (text,) = yield from generate(edited.model, [self.tokenized_freely(edited)], self.decoding)
        return text


@dataclass(frozen=True, kw_only=True)
class CompareRequest(Query[tuple[Comparison, ...]]):
    """Each prompt's continuation under the original and the edited weights, with one seed."""

    kind = "compare"
    script = "comparisons", "for pair in comparisons:\n    print(pair.prompt.text, pair.before, pair.after, sep=' | ')"

    prompts: tuple[str, ...]
    subject: str | Span | None = None  # of the first prompt, so that it gets the tokens of its trace
    decoding: Decoding = field(default_factory=Decoding)

    def __post_init__(self) -> None:
        self._set("prompts", (self.prompts,) if isinstance(self.prompts, str) else tuple(self.prompts))

    def default_model(self, stack: EditStack) -> EditedModel:
        return stack.edited

    def run(self, edited: EditedModel) -> Job[tuple[Comparison, ...]]:
        check_count(len(self.prompts))
        prompts = list(map(edited.tokenizer.free_prompt, self.prompts))
        if self.subject is not None:
            prompts[0] = edited.tokenizer.prompt(self.prompts[0], self.subject)
        return compare(edited.original, edited, prompts, self.decoding)


@dataclass(frozen=True, kw_only=True)
class RecallRequest(Query[tuple[Recall | None, ...]]):
    """Whether the model knows each fact's target. None stands for a fact that does not fit the model."""

    kind = "recall"

    facts: tuple[Fact, ...]

    def run(self, edited: EditedModel) -> Job[tuple[Recall | None, ...]]:
        questions = {}
        for fact in self.facts:
            with suppress(InspectorError):
                questions[fact] = own_question(tokenize_fact(edited.tokenizer, fact))
        replies = yield from labelled(ask(edited.model, list(questions.values())), "Asking")
        recalls = {fact: Recall(reply.said, reply.probability) for fact, reply in zip(questions, replies, strict=True)}
        return tuple(map(recalls.get, self.facts))
