"""Continuing prompts token by token, with any causal language model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import Cache

from inspector.errors import InspectorError
from inspector.jobs import Job, Progress
from inspector.models.decoding import Decoding
from inspector.models.model import LanguageModel
from inspector.text.prompts import Prompt
from inspector.text.tokenizer import BROKEN

type Around = Callable[[], AbstractContextManager[object]]  # entered for each forward pass


def _choose(logits: Tensor, decoding: Decoding, draws: Tensor) -> Tensor:
    """Sample by where each row's uniform draw falls, so that equal seeds give equal text in any batch."""
    if not decoding.sample:
        return logits.argmax(dim=1)
    if 0 < decoding.top_k < logits.shape[1]:
        logits = logits.masked_fill(logits < logits.topk(decoding.top_k).values[:, -1:], -torch.inf)
    cumulative = (logits.float() / decoding.temperature).softmax(dim=1).cumsum_(dim=1)
    thresholds = draws * cumulative[:, -1]  # [row]; rounding leaves the total a little off 1
    return torch.searchsorted(cumulative, thresholds[:, None])[:, 0].clamp(max=logits.shape[1] - 1)


def next_tokens(
    model: LanguageModel,
    rows: Sequence[Sequence[int]],
    decoding: Decoding,
    draws: NDArray[np.float64],
    around: Around = nullcontext,
) -> Iterator[list[int]]:
    """Yield one more token for every row, once for each of the `draws`: [step, row], uniform in (0, 1)."""
    longest = max(map(len, rows))
    ids = model.tensor([[model.tokenizer.start_id] * (longest - len(row)) + list(row) for row in rows])
    mask = model.tensor([[0] * (longest - len(row)) + [1] * len(row) for row in rows])
    cache: dict[str, Any] = {}
    for step_draws in model.tensor(draws.astype(np.float32)):
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        with around():
            output = model.network(
                ids, attention_mask=mask, position_ids=positions, use_cache=True, logits_to_keep=1, **cache
            )
        # The cache goes back in under the name it came out with, which differs between families.
        cache = {name: value for name, value in output.items() if isinstance(value, Cache)}
        chosen = _choose(output.logits[:, -1], decoding, step_draws)[:, None]
        ids = chosen if cache else torch.cat([ids, chosen], dim=1)
        mask = torch.cat([mask, torch.ones_like(chosen)], dim=1)
        yield chosen[:, 0].tolist()


def generate(
    model: LanguageModel, prompts: Sequence[Prompt], decoding: Decoding, around: Around = nullcontext
) -> Job[tuple[str, ...]]:
    """The continuation of each prompt. Partial results are the continuations so far."""
    room = model.info.context - max(len(prompt.ids) for prompt in prompts)
    if decoding.max_tokens > room:
        raise InspectorError(f"This model has room for {room:,} more tokens after the prompt. Ask for no more.")
    draws = np.random.RandomState(decoding.seed).rand(decoding.max_tokens, 1).repeat(len(prompts), axis=1)
    written: list[list[int]] = [[] for _ in prompts]
    unfinished = set(range(len(prompts)))
    texts: tuple[str, ...] = ()
    for step, tokens in enumerate(next_tokens(model, [prompt.ids for prompt in prompts], decoding, draws, around), 1):
        unfinished -= {row for row, token in enumerate(tokens) if token in model.end_ids}
        for row in unfinished:
            written[row].append(tokens[row])
        texts = tuple(
            model.tokenizer.continuation(prompt.ids, ids).rstrip(BROKEN)
            for prompt, ids in zip(prompts, written, strict=True)
        )
        yield Progress("Generating", step / decoding.max_tokens, texts)
        if not unfinished:
            break
    return texts
