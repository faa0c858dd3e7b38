"""Two ways to read the answer in restored runs: the planned partial pass, and plain hooks."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor

from inspector.jobs import Steps
from inspector.models import unembedding
from inspector.models.hooks import changed_input, changed_output, only_at
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import PackedPass, embed
from inspector.tracing.patching.plan import LayerPlan, first_states
from inspector.tracing.patching.setup import CLEAN, CORRUPTED, RESTORED, Patch, PromptPair
from inspector.tracing.results import Floats


def _embed_with_noise(model: LanguageModel, fact: PromptPair, noise: Tensor) -> Tensor:
    """The states that `plan.first_states` numbers: [sample, state, width]."""
    clean, other = np.array(fact.request.inputs), np.array(fact.corrupted.inputs)
    changed = np.tile(np.flatnonzero(first_states(fact)[CORRUPTED] >= len(clean)), 1 + fact.redrawn)
    ids, positions = (
        np.tile(np.concatenate(parts), (len(noise), 1))
        for parts in ((clean, other[changed]), (np.arange(len(clean)), changed))
    )

    def corrupt(_: Tensor, embeddings: Tensor) -> Tensor:
        embeddings.view(*positions.shape, -1)[:, len(clean) :][:, : noise.shape[1]] += noise
        return embeddings

    with changed_output(model.embedding, corrupt):
        return embed(model, ids, positions).view(*positions.shape, -1)


def _restore_heads(model: LanguageModel, heads: Tensor, samples: int, mixed: Tensor) -> Tensor:
    by_head = mixed.reshape(samples, -1, model.heads, mixed.shape[-1] // model.heads).clone()
    by_head[:, heads[:, 0], heads[:, 2]] = by_head[:, heads[:, 1], heads[:, 2]]
    return by_head.view(mixed.shape)


def planned_pass(model: LanguageModel, fact: PromptPair, plans: Iterable[LayerPlan], noise: Tensor) -> Steps[Floats]:
    samples = len(noise)
    hidden = _embed_with_noise(model, fact, noise)
    for layer, plan in enumerate(plans):
        run = PackedPass(model, plan.packing, samples)
        with ExitStack() as stack:
            for module, selection in (model.mlp(layer), plan.mlp), (model.attention_out(layer), plan.attention):
                if selection:
                    stack.enter_context(
                        only_at(module, model.tensor(selection.computed), model.tensor(selection.source))
                    )
            if len(plan.heads):
                restore = partial(_restore_heads, model, model.tensor(plan.heads), samples)
                stack.enter_context(changed_input(model.attention_out(layer), restore))
            hidden, _ = run.block(layer, hidden.index_select(1, model.tensor(plan.inputs)))
        yield ((layer + 1) / (model.info.layers + 1)) ** 2  # higher layers have more distinct states

    read = np.column_stack([plan.read, plan.read[:, 0]])  # the foil is read where the answer's first token is
    slots, index = np.unique(read, return_inverse=True)
    states = np.arange(samples)[:, None, None] * len(slots) + index.reshape(read.shape)  # [sample, run, token]
    tokens = np.broadcast_to(np.array([*fact.request.continuation, fact.foil]), states.shape)
    final = hidden.index_select(1, model.tensor(slots)).flatten(0, 1)
    log_p = unembedding.log_probabilities(model, final, model.tensor(states.ravel()), model.tensor(tokens.flatten()))
    return _readings(log_p.view(states.shape))


class _PlainRuns:
    """Whole forward passes. The clean and the corrupted one are recorded, for the others to take states from."""

    def __init__(self, model: LanguageModel, fact: PromptPair, noise: Tensor) -> None:
        self.model, self.fact, self.noise = model, fact, noise
        self.sites = {"hidden": model.block, "mlp": model.mlp, "attention": model.attention_out}
        self.recorded: dict[tuple[int, str, int], Tensor] = {}  # by run, site and layer: [sample, token, width]

    def record(self, run: int) -> Floats:
        def note(site: str, layer: int, inputs: Tensor, states: Tensor) -> Tensor:
            self.recorded[run, site, layer] = self._by_token(states).clone()
            if site == "attention" and run == CLEAN:
                self.recorded[run, "heads", layer] = self._by_token(inputs).clone()
            return states

        places = [(site, layer) for site in self.sites for layer in range(self.model.info.layers)]
        return self._run(run, (changed_output(self.sites[site](at), partial(note, site, at)) for site, at in places))

    def restore(self, each: Patch) -> Floats:
        clean_token = int(self.fact.clean_token[each.token])

        def put(source: Tensor, columns: slice, *tensors: Tensor) -> Tensor:
            self._by_token(states := tensors[-1].contiguous())[:, each.token, columns] = source[:, columns]
            return states

        def hooks() -> Iterator[AbstractContextManager[object]]:
            for layer in each.layers:
                module = self.sites[each.kind](layer)
                if each.head is None:
                    yield changed_output(
                        module, partial(put, self.recorded[CLEAN, each.kind, layer][:, clean_token], slice(None))
                    )
                else:
                    source = self.recorded[CLEAN, "heads", layer][:, clean_token]
                    width = source.shape[1] // self.model.heads
                    yield changed_input(module, partial(put, source, slice(each.head * width, (each.head + 1) * width)))
            for layer in range(self.model.info.layers) if each.frozen else ():
                source = self.recorded[CORRUPTED, str(each.frozen), layer][:, each.token]
                yield changed_output(self.sites[str(each.frozen)](layer), partial(put, source, slice(None)))

        return self._run(RESTORED, hooks(), severed=bool(each.frozen))

    def _by_token(self, states: Tensor) -> Tensor:
        return states.view(len(self.noise), -1, states.shape[-1])  # OPT flattens the tokens in its MLP

    def _run(self, run: int, hooks: Iterable[AbstractContextManager[object]], severed: bool = False) -> Floats:
        model, request = self.model, self.fact.request if run == CLEAN else self.fact.corrupted

        def corrupt(_: Tensor, embeddings: Tensor) -> Tensor:
            embeddings[:, slice(*self.fact.subject)] += self.noise.chunk(1 + self.fact.redrawn, dim=1)[
                -1 if severed else 0
            ]
            return embeddings

        with ExitStack() as stack:
            for hook in itertools.chain([changed_output(model.embedding, corrupt)] if run != CLEAN else [], hooks):
                stack.enter_context(hook)
            logits = model.network(model.tensor([request.inputs] * len(self.noise)), use_cache=False).logits
        log_p = logits[:, len(request.context) - 1 :].float().log_softmax(dim=-1)
        return _readings(log_p[:, [*range(log_p.shape[1]), 0], [*request.continuation, self.fact.foil]])


def plain_pass(model: LanguageModel, fact: PromptPair, patches: Sequence[Patch], noise: Tensor) -> Steps[Floats]:
    """One whole forward pass per restoration."""
    runs = _PlainRuns(model, fact, noise)
    readings = [runs.record(CLEAN), runs.record(CORRUPTED)]
    for done, each in enumerate(patches, 1):
        readings.append(runs.restore(each))
        yield done / len(patches)
    return np.stack(readings, axis=1)


def _readings(log_p: Tensor) -> Floats:
    """The answer's probability and the logit difference, from the answer's tokens and the foil on the last axis."""
    values = log_p.cpu().to(torch.float64)
    readings: Floats = torch.stack(
        [values[..., :-1].sum(dim=-1).exp(), values[..., 0] - values[..., -1]], dim=-1
    ).numpy()
    return readings
