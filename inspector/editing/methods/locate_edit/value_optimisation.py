"""Finding the value to store: the change at the subject that makes the target likely in every context."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from inspector.editing.methods.locate_edit.contexts import Contexts
from inspector.editing.methods.locate_edit.optimiser import descend
from inspector.editing.results import Optimisation
from inspector.jobs import Job

# Lengths are shares of the hidden state's own at the subject, so that they suit every family and layer.
STEP_LENGTH = 0.3
# Harm to other text grows with the square of the length, so the limit is tight, and eases only for a stubborn fact.
FIRST_LIMIT, LAST_LIMIT, PATIENCE, EASING = 0.85, 1.5, 8, 0.04
DECAY = 0.6
KL_WEIGHT = 0.0625
LEARNT = 0.05  # the target's loss per token at which to stop
# ROME's two aids. The first teaches a loose wording too, until its loss is small enough. The second gets only part of
# the change, as a lookalike would, and is to stay as it was: so the edit works as a switch, not as a slope.
LOOSE_WEIGHT, LOOSE_LOSS = 0.4, 0.7
WEAKENED, WEAK_WEIGHT, WEAK_RISE = 0.45, 0.3, 1.5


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
    strength = 1 - (1 - WEAKENED) * contexts.in_last_aid
    unedited: list[Tensor] = []  # from the first run, where delta is zero

    def add_delta(keys: Tensor, values: Tensor) -> Tensor:
        shares = share(keys.float()).flatten() * strength
        return values + (shares.view(*keys.shape[:-1], 1) * delta).to(values.dtype)

    def objective() -> tuple[Tensor, Tensor]:
        targets, essence = contexts.run(add_delta)
        target, aids = targets[: contexts.taught], targets[contexts.taught :]
        unedited[:] = unedited or [essence.detach(), aids.detach()]
        drift = (essence.exp() * (essence - unedited[0])).sum()
        # The user's own prompt counts as much as all the contexts together.
        loss = -(target.mean() + target[0].mean()) / 2 + KL_WEIGHT * drift + DECAY * (before + delta).norm() / scale
        if len(aids):
            loss = loss + LOOSE_WEIGHT * (-aids[0].mean() - LOOSE_LOSS).relu()
            loss = loss + WEAK_WEIGHT * (aids[1, 0] - unedited[1][1, 0] - WEAK_RISE).relu()
        return loss, target

    taken = itertools.count(1)

    def shorten(values: Tensor) -> None:
        total, limit = before + values, min(FIRST_LIMIT + EASING * max(next(taken) - PATIENCE, 0), LAST_LIMIT)
        values.copy_(total * (limit * scale / total.norm()).clamp(max=1) - before)

    rate = STEP_LENGTH * scale / math.sqrt(len(delta))
    return delta, (yield from descend(contexts.model, delta, objective, shorten, rate, steps, LEARNT))
