"""The output head, applied only to the states at which a probability is read."""

from collections.abc import Sequence
from operator import attrgetter

import torch
from torch import Tensor

from inspector.models.model import LanguageModel
from inspector.models.runtime.kernels import linear

# Logits held at once. On a CPU they stay in its cache, which is far faster than writing out the whole vocabulary.
_CPU_LOGITS = 1 << 20
_GPU_LOGITS = 1 << 26


def _normed(model: LanguageModel, hidden: Tensor) -> Tensor:
    for path in model.family.before_head:
        if (module := attrgetter(path)(model.network)) is not None:
            hidden = module(hidden)
    return hidden


def _capped(model: LanguageModel, logits: Tensor) -> Tensor:
    if model.logit_cap is None:
        return logits.float()
    return (logits.float() / model.logit_cap).tanh() * model.logit_cap


def log_distribution(model: LanguageModel, hidden: Tensor) -> Tensor:
    """Log-probabilities of every token after the last block's outputs: [..., vocabulary]."""
    return _capped(model, model.network.get_output_embeddings()(_normed(model, hidden))).log_softmax(dim=-1)


def directions(model: LanguageModel, tokens: Sequence[int]) -> Tensor:
    """Tokens' output embeddings as [token, width]: the directions in which a hidden state says them."""
    rows: Tensor = model.network.get_output_embeddings().weight[list(tokens)].float()
    for path in reversed(model.family.before_head):
        if isinstance(module := attrgetter(path)(model.network), torch.nn.Linear):  # OPT's narrow embeddings
            rows = rows @ module.weight.float()
    return rows


def log_probabilities(
    model: LanguageModel, hidden: Tensor, states: Tensor, tokens: Tensor, likeliest: bool = False
) -> Tensor:
    """For each i, the log-probability of `tokens[i]` after `hidden[states[i]]`. `hidden` is [state, width].

    With `likeliest`, each value has the likeliest token's id beside it: [i, 2].
    """
    head = model.network.get_output_embeddings()
    normed = _normed(model, hidden)
    budget = _CPU_LOGITS if hidden.is_cpu else _GPU_LOGITS
    step = max(budget // len(hidden) // 64 * 64, 512)
    chosen = hidden.new_zeros(len(tokens), dtype=torch.float32)  # [i]: the logit of each token

    # The softmax is taken in slices of the vocabulary. Each gives one [state] to each list.
    peaks: list[Tensor] = []
    sums: list[Tensor] = []
    peak_tokens: list[Tensor] = []
    for start in range(0, len(head.weight), step):
        bias = None if head.bias is None else head.bias[start : start + step]
        logits = _capped(model, linear(normed, head.weight[start : start + step], bias))  # [state, step]
        in_slice = logits[states, (tokens - start).clamp(0, logits.shape[1] - 1)]
        chosen = torch.where(tokens >= start, in_slice, chosen)
        peaks.append(logits.amax(dim=1))
        if likeliest:
            peak_tokens.append(logits.argmax(dim=1) + start)
        sums.append(logits.sub_(peaks[-1][:, None]).exp_().sum(dim=1))

    # Subtract the peak first: Pythia's logits are near 800, where fp32 has few digits left.
    slice_peaks = torch.stack(peaks)  # [slice, state]
    peak = slice_peaks.amax(dim=0)
    total = (torch.stack(sums) * (slice_peaks - peak).exp()).sum(dim=0)
    values = chosen - peak[states] - total.log()[states]
    if not likeliest:
        return values
    best = torch.stack(peak_tokens).gather(0, slice_peaks.argmax(dim=0, keepdim=True))[0]
    return torch.stack([values, best[states].float()], dim=1)
