"""A gate: two added neurons whose difference is 1 at the subject's last token, and 0 at every other token.

With x the MLP's input, the gate opens as u·x rises from t − w/2 to t + w/2:

    g(x) = (act(k (u·x − t + w/2)) − act(k (u·x − t − w/2))) / (k w)

An MLP without biases gets its 1 from a direction c in which all its inputs are nearly alike: c·x ≈ 1.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import nnls
from torch import Tensor

from inspector.editing.added_neurons import AddedNeurons, activation, activations, input_parts
from inspector.editing.methods.locate_edit.covariance import cholesky_factor, ordinary_rows, with_start_tokens
from inspector.editing.methods.locate_edit.keys import unwhitened, whitened
from inspector.jobs import Job, Steps, labelled
from inspector.models.hooks import input_of
from inspector.models.model import LanguageModel
from inspector.models.packed.prefix_tree import Ints
from inspector.models.runtime import hardware, kernels
from inspector.storage import cache

RIDGE = 0.1
RAMP = 0.1  # w
RISE = 16.0  # k w. Every activation is 0 or linear this far from 0, and half precision still resolves it


class InputStatistics(NamedTuple):
    """Of an MLP's input on ordinary text."""

    factor: Tensor  # L, where L Lᵀ is the second moment
    mean: Tensor


def _moments(model: LanguageModel, layer: int, rows: Ints, batch_tokens: int) -> Steps[tuple[Tensor, Tensor]]:
    width = model.info.width
    second = torch.zeros(width, width, device=model.device)
    first = torch.zeros(width, device=model.device)
    step = max(batch_tokens // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        run = partial(model.network.base_model, model.tensor(rows[start : start + step]), use_cache=False)
        columns = input_of(model.projection(layer, 1), run).reshape(-1, width).float().T.contiguous()  # [width, token]
        second += kernels.linear(columns, columns)
        first += columns.sum(dim=1)
        yield min((start + step) / len(rows), 1)
    return second / rows.size, first / rows.size


def input_statistics(model: LanguageModel, layer: int) -> Job[InputStatistics]:
    """From the cache if they are there. Call it with the original weights live."""
    key = f"input statistics, layer {layer}, {model.info.precision}"
    arrays = cache.load_all(model.info.fingerprint, key)
    if not arrays:
        rows = with_start_tokens(model, (yield from ordinary_rows(model)))
        batch_tokens = hardware.chunk_tokens(model.device, model.info.width)
        steps = hardware.shrinking(partial(_moments, model, layer, rows), batch_tokens, model.device)
        second, mean = yield from labelled(steps, f"Computing statistics for layer {layer} (once)")
        arrays = {"factor": cholesky_factor(second, RIDGE).cpu().numpy(), "mean": mean.cpu().numpy()}
        cache.store_all(model.info.fingerprint, key, arrays)
    return InputStatistics(model.tensor(arrays["factor"]), model.tensor(arrays["mean"]))


def separating_direction(factor: Tensor, own: Tensor, others: Tensor, ceiling: float, stiffness: float) -> Tensor:
    """The u that ordinary text feels least, among those with u·x ≥ 1 for `own` inputs and ≤ `ceiling` for `others`.

    This is a support vector machine with a squared hinge, whose dual is a non-negative least-squares problem.
    """
    signed = whitened(factor, torch.cat([own, -others]))  # [input, width]
    margins = np.concatenate([np.ones(len(own)), np.full(len(others), -ceiling)])
    gram = (signed @ signed.T).cpu().double().numpy()
    slack = gram.diagonal()[: len(own)].mean() / stiffness
    root = np.linalg.cholesky(gram + slack * np.eye(len(gram)))
    weights, _ = nnls(root.T, np.linalg.solve(root, margins), maxiter=30 * len(gram))
    direction = unwhitened(factor, torch.from_numpy(weights).to(signed)[None] @ signed)[0]
    return direction / (own @ direction).median()


class Gate(NamedTuple):
    inputs: Tensor  # [part, 2, width]
    biases: Tensor  # [2]
    key: Tensor  # the subject's mean input

    def opening(self, model: LanguageModel, x: Tensor) -> Tensor:
        """g(x) for each of [token, width]."""
        first, second = activations(x, self.inputs, self.biases, activation(model)).unbind(dim=-1)
        return (first - second) / RISE

    def neurons(self, layer: int, subject: str, value: Tensor) -> AddedNeurons:
        """They add g(x) · value."""
        tensors = self.inputs, self.biases, torch.stack([value, -value]) / RISE, self.key[None]
        inputs, biases, outputs, keys = (tensor.cpu().numpy() for tensor in tensors)
        return AddedNeurons(layer, inputs, biases, outputs, [subject], keys)


def gate_at(
    model: LanguageModel, statistics: InputStatistics, own: Tensor, direction: Tensor, threshold: float
) -> Gate:
    steepness = RISE / RAMP  # k
    edges = direction.new_tensor([threshold - RAMP / 2, threshold + RAMP / 2])
    key = own.mean(dim=0)
    if input_parts(model) == 1:
        return Gate(steepness * direction.expand(1, 2, -1), -steepness * edges, key)
    constant = torch.cholesky_solve(statistics.mean[:, None], statistics.factor)[:, 0]
    constant /= constant @ key  # c
    first_part = steepness * (direction - edges[:, None] * constant)
    return Gate(torch.stack([first_part, constant.expand(2, -1)]), torch.zeros_like(edges), key)
