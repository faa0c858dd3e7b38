"""The likeliest next tokens after a prompt."""

from collections.abc import Sequence

import torch
from torch import Tensor

from inspector.errors import InspectorError, require_range
from inspector.models.model import LanguageModel
from inspector.text.prompts import Answer, Prediction, Prompt, is_filler
from inspector.text.tokenizer import BROKEN

MAX_CHARACTER_BYTES = 4


def _next_distribution(model: LanguageModel, ids: Sequence[int]) -> Tensor:
    logits: Tensor = model.network(model.tensor([list(ids)]), use_cache=False, logits_to_keep=1).logits[0, -1]
    if torch.isnan(logits).any():
        raise InspectorError("The model's output is not a number. Its weights may be damaged.")
    return logits.float().softmax(dim=-1)


def _completed(model: LanguageModel, prompt: Prompt, token: int, probability: float) -> Prediction:
    """Follow a token that is only part of a character until the character is whole."""
    ids = [token]
    room = min(MAX_CHARACTER_BYTES, model.info.context - len(prompt.ids))
    while (text := model.tokenizer.continuation(prompt.ids, ids)).endswith(BROKEN) and len(ids) < room:
        best = _next_distribution(model, [*prompt.ids, *ids]).max(dim=0)
        ids.append(int(best.indices))
        probability *= float(best.values)
    return Prediction(Answer(text.replace(BROKEN, "…"), tuple(ids)), probability)


def predict(model: LanguageModel, prompt: Prompt, count: int = 5) -> tuple[Prediction, ...]:
    require_range("The number of predictions", count, 1, 100)
    top = _next_distribution(model, prompt.ids).topk(count)
    pairs = zip(top.indices.tolist(), top.values.tolist(), strict=True)
    return tuple(_completed(model, prompt, token, probability) for token, probability in pairs)


def likeliest_word(model: LanguageModel, prompt: Prompt, besides: Answer | None = None) -> Answer:
    """The likeliest next token that says something, and that is not how `besides` begins."""
    answers = [prediction.answer for prediction in predict(model, prompt, 30) if prediction.answer.text.strip()]
    if besides:
        answers = [
            answer
            for answer in answers
            if answer.ids[0] != besides.ids[0] and answer.text.strip() != besides.text.strip()
        ]
    return next((answer for answer in answers if not is_filler(answer.text)), answers[0])
