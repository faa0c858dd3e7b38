"""ROME: Meng, Bau, Andonian and Belinkov 2022, "Locating and Editing Factual Associations in GPT".

An MLP's output projection W is read as a memory from keys k to values v. The subject's key k* gets a new value v*:

    W' = W + Λ (C⁻¹ k*)ᵀ,   Λ = (v* − W k*) / ((C⁻¹ k*)ᵀ k*)
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from inspector.editing.contexts import Contexts
from inspector.editing.keys import unwhitened, whitened
from inspector.editing.results import Optimisation
from inspector.editing.values import optimise_value
from inspector.jobs import Job, labelled

OWN_SLACK = 0.1  # how loosely the subject's keys in different contexts must get the same share of the update


def rome(
    own_keys: Tensor,
    other_keys: Tensor,
    slack: Sequence[float],
    c_factor: Tensor | None,
    moved: Callable[[Tensor], Tensor],
    steps: int,
    contexts: Contexts,
) -> Job[tuple[Tensor, Tensor, Optimisation]]:
    """Λ and C⁻¹k*, whose outer product is the update.

    `own_keys` are the subject's in many contexts, and `other_keys`, each with its `slack`, are to be left alone.
    `c_factor` is C's Cholesky factor; None takes C = I. `moved(k)` is how far earlier edits have moved k's value.
    """
    k_star = own_keys.mean(dim=0)
    c_inv_k = k_star if c_factor is None else _solve(c_factor, own_keys, other_keys, slack)
    response = c_inv_k @ k_star
    gate = c_inv_k / response
    yield from labelled(contexts.record(), "Reading the subject's state")
    # Each token gets the share that the real update will give it, so the loss seen here is the edited model's.
    delta, optimisation = yield from optimise_value(contexts, lambda keys: keys @ gate, moved(k_star), steps)
    return delta / response, c_inv_k, optimisation  # delta is v* − W k*


def _solve(factor: Tensor, own: Tensor, others: Tensor, slack: Sequence[float]) -> Tensor:
    """C⁻¹k* up to its scale, with each of the keys added to C at a weight inverse to its slack.

    By Woodbury's identity, that is the direction that ordinary text feels least among those that give the subject's own
    keys about 1 and the others about 0.
    """
    keys = whitened(factor, torch.cat([own, others]))
    gram = keys @ keys.T
    gram.diagonal().add_(keys.new_tensor([*[OWN_SLACK] * len(own), *slack]) * gram.diagonal()[: len(own)].mean())
    weights = torch.linalg.solve(gram, keys.new_tensor([1] * len(own) + [0] * len(others)))
    return unwhitened(factor, (weights @ keys)[None])[0]
