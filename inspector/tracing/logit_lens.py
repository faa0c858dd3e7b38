"""Looking into the clean run: the logit lens on every state, and where attention heads look."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from inspector.jobs import Job, Progress
from inspector.models import unembedding
from inspector.models.hooks import changed_output
from inspector.models.model import LanguageModel
from inspector.models.prediction import predict
from inspector.text.prompts import Answer, Prompt
from inspector.text.tokenizer import BROKEN
from inspector.tracing.results import KINDS, Floats, Lens, LensReadout

WORDS = 5
STATES_AT_ONCE = 128


def _states(model: LanguageModel, prompt: Prompt) -> Tensor:
    """Each block's output, and what its MLP and its attention add to it: [kind, token, layer, width]."""
    found: list[list[Tensor]] = [[] for _ in KINDS]

    def note(kept: list[Tensor], _: Tensor, states: Tensor) -> Tensor:
        kept.append(states.flatten(0, -2).clone())
        return states

    with ExitStack() as hooks:
        for layer in range(model.info.layers):
            attention, mlp = model.added(layer)
            for kept, module in zip(found, (model.block(layer), mlp, attention), strict=True):
                hooks.enter_context(changed_output(module, partial(note, kept)))
        model.network.base_model(model.tensor([prompt.ids]), use_cache=False)
    return torch.stack([torch.stack(kept, dim=1) for kept in found])


def lens(model: LanguageModel, prompt: Prompt, answer: Answer | None = None) -> Job[Lens]:
    """Read every state as if it were the last, through the final norm and the output head."""
    _ = model.family  # refuses what cannot be traced
    answer = answer or predict(model, prompt, 1)[0].answer
    states = _states(model, prompt)
    flat = states.flatten(0, 2)
    parts = []
    for start in range(0, len(flat), STATES_AT_ONCE):
        log_p = unembedding.log_distribution(model, flat[start : start + STATES_AT_ONCE])
        top = log_p.topk(WORDS)
        parts.append((top.indices, top.values.exp(), log_p[:, answer.ids[0]].exp()))
        yield Progress("Reading the states through the logit lens", start / len(flat))
    # [kind, token, layer, rank] twice, then [kind, token, layer]
    ids, probabilities, of_answer = (
        torch.cat(pieces).unflatten(0, states.shape[:3]).cpu().numpy() for pieces in zip(*parts, strict=True)
    )
    readouts = map(LensReadout, _words(model, ids), probabilities.astype(float), of_answer.astype(float))
    return Lens(prompt, answer, dict(zip(KINDS, readouts, strict=True)))


def _words(model: LanguageModel, ids: NDArray[np.int64]) -> NDArray[np.object_]:
    """Each token's text, in the shape of `ids`."""
    distinct, index = np.unique(ids, return_inverse=True)
    lead = model.tokenizer.encode("a")  # some tokenizers drop a leading space at the start of a text
    texts = [model.tokenizer.continuation(lead, [token]).replace(BROKEN, "…") for token in distinct.tolist()]
    words: NDArray[np.object_] = np.array(texts, dtype=object)[index.reshape(ids.shape)]
    return words


def attention_weights(model: LanguageModel, prompt: Prompt, layer: int) -> Floats:
    """[head, token, token looked at]."""
    found: list[Tensor] = []
    attention = model.block(layer).get_submodule(model.family.attention_out.rpartition(".")[0])
    with attention.register_forward_hook(lambda _module, _inputs, outputs: found.extend(outputs[1:])):
        model.network.base_model(model.tensor([prompt.ids]), use_cache=False, output_attentions=True)
    weights = next(output for output in found if isinstance(output, Tensor) and output.ndim == 4)
    return np.asarray(weights[0].float().cpu(), dtype=float)
