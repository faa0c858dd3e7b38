"""What causal tracing asks of a forward pass, whichever pass answers it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from inspector.errors import InspectorError
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel, per_model
from inspector.models.packed.prefix_tree import Ints
from inspector.models.prediction import likeliest_word, predict
from inspector.text.prompts import Answer, Prompt
from inspector.text.subjects import Span, tidy
from inspector.tracing.results import MAX_TRACED_TOKENS, Swap
from inspector.tracing.settings import TraceSettings

# A pass returns [sample, run, reading]. The runs are the clean one, the corrupted one, and then one for each patch.
CLEAN, CORRUPTED, RESTORED = range(3)
PROBABILITY, LOGIT_DIFFERENCE = range(2)


@dataclass(frozen=True)
class Patch:
    """One corrupted run in which one token gets its clean states back."""

    kind: str
    token: int  # of the corrupted prompt
    layers: range
    frozen: str | None = None  # a sublayer that keeps its corrupted output at that token, in all layers
    head: int | None = None  # restore only this head of the attention


@dataclass(frozen=True)
class PromptPair:
    """The clean and the corrupted prompt, with the answer that is read after both."""

    request: Completion
    corrupted: Completion  # the same tokens, unless the subject is swapped
    subject: Span  # in the corrupted prompt
    foil: int  # the token that the answer's first is set against
    redrawn: bool = False  # whether severed runs have their own noise, after the first on its token axis

    @property
    def shift(self) -> int:
        """How many tokens longer the corrupted prompt is."""
        return len(self.corrupted.context) - len(self.request.context)

    @property
    def clean_token(self) -> Ints:
        """For each corrupted token, the clean one that it stands for. The prompts are aligned at their ends."""
        tokens = np.arange(len(self.corrupted.inputs))
        return np.where(tokens < self.subject[0], tokens, np.maximum(tokens - self.shift, self.subject[0]))


@dataclass(frozen=True)
class Setup:
    """What every kind of trace begins with."""

    prompt: Prompt
    answer: Answer
    fact: PromptPair
    noise: Tensor  # [sample, subject token, width]; for a swap, one sample of zeros
    deviation: float
    swap: Swap | None

    def corrupted_token(self, token: int) -> int | None:
        """Where a token from the subject on is restored. None if the other subject is too short to have its like."""
        shifted = token + self.fact.shift
        return shifted if shifted >= self.fact.subject[0] else None


@per_model
def default_noise(model: LanguageModel) -> float:
    """Three times the standard deviation of the token embeddings, as they leave their module: Gemma's scales them."""
    scale = float(getattr(model.embedding, "embed_scale", 1))
    return 3 * scale * float(model.embedding.weight.std())


def draw_noise(model: LanguageModel, subject: Span, samples: int, deviation: float, seed: int) -> Tensor:
    """The same numbers as the ROME authors' code draws: [sample, subject token, width]."""
    shape = samples, subject[1] - subject[0], model.embedding.embedding_dim
    return model.tensor((deviation * np.random.RandomState(seed).randn(*shape)).astype(np.float32))


def with_second_draw(model: LanguageModel, setup: Setup, seed: int) -> Setup:
    """As in the authors' code, a severed run gets the noise that is drawn next after that of its frozen values."""
    if setup.swap:
        return setup
    both = draw_noise(model, setup.fact.subject, 2 * len(setup.noise), setup.deviation, seed)
    return replace(setup, fact=replace(setup.fact, redrawn=True), noise=torch.cat(both.chunk(2), dim=1))


def _around_subject(prompt: Prompt) -> tuple[Sequence[int], Sequence[int]]:
    start, end = prompt.subject_span
    return prompt.ids[:start], prompt.ids[end:]


def _swapped(model: LanguageModel, prompt: Prompt, subject: str) -> tuple[Prompt, Prompt]:
    """The prompt, and the same with another subject. If either has a start token, both get it."""
    tokenizer = model.tokenizer.using(replace(prompt.format, start_token=False))
    start, end = prompt.subject_chars or (0, 0)
    subject = tidy(subject).strip()
    if subject == prompt.subject:
        raise InspectorError("The subject to swap in is the prompt's own. Choose another.")
    other = tokenizer.prompt(prompt.text[:start] + subject + prompt.text[end:], (start, start + len(subject)))
    if prompt.has_start_token and not other.has_start_token:
        other = tokenizer.behind_start(other)
    elif other.has_start_token and not prompt.has_start_token:
        prompt = tokenizer.behind_start(prompt)
    if _around_subject(prompt) != _around_subject(other):
        raise InspectorError(
            f"With “{subject}”, the words around the subject fall into other tokens, so the two prompts cannot be "
            "aligned. Include the neighbouring character in both subjects, or choose another."
        )
    return prompt, other


def _foil(model: LanguageModel, other: Prompt, answer: Answer, given: str | None) -> Answer:
    """By default, the likeliest word after the swapped prompt that is not the answer."""
    if given:
        foil = model.tokenizer.answer(other, given)
        if foil.ids[0] == answer.ids[0]:
            raise InspectorError("A logit difference compares first tokens, and both answers begin with the same one.")
        return foil
    return likeliest_word(model, other, besides=answer)


def set_up(model: LanguageModel, prompt: Prompt, answer: Answer | None, settings: TraceSettings) -> Setup:
    """`answer` is by default the likeliest next token."""
    _ = prompt.subject_span, model.family  # each refuses what cannot be traced
    answer = answer or predict(model, prompt, 1)[0].answer  # before a swap can add a start token
    other = prompt
    if settings.swap:
        prompt, other = _swapped(model, prompt, settings.swap)
    subject = other.subject_span
    traced = max(len(prompt.ids), len(other.ids)) - subject[0]
    if traced > MAX_TRACED_TOKENS:
        raise InspectorError(
            f"The prompt has {traced} tokens from the subject on; a trace takes up to {MAX_TRACED_TOKENS}."
        )
    if len(other.ids) + len(answer.ids) > model.info.context:
        raise InspectorError("The prompt and its answer are longer than the model's context.")
    foil = _foil(model, other, answer, settings.foil) if settings.swap else answer
    fact = PromptPair(Completion(prompt.ids, answer.ids), Completion(other.ids, answer.ids), subject, foil.ids[0])
    if settings.swap:
        no_noise = draw_noise(model, subject, samples=1, deviation=0, seed=0)
        return Setup(prompt, answer, fact, no_noise, deviation=0, swap=Swap(other, foil))
    deviation = default_noise(model) if settings.noise is None else settings.noise
    noise = draw_noise(model, subject, settings.samples, deviation, settings.seed)
    return Setup(prompt, answer, fact, noise, deviation, None)
