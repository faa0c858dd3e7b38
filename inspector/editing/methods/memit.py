"""MEMIT: Meng, Sen Sharma, Andonian, Belinkov and Bau 2022, "Mass-Editing Memory in a Transformer".

Each fact gets a wanted hidden state z at its subject, after the last of a range of layers. Each layer in turn then
takes its share R of what is still missing, for all the facts' keys K at once:

    Δ = R Kᵀ (λC + K Kᵀ)⁻¹
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from inspector.editing.methods.locate_edit.keys import Row, read_ends, unwhitened, whitened
from inspector.editing.results import Update
from inspector.editing.stack import EditStack, Weights
from inspector.jobs import Job, labelled

# λ, as a share of the keys' mean squared length under C⁻¹, so that it suits every model.
STIFFNESS = 0.3


def _least_squares(keys: Tensor, c_factor: Tensor | None) -> Tensor:
    """Kᵀ (λC + K Kᵀ)⁻¹ as [fact, in], by Woodbury's identity, which needs only a solve in the number of facts."""
    own = keys if c_factor is None else whitened(c_factor, keys)
    gram = own @ own.T
    gram.diagonal().add_(STIFFNESS * gram.diagonal().mean())
    solution: Tensor = torch.linalg.solve(gram, own)
    return solution if c_factor is None else unwhitened(c_factor, solution)


def spread(
    stack: EditStack,
    weights_with: Callable[[Sequence[Update]], Weights],
    subjects: Sequence[Sequence[Row]],
    deltas: Tensor,
    layers: Sequence[int],
    statistics: Callable[[int], Job[Tensor | None]],
) -> Job[list[Update]]:
    """The updates that move each subject's state by its row of `deltas`.

    `subjects` holds, for each fact, its contexts up to the subject's last token, the user's own prompt first.
    """
    rows, sizes = [row for own in subjects for row in own], list(map(len, subjects))

    def by_fact(values: Tensor) -> Tensor:
        """The user's own prompt counts as much as all the contexts together."""
        return torch.stack([(own[0] + own.mean(dim=0)) / 2 for own in values.split(sizes)])

    updates: list[Update] = []
    for done, layer in enumerate(layers):
        steps = stack.run_on(weights_with(updates), read_ends(stack.model, rows, layer, layers[-1]))
        read = yield from labelled(steps, f"Writing into layer {layer}", done / len(layers), 1 / len(layers))
        keys, states = map(by_fact, read)
        if not done:
            wanted = states + deltas  # z
        residual = (wanted - states) / (len(layers) - done)  # R
        right = _least_squares(keys, (yield from statistics(layer)))
        updates.append(Update(layer, residual.T.contiguous().cpu().numpy(), right.contiguous().cpu().numpy()))
    return updates
