"""Key statistics: C, the second moment of what an MLP's output projection is given on ordinary text.

They tell ROME which directions many other words use, so that an edit keeps clear of them.
"""

import hashlib
import unicodedata
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from inspector.editing.methods.locate_edit.sampled_text import sampled_text
from inspector.editing.methods.registry import Statistics
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, Steps, labelled
from inspector.models.hooks import changed_output, input_of
from inspector.models.model import LanguageModel
from inspector.models.packed.prefix_tree import Ints
from inspector.models.runtime import hardware, kernels
from inspector.storage import cache
from inspector.storage.text import read_text

ROW_TOKENS = 32
SAMPLED_ROWS = 512
MIN_TEXT_TOKENS, MAX_TEXT_TOKENS = 4096, 100_000
MAX_TEXT_MB = 1000
RIDGE = 0.1  # of C's median diagonal: a few thousand tokens leave some directions unseen
MEMORY = 500e6  # bytes of statistics that are held at once
MAX_LOADED = 5  # layers whose statistics stay in memory: as many as MEMIT uses


def read_corpus(path: Path) -> str:
    """As much of a user's text as is used. Blank lines and the kind of line ending make no difference."""
    text = unicodedata.normalize("NFC", read_text(path, MAX_TEXT_MB, characters=10 * MAX_TEXT_TOKENS))
    return "\n".join(line.strip() for line in text.splitlines() if line.strip())


def _corpus_rows(model: LanguageModel, text: str, path: Path) -> Ints:
    ids = model.tokenizer.encode(text)[:MAX_TEXT_TOKENS]
    if len(ids) < MIN_TEXT_TOKENS:
        raise InspectorError(
            f"{path.name} has {len(ids):,} tokens. Key statistics need at least {MIN_TEXT_TOKENS:,}, "
            "or about six pages of prose."
        )
    return np.array(ids[: len(ids) // ROW_TOKENS * ROW_TOKENS]).reshape(-1, ROW_TOKENS)


def key_width(model: LanguageModel) -> int:
    projection = model.mlp_out(0)
    return kernels.as_matrix(projection, projection.get_parameter("weight")).shape[1]


def second_moments(model: LanguageModel, layers: Sequence[int], rows: Ints, batch_tokens: int) -> Steps[list[Tensor]]:
    """For each layer, in rising order, the mean of k kᵀ over all tokens of `rows`."""
    size = key_width(model)
    totals = [torch.zeros(size, size, device=model.device) for _ in layers]

    def add(total: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        columns = keys.reshape(-1, size).float().T.contiguous()
        total += kernels.linear(columns, columns)
        return values

    step = max(2 * batch_tokens // (1 + len(layers)) // rows.shape[1], 1)  # each layer adds to a step's time
    for start in range(0, len(rows), step):
        run = partial(model.network.base_model, model.tensor(rows[start : start + step]), use_cache=False)
        with ExitStack() as hooks:
            for layer, total in zip(layers[:-1], totals, strict=False):
                hooks.enter_context(changed_output(model.mlp_out(layer), partial(add, total)))
            keys = input_of(model.mlp_out(layers[-1]), run)
        add(totals[-1], keys, keys)
        yield min((start + step) / len(rows), 1)
    return [total.div_(rows.size) for total in totals]


def _with_start_tokens(model: LanguageModel, rows: Ints) -> Ints:
    """Put the start token before the rows. Where prompts may come without one, every other row does too."""
    started = np.column_stack([np.full(len(rows), model.tokenizer.start_id), rows[:, :-1]])
    if not model.tokenizer.adds_start:
        started[::2] = rows[::2]
    return started


def _factor(moment: Tensor) -> Tensor:
    moment = (moment if moment.is_cuda else moment.cpu()).double()  # MPS has no fp64
    moment.diagonal().add_(RIDGE * moment.diagonal().median())
    failed = moment.new_zeros((), dtype=torch.int32)
    factor, _ = torch.linalg.cholesky_ex(moment.mT, out=(moment.mT, failed))  # in place, as it is symmetric
    if failed or not factor.sum().isfinite():
        raise InspectorError("These key statistics are degenerate. Use a more varied text, or another layer.")
    return torch.as_tensor(factor).to(torch.float32, memory_format=torch.contiguous_format)


def key_statistics(
    model: LanguageModel, layer: int, source: Statistics, later: Sequence[int] = ()
) -> Job[Tensor | None]:
    """The Cholesky factor of C, from the cache if it is there. Call it with the original weights live.

    If it must be computed, so are those of the layers needed `later`, which share the pass.
    """
    if source == "none":
        return None
    text = read_corpus(source) if isinstance(source, Path) else ""
    origin = hashlib.sha256(text.encode()).hexdigest() if isinstance(source, Path) else f"{SAMPLED_ROWS} sampled rows"
    fingerprint, room = model.info.fingerprint, max(int(MEMORY / 4 / key_width(model) ** 2), 1)
    keys = {
        each: f"key statistics, layer {each}, {model.info.precision}, ridge {RIDGE}, {origin}"
        for each in (layer, *later)
    }
    loaded: dict[str, Tensor] = model.memo.setdefault("key statistics", {})
    if keys[layer] in loaded:
        return loaded[keys[layer]]
    stored = cache.load(fingerprint, keys[layer])
    if stored is None:
        hardware.release_memory()
        layers = sorted([each for each in keys if each == layer or not cache.has(fingerprint, keys[each])][:room])
        if isinstance(source, Path):
            rows = _corpus_rows(model, text, source)
        else:
            message = "Sampling text for key statistics (once per model)"
            rows = yield from labelled(sampled_text(model, SAMPLED_ROWS, ROW_TOKENS), message)
        hardware.release_memory()
        work = partial(second_moments, model, layers, _with_start_tokens(model, rows))
        steps = hardware.shrinking(work, hardware.chunk_tokens(model.device, model.info.width), model.device)
        message = f"Computing key statistics for layer{'s' * (len(layers) > 1)} {', '.join(map(str, layers))} (once)"
        moments = yield from labelled(steps, message, 0, 0.9)
        for done, each in enumerate(layers, 1):
            hardware.release_memory()
            factor = _factor(moments.pop(0)).cpu().numpy()
            yield Progress(message, 0.9 + 0.1 * (done - 0.5) / len(layers))
            cache.store(fingerprint, keys[each], factor)
            stored = factor if each == layer else stored
            yield Progress(message, 0.9 + 0.1 * done / len(layers))
    for oldest in list(loaded)[: max(len(loaded) + 1 - min(room, MAX_LOADED), 0)]:
        del loaded[oldest]
    loaded[keys[layer]] = model.tensor(stored)
    return loaded[keys[layer]]
