"""Finding the value to store: the change δ at the subject that makes the target likely in every context.

L(δ) = −log P(target) + kl_weight · KL(P ‖ P₀ after the subject alone) + length_penalty · |δ| / |h|
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from inspector.editing.methods.locate_edit.contexts import Contexts
from inspector.editing.methods.locate_edit.editor import LocateAndEdit
from inspector.editing.methods.locate_edit.optimiser import descend
from inspector.editing.results import Optimisation
from inspector.jobs import Job


class AuxiliaryLoss(NamedTuple):
    """On ROME's two auxiliary prompts.

    The first teaches a loose wording too, until its loss is small enough. The second gets only part of the change, as a
    lookalike would, and is to stay as it was: so the edit works as a switch, not as a slope.
    """

    loose_weight: float = 0
    loose_loss: float = 0
    weakened_share: float = 1
    weakened_weight: float = 0
    weakened_rise: float = 0  # in log-probability


NO_AUXILIARY_LOSS = AuxiliaryLoss()


def optimise_value(
    contexts: Contexts,
    editor: LocateAndEdit,
    share: Callable[[Tensor], Tensor],
    earlier: Tensor | None = None,
    auxiliary: AuxiliaryLoss = NO_AUXILIARY_LOSS,
) -> Job[tuple[Tensor, Optimisation]]:
    """δ as [out]. Each token gets `share(its key)` of it.

    Its length is limited together with any `earlier` change, or repeated edits to one subject would compound until they
    wreck the model.
    """
    delta = torch.zeros_like(contexts.states[0])
    before = torch.zeros_like(delta) if earlier is None else earlier
    scale = float((contexts.states - before).norm(dim=1).median())  # |h|
    strength = 1 - (1 - auxiliary.weakened_share) * contexts.in_weakened  # [slot]
    unedited: list[Tensor] = []  # from the first run, where delta is zero
    steps_taken = itertools.count(1)

    def add_delta(keys: Tensor, values: Tensor) -> Tensor:
        shares = share(keys.float()).flatten() * strength
        return values + (shares.view(*keys.shape[:-1], 1) * delta).to(values.dtype)

    def objective() -> tuple[Tensor, Tensor]:
        targets, essence = contexts.run(add_delta)  # [context, token], [vocabulary]
        target = targets[: contexts.trained]
        extra = targets[contexts.trained :]
        if not unedited:
            unedited.extend([essence.detach(), extra.detach()])
        essence_before, extra_before = unedited
        kl = (essence.exp() * (essence - essence_before)).sum()
        likelihood = (target.mean() + target[0].mean()) / 2  # the user's prompt counts as much as all contexts together
        loss = -likelihood + editor.kl_weight * kl + editor.length_penalty * (before + delta).norm() / scale
        if len(extra):
            loose_excess = -extra[0].mean() - auxiliary.loose_loss
            weakened_excess = extra[1, 0] - extra_before[1, 0] - auxiliary.weakened_rise
            loss = loss + auxiliary.loose_weight * loose_excess.relu()
            loss = loss + auxiliary.weakened_weight * weakened_excess.relu()
        return loss, target

    def shorten(values: Tensor) -> None:
        overdue = max(next(steps_taken) - editor.patience, 0)
        limit = min(editor.first_limit + editor.easing * overdue, max(editor.last_limit, editor.first_limit))
        total = before + values
        values.copy_(total * (limit * scale / total.norm()).clamp(max=1) - before)

    learning_rate = editor.step_length * scale / math.sqrt(len(delta))
    descent = descend(contexts.model, delta, objective, shorten, learning_rate, editor.steps, editor.stop_loss)
    return delta, (yield from descent)
