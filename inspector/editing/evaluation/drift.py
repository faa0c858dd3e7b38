"""How far an edit moves perplexity on text that has nothing to do with it."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from inspector.editing.edited_model import EditedModel
from inspector.jobs import Job, Steps
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel
from inspector.models.scorer import Scorer
from inspector.storage.paths import resource


@cache
def _unrelated_sentences() -> list[str]:
    return resource("unrelated.txt").read_text(encoding="utf-8").splitlines()


def unrelated_loss(model: LanguageModel) -> Steps[float]:
    """The mean loss per token on sentences that no edit is about."""
    requests = []
    for index, sentence in enumerate(_unrelated_sentences()):
        # Half go without a start token where prompts do: an edit can break position 0 alone.
        has_start = model.tokenizer.adds_start or index % 2 == 1
        start = [model.tokenizer.start_id] if has_start else []
        ids = [*start, *model.tokenizer.encode(sentence)][: model.info.context]
        requests.append(Completion(ids[:1], ids[1:]))
    log_p = yield from Scorer(model).score(requests)
    return -float(np.concatenate(log_p).mean())


def unrelated_losses(sides: Sequence[EditedModel], message: str) -> Job[list[float]]:
    losses = []
    for side in sides:
        losses.append((yield from side.run_steps(unrelated_loss(side.model), message)))
    return losses


def perplexity_change(loss_before: float, loss_after: float) -> float:
    """0.01 is a rise of 1%."""
    return math.expm1(min(loss_after - loss_before, 50))  # capped, so that a wrecked model does not overflow
