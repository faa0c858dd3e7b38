"""Key statistics: C, the second moment of what an MLP's output projection is given on ordinary text.

They tell ROME which directions many other words use, so that an edit keeps clear of them.
"""

import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from inspector.editing.methods.locate_edit.sampled_text import sampled_text
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, Steps, labelled
from inspector.models.hooks import changed_output, input_of
from inspector.models.model import LanguageModel, per_model
from inspector.models.packed.prefix_tree import Ints
from inspector.models.runtime import hardware, kernels
from inspector.storage import cache
from inspector.storage.hashing import sha256
from inspector.storage.text import Text, decode_file

# These define the sources of statistics that an edit's settings name, and cached statistics depend on them.
ROW_TOKENS = 32
SAMPLED_ROWS = 512
MAX_TEXT_TOKENS = 100_000

MIN_TEXT_TOKENS = 4096
MAX_TEXT_MB = 1000
MEMORY = 500e6  # bytes of statistics that are held at once
MAX_LOADED = 5  # layers whose statistics stay in memory: as many as MEMIT uses


def read_corpus(path: Path) -> Text:
    """As much of a user's text as is used. Blank lines and the kind of line ending make no difference."""
    text, notes = decode_file(path, MAX_TEXT_MB, characters=10 * MAX_TEXT_TOKENS)
    lines = (line.strip() for line in unicodedata.normalize("NFC", text).splitlines())
    return Text("\n".join(filter(None, lines)), notes)


def _corpus_rows(model: LanguageModel, text: str, path: Path) -> Ints:
    ids = model.tokenizer.encode(text)[:MAX_TEXT_TOKENS]
    if len(ids) < MIN_TEXT_TOKENS:
        raise InspectorError(
            f"{path.name} has {len(ids):,} tokens. Key statistics need at least {MIN_TEXT_TOKENS:,}, "
            "or about six pages of prose."
        )
    return np.array(ids[: len(ids) // ROW_TOKENS * ROW_TOKENS]).reshape(-1, ROW_TOKENS)


def ordinary_rows(model: LanguageModel) -> Job[Ints]:
    return labelled(sampled_text(model, SAMPLED_ROWS, ROW_TOKENS), "Sampling text for key statistics (once per model)")


def key_width(model: LanguageModel) -> int:
    return kernels.matrix_shape(model.mlp_out(0))[1]


def second_moments(model: LanguageModel, layers: Sequence[int], rows: Ints, batch_tokens: int) -> Steps[list[Tensor]]:
    """For each layer, in rising order, the mean of k kᵀ over all tokens of `rows`."""
    size = key_width(model)
    totals = [torch.zeros(size, size, device=model.device) for _ in layers]

    def add(total: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        columns = keys.reshape(-1, size).float().T.contiguous()  # [in, token]
        total += kernels.linear(columns, columns)  # K Kᵀ
        return values

    step_tokens = 2 * batch_tokens // (1 + len(layers))  # each layer adds to a step's time
    step = max(step_tokens // rows.shape[1], 1)
    for start in range(0, len(rows), step):
        run = partial(model.network.base_model, model.tensor(rows[start : start + step]), use_cache=False)
        with ExitStack() as hooks:
            for layer, total in zip(layers[:-1], totals, strict=False):
                hooks.enter_context(changed_output(model.mlp_out(layer), partial(add, total)))
            keys = input_of(model.mlp_out(layers[-1]), run)
        add(totals[-1], keys, keys)
        yield min((start + step) / len(rows), 1)
    return [total.div_(rows.size) for total in totals]


def with_start_tokens(model: LanguageModel, rows: Ints) -> Ints:
    """Put the start token before the rows. Where prompts may come without one, every other row does too."""
    started = np.column_stack([np.full(len(rows), model.tokenizer.start_id), rows[:, :-1]])
    if not model.tokenizer.adds_start:
        started[::2] = rows[::2]
    return started


def cholesky_factor(moment: Tensor, ridge: float) -> Tensor:
    """L, where L Lᵀ = C + ridge · median(diag C) · I."""
    moment = (moment if moment.is_cuda else moment.cpu()).double()  # MPS has no fp64
    moment.diagonal().add_(ridge * moment.diagonal().median())
    failed = moment.new_zeros((), dtype=torch.int32)
    factor, _ = torch.linalg.cholesky_ex(moment.mT, out=(moment.mT, failed))  # in place, as it is symmetric
    if failed or not factor.sum().isfinite():
        raise InspectorError("These key statistics are degenerate. Use a more varied text, or another layer.")
    return torch.as_tensor(factor).to(torch.float32, memory_format=torch.contiguous_format)


@per_model
def _in_memory(model: LanguageModel) -> dict[str, Tensor]:
    return {}


def _computed(
    model: LanguageModel, layer: int, keys: dict[int, str], ridge: float, rows: Ints
) -> Job[NDArray[np.float32]]:
    """`layer`'s factor. Those of all layers in `keys` go into the cache."""
    layers = sorted(keys)
    hardware.release_memory()
    work = partial(second_moments, model, layers, with_start_tokens(model, rows))
    steps = hardware.shrinking(work, hardware.chunk_tokens(model.device, model.info.width), model.device)
    noun = "layers" if len(layers) > 1 else "layer"
    message = f"Computing key statistics for {noun} {', '.join(map(str, layers))} (once)"
    moments = yield from labelled(steps, message, 0, 0.9)
    for done, own_layer in enumerate(layers, 1):
        hardware.release_memory()
        factor = cholesky_factor(moments.pop(0), ridge).cpu().numpy()
        yield Progress(message, 0.9 + 0.1 * (done - 0.5) / len(layers))
        cache.store(model.info.fingerprint, keys[own_layer], factor)
        if own_layer == layer:
            wanted = factor
        yield Progress(message, 0.9 + 0.1 * done / len(layers))
    return wanted


def key_statistics(
    model: LanguageModel, layer: int, ridge: float, corpus: Path | None = None, later: Sequence[int] = ()
) -> Job[Tensor]:
    """The Cholesky factor of C, from the cache if it is there. Call it with the original weights live.

    Without a `corpus`, the model writes the text. If C must be computed, so are those of the layers that are needed
    `later`, which share the pass.
    """
    text = read_corpus(corpus).content if corpus else ""
    origin = sha256(text) if corpus else f"{SAMPLED_ROWS} sampled rows"
    fingerprint = model.info.fingerprint

    def key(own_layer: int) -> str:
        return f"key statistics, layer {own_layer}, {model.info.precision}, ridge {ridge}, {origin}"

    loaded = _in_memory(model)
    if key(layer) in loaded:
        return loaded[key(layer)]
    factor_bytes = 4 * key_width(model) ** 2
    room = max(int(MEMORY / factor_bytes), 1)  # in layers
    if (factor := cache.load(fingerprint, key(layer))) is None:
        hardware.release_memory()
        if corpus:
            rows = _corpus_rows(model, text, corpus)
        else:
            rows = yield from ordinary_rows(model)
        missing = [layer, *(other for other in later if other != layer and not cache.has(fingerprint, key(other)))]
        factor = yield from _computed(model, layer, {own: key(own) for own in missing[:room]}, ridge, rows)
    while len(loaded) >= min(room, MAX_LOADED):
        del loaded[next(iter(loaded))]  # the oldest
    loaded[key(layer)] = model.tensor(factor)
    return loaded[key(layer)]
