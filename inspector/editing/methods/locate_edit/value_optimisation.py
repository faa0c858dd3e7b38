"""Finding the value to store: the change δ at the subject that makes the target likely in every context.

    L(δ) = −log P(o* | context + prompt) + kl_weight · KL(P(· | subject) ‖ P₀(· | subject)) + length_penalty · |δ| / |h|

This is the ROME paper's equation 4, with a penalty on the length. o* is the target, P₀ is the model without δ, and h is
the hidden state at the subject.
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

    def added_to(self, loss: Tensor, log_p: Tensor, log_p0: Tensor) -> Tensor:
        """`log_p` and `log_p0` are the target's, with and without δ: [auxiliary prompt, token]."""
        loose_excess = -log_p[0].mean() - self.loose_loss
        weakened_excess = log_p[1, 0] - log_p0[1, 0] - self.weakened_rise
        return loss + self.loose_weight * loose_excess.relu() + self.weakened_weight * weakened_excess.relu()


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
    delta = torch.zeros_like(contexts.states[0])  # [out]
    before = torch.zeros_like(delta) if earlier is None else earlier
    scale = float((contexts.states - before).norm(dim=1).median())  # |h|
    strength = 1 - (1 - auxiliary.weakened_share) * contexts.in_weakened  # [slot]
    unedited: list[Tensor] = []  # from the first run, where delta is zero
    steps_taken = itertools.count(1)

    def add_delta(keys: Tensor, values: Tensor) -> Tensor:
        shares = share(keys.float()).flatten() * strength  # [slot]
        return values + (shares.view(*keys.shape[:-1], 1) * delta).to(values.dtype)

    def objective() -> tuple[Tensor, Tensor]:
        log_p, log_essence = contexts.run(add_delta)  # [context, token], [vocabulary]
        if not unedited:
            unedited.extend([log_p.detach(), log_essence.detach()])
        log_p0, log_essence0 = unedited
        trained = contexts.trained
        target = log_p[:trained]

        kl = (log_essence.exp() * (log_essence - log_essence0)).sum()
        likelihood = (target.mean() + target[0].mean()) / 2  # the user's prompt counts as much as all contexts together
        length = (before + delta).norm()
        loss = -likelihood + editor.kl_weight * kl + editor.length_penalty * length / scale
        if len(log_p) > trained:
            loss = auxiliary.added_to(loss, log_p[trained:], log_p0[trained:])
        return loss, target

    def shorten(values: Tensor) -> None:
        """Keep |earlier + δ| within limit · |h|."""
        overdue = max(next(steps_taken) - editor.patience, 0)
        limit = min(editor.first_limit + editor.easing * overdue, max(editor.last_limit, editor.first_limit))
        total = before + values
        values.copy_(total * (limit * scale / total.norm()).clamp(max=1) - before)

    # Adam moves each coordinate by about the learning rate, so a step is about step_length · |h| long.
    learning_rate = editor.step_length * scale / math.sqrt(len(delta))
    descent = descend(contexts.model, delta, objective, shorten, learning_rate, editor.steps, editor.stop_loss)
    return delta, (yield from descent)
