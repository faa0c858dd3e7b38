"""Finding the value to store: the change at the subject that makes the target likely in every context."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from inspector.editing.contexts import Contexts
from inspector.editing.descent import descend
from inspector.editing.results import Optimisation
from inspector.jobs import Job

# Lengths are shares of the hidden state's own at the subject, so that they suit every family and layer.
STEP_LENGTH = 0.3
MAX_LENGTH = 1.5
DECAY = 0.05
KL_WEIGHT = 0.0625
LEARNT = 0.05  # the target's loss per token at which to stop


def optimise_value(
    contexts: Contexts, share: Callable[[Tensor], Tensor], earlier: Tensor | None, steps: int
) -> Job[tuple[Tensor, Optimisation]]:
    """The change of value that teaches the target and leaves the subject's essence alone.

    Each token gets `share(its key)` of it. Its length is limited together with any `earlier` change, or repeated edits
    to one subject would compound until they wreck the model.
    """
    delta = torch.zeros_like(contexts.states[0])
    before = torch.zeros_like(delta) if earlier is None else earlier
    scale = float((contexts.states - before).norm(dim=1).median())
    unedited: list[Tensor] = []  # what follows the subject alone, from the first run, where delta is zero

    def add_delta(keys: Tensor, values: Tensor) -> Tensor:
        return values + (share(keys.float()).view(*keys.shape[:-1], 1) * delta).to(values.dtype)

    def objective() -> tuple[Tensor, Tensor]:
        target, essence = contexts.run(add_delta)
        unedited[:] = unedited or [essence.detach()]
        drift = (essence.exp() * (essence - unedited[0])).sum()
        # The user's own prompt counts as much as all the contexts together.
        loss = -(target.mean() + target[0].mean()) / 2 + KL_WEIGHT * drift + DECAY * (before + delta).norm() / scale
        return loss, target

    def shorten(values: Tensor) -> None:
        total = before + values
        values.copy_(total * (MAX_LENGTH * scale / total.norm()).clamp(max=1) - before)

    rate = STEP_LENGTH * scale / math.sqrt(len(delta))
    return delta, (yield from descend(delta, objective, shorten, rate, steps, LEARNT))
