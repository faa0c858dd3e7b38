"""ROME: Meng, Bau, Andonian and Belinkov 2022, "Locating and Editing Factual Associations in GPT".

An MLP's output projection W is read as a memory from keys k to values v. The subject's key k* gets a new value v*:

    W' = W + Λ (C⁻¹ k*)ᵀ,   Λ = (v* − W k*) / ((C⁻¹ k*)ᵀ k*)
"""

from collections.abc import Callable

import torch
from torch import Tensor

from inspector.editing.methods.locate_edit.contexts import Contexts
from inspector.editing.methods.locate_edit.keys import unwhitened, whitened
from inspector.editing.methods.locate_edit.value_optimisation import optimise_value
from inspector.editing.results import Optimisation
from inspector.jobs import Job, labelled

# The weights in C of the subject's own keys and of its lookalikes', for keys of length 1 under C⁻¹.
OWN_WEIGHT, OTHER_WEIGHT = 10, 3
# Protecting lookalikes may make ordinary text feel the update this many times more. Over many edits that harm adds up,
# so the allowance falls towards the second figure, halfway after the third's number of facts.
FIRST_SPREAD, LAST_SPREAD, HALFWAY = 3, 1.2, 3


def allowed_spread(earlier_facts: int) -> float:
    return LAST_SPREAD + (FIRST_SPREAD - LAST_SPREAD) / (1 + earlier_facts / HALFWAY)


def rome(
    own_keys: Tensor,
    other_keys: Tensor,
    max_spread: float,
    c_factor: Tensor | None,
    moved: Callable[[Tensor], Tensor],
    steps: int,
    contexts: Contexts,
) -> Job[tuple[Tensor, Tensor, Optimisation]]:
    """Λ and C⁻¹k*, whose outer product is the update.

    `own_keys` are the subject's in many contexts, and `other_keys` are to be left alone.
    `c_factor` is C's Cholesky factor; None takes C = I. `moved(k)` is how far earlier edits have moved k's value.
    """
    k_star = own_keys.mean(dim=0)
    c_inv_k = k_star if c_factor is None else _solve(c_factor, own_keys, other_keys, max_spread)
    response = c_inv_k @ k_star
    gate = c_inv_k / response
    yield from labelled(contexts.record(), "Reading the subject's state")
    # Each token gets the share that the real update will give it, so the loss seen here is the edited model's.
    delta, optimisation = yield from optimise_value(contexts, lambda keys: keys @ gate, moved(k_star), steps)
    return delta / response, c_inv_k, optimisation  # delta is v* − W k*


def _solve(factor: Tensor, own: Tensor, others: Tensor, max_spread: float) -> Tensor:
    """C⁻¹k* up to its scale, with the given keys added to C.

    By Woodbury's identity, that is the direction that ordinary text feels least among those that give the subject's own
    keys about 1 and the others about 0. A lookalike that is nearly the subject would cost too much, and counts less.
    """
    keys, count = whitened(factor, torch.cat([own, others])), len(own)
    gram = keys @ keys.T
    unit, wanted = gram.diagonal()[:count].mean(), (torch.arange(len(keys), device=keys.device) < count).float()

    def direction(other_weight: float) -> Tensor:
        slack = unit / torch.where(wanted > 0, OWN_WEIGHT, other_weight)
        found: Tensor = torch.linalg.solve(gram + torch.diag(slack), wanted) @ keys
        return found / (found @ keys[:count].mean(dim=0))

    options = torch.stack([direction(OTHER_WEIGHT / 1.5**step) for step in range(16)])
    spread = options.square().sum(dim=1)
    return unwhitened(factor, options[(spread <= max_spread * spread[-1]).int().argmax()][None])[0]
