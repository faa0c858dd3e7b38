"""FT and FT+L, the paper's baselines: Adam on one MLP's output projection, free or within an L∞ ball."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from inspector.editing.methods.locate_edit.contexts import Contexts
from inspector.editing.methods.locate_edit.optimiser import descend
from inspector.editing.results import Optimisation
from inspector.jobs import Job, labelled

RATE = 5e-4
LEARNT = 0.01


def fine_tune(contexts: Contexts, steps: int, radius: float = math.inf) -> Job[tuple[Tensor, Optimisation]]:
    """The change to the projection, as [out, in]. No weight moves by more than `radius`."""
    yield from labelled(contexts.record(), "Reading the prompt")
    change = torch.zeros(contexts.states.shape[1], contexts.keys.shape[1], device=contexts.keys.device)

    def objective() -> tuple[Tensor, Tensor]:
        target, _ = contexts.run(lambda keys, values: values + functional.linear(keys.float(), change).to(values.dtype))
        return -target.mean(), target

    optimisation = yield from descend(
        contexts.model, change, objective, lambda each: each.clamp_(-radius, radius), RATE, steps, LEARNT
    )
    return change, optimisation
