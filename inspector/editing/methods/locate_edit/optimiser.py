"""The gradient descent that all editors share: step until the target is learnt."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from inspector.editing.results import Optimisation
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress
from inspector.models.model import LanguageModel
from inspector.models.runtime.cuda_graphs import repeatedly


def descend(
    model: LanguageModel,
    parameter: Tensor,
    objective: Callable[[], tuple[Tensor, Tensor]],
    constrain: Callable[[Tensor], object],
    learning_rate: float,
    steps: int,
    stop_loss: float,
    momentum: float = 0.9,
    varies: bool = False,
) -> Job[Optimisation]:
    """Run Adam on `parameter`, in place, until the target's loss per token is under `stop_loss`.

    `objective` gives the loss, and the target's log-probabilities as [context, token] with the user's prompt first.
    `constrain` brings the parameter back within its bounds after each step. An objective that `varies` from step to
    step cannot be replayed.
    """
    optimiser = torch.optim.Adam(
        [parameter.requires_grad_()], lr=learning_rate, betas=(momentum, 0.999), fused=not parameter.is_mps
    )

    def gradient_of(loss: Tensor) -> Tensor:
        return torch.autograd.grad(loss, parameter)[0]

    @torch.enable_grad()
    def evaluate() -> tuple[Tensor, Tensor]:
        """The target's log-probabilities, and the loss on a CPU or its gradient on a GPU.

        A GPU replays both passes as one graph. A CPU is spared the backward pass of the last step.
        """
        loss, target = objective()
        return target.detach(), loss if parameter.is_cpu else gradient_of(loss)

    history = []
    for step, (target, pending) in enumerate(repeatedly(evaluate, model.device, not (model.offloaded or varies))):
        per_context = target.mean(dim=1).tolist()
        if not all(map(math.isfinite, per_context)):
            raise InspectorError("The optimisation gave numbers that are not finite, so nothing was changed.")
        mean = sum(per_context) / len(per_context)
        history.append(math.exp(mean * target.shape[1]))
        so_far = Optimisation(tuple(history), steps)
        is_learnt = step > 0 and max(-mean, -per_context[0]) < stop_loss  # overall, and on the user's own prompt
        if is_learnt or step == steps:
            break
        parameter.grad = gradient_of(pending) if parameter.is_cpu else pending
        optimiser.step()
        constrain(parameter.data)
        yield Progress(f"Learning the new answer, step {step + 1}", (step + 1) / steps, so_far)
    parameter.requires_grad_(False)
    return so_far
