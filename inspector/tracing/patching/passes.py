"""Two ways to read the answer in restored runs: the planned partial pass, and plain hooks."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from inspector.jobs import Steps
from inspector.models import unembedding
from inspector.models.hooks import changed_input, changed_output
from inspector.models.model import LanguageModel
from inspector.models.packed.forward import PackedPass, embed
from inspector.models.packed.prefix_tree import Ints
from inspector.tracing.patching.plan import LayerPlan, Selection, first_states
from inspector.tracing.patching.setup import CLEAN, CORRUPTED, RESTORED, Patch, PromptPair
from inspector.tracing.results import Floats


def _embed_with_noise(model: LanguageModel, fact: PromptPair, noise: Tensor) -> Tensor:
    """The states that `plan.first_states` numbers: [sample, state, width]."""
    clean = np.array(fact.request.inputs)
    corrupted = np.array(fact.corrupted.inputs)
    changed = np.flatnonzero(first_states(fact)[CORRUPTED] >= len(clean))
    if fact.redrawn:
        changed = np.tile(changed, 2)
    ids = np.tile(np.concatenate([clean, corrupted[changed]]), (len(noise), 1))  # [sample, state]
    positions = np.tile(np.concatenate([np.arange(len(clean)), changed]), (len(noise), 1))

    def corrupt(_: Tensor, embeddings: Tensor) -> Tensor:
        noised = slice(len(clean), len(clean) + noise.shape[1])
        embeddings.view(*positions.shape, -1)[:, noised] += noise
        return embeddings

    with changed_output(model.embedding, corrupt):
        return embed(model, ids, positions).view(*positions.shape, -1)


def _restore_heads(model: LanguageModel, heads: Tensor, samples: int, mixed: Tensor) -> Tensor:
    """Give single heads their clean output. `mixed` is the input of the attention's output projection."""
    slot, clean_slot, head = heads.unbind(dim=1)
    head_width = mixed.shape[-1] // model.heads
    by_head = mixed.reshape(samples, -1, model.heads, head_width).clone()  # [sample, slot, head, head_width]
    by_head[:, slot, head] = by_head[:, clean_slot, head]
    return by_head.view(mixed.shape)


@contextmanager
def _selected(model: LanguageModel, module: nn.Module, selection: Selection) -> Iterator[None]:
    """Run a sublayer on some slots alone. This goes around any edit's hook on it, whose effect is restored too."""
    computed = model.tensor(selection.computed)
    source = model.tensor(selection.source)
    shapes = []

    def select(x: Tensor) -> Tensor:
        shapes.append(x.shape[:-1])
        return x.reshape(-1, len(source), x.shape[-1]).index_select(1, computed)  # [sample, computed slot, in]

    def hand_out(_: Tensor, output: Tensor) -> Tensor:
        return output.index_select(1, source).view(*shapes.pop(), -1)

    with changed_input(module, select), changed_output(module, hand_out):
        yield


def planned_pass(model: LanguageModel, fact: PromptPair, plans: Iterable[LayerPlan], noise: Tensor) -> Steps[Floats]:
    """Compute each distinct state once. Returns [sample, run, reading]."""
    samples = len(noise)
    hidden = _embed_with_noise(model, fact, noise)
    for layer, plan in enumerate(plans):
        run = PackedPass(model, plan.packing, samples)
        with ExitStack() as stack:
            if len(plan.heads):
                restore = partial(_restore_heads, model, model.tensor(plan.heads), samples)
                stack.enter_context(changed_input(model.attention_out(layer), restore))
            for module, selection in (model.mlp(layer), plan.mlp), (model.attention_out(layer), plan.attention):
                if selection:
                    stack.enter_context(_selected(model, module, selection))
            hidden, _ = run.block(layer, hidden.index_select(1, model.tensor(plan.inputs)))
        yield ((layer + 1) / (model.info.layers + 1)) ** 2  # higher layers have more distinct states

    return _read_answer(model, fact, hidden, plan.read)


def _read_answer(model: LanguageModel, fact: PromptPair, hidden: Tensor, read: Ints) -> Floats:
    """From the last block's output, [sample, slot, width], at the slots `read`, [run, answer token]."""
    samples = len(hidden)
    read = np.column_stack([read, read[:, 0]])  # the foil is read where the answer's first token is
    slots, index = np.unique(read, return_inverse=True)
    states = np.arange(samples)[:, None, None] * len(slots) + index.reshape(read.shape)  # [sample, run, token]
    tokens = np.broadcast_to(np.array([*fact.request.continuation, fact.foil]), states.shape)
    final = hidden.index_select(1, model.tensor(slots)).flatten(0, 1)
    log_p = unembedding.log_probabilities(model, final, model.tensor(states.ravel()), model.tensor(tokens.flatten()))
    return _readings(log_p.view(states.shape))


class _PlainRuns:
    """Whole forward passes. The clean and the corrupted one are recorded, for the others to take states from."""

    def __init__(self, model: LanguageModel, fact: PromptPair, noise: Tensor) -> None:
        self.model = model
        self.fact = fact
        self.noise = noise
        self.sites = {"hidden": model.block, "mlp": model.mlp, "attention": model.attention_out}
        self.recorded: dict[tuple[int, str, int], Tensor] = {}  # by run, site and layer: [sample, token, width]

    def record(self, run: int) -> Floats:
        def note(site: str, layer: int, inputs: Tensor, states: Tensor) -> Tensor:
            self.recorded[run, site, layer] = self._by_token(states).clone()
            if site == "attention" and run == CLEAN:
                self.recorded[run, "heads", layer] = self._by_token(inputs).clone()
            return states

        hooks = (
            changed_output(module_in(layer), partial(note, site, layer))
            for site, module_in in self.sites.items()
            for layer in range(self.model.info.layers)
        )
        return self._run(run, hooks)

    def restore(self, patch: Patch) -> Floats:
        return self._run(RESTORED, self._patching(patch), severed=patch.frozen is not None)

    def _patching(self, patch: Patch) -> Iterator[AbstractContextManager[object]]:
        clean_token = int(self.fact.clean_token[patch.token])
        all_columns = slice(None)

        def put(source: Tensor, columns: slice, *tensors: Tensor) -> Tensor:
            states = tensors[-1].contiguous()  # a module's output or, before it runs, its input
            self._by_token(states)[:, patch.token, columns] = source[:, columns]
            return states

        for layer in patch.layers:
            module = self.sites[patch.kind](layer)
            if patch.head is None:
                source = self.recorded[CLEAN, patch.kind, layer][:, clean_token]
                yield changed_output(module, partial(put, source, all_columns))
            else:
                source = self.recorded[CLEAN, "heads", layer][:, clean_token]
                head_width = source.shape[1] // self.model.heads
                columns = slice(patch.head * head_width, (patch.head + 1) * head_width)
                yield changed_input(module, partial(put, source, columns))
        if patch.frozen:
            for layer in range(self.model.info.layers):
                source = self.recorded[CORRUPTED, patch.frozen, layer][:, patch.token]
                yield changed_output(self.sites[patch.frozen](layer), partial(put, source, all_columns))

    def _by_token(self, states: Tensor) -> Tensor:
        return states.view(len(self.noise), -1, states.shape[-1])  # OPT flattens the tokens in its MLP

    def _run(self, run: int, hooks: Iterable[AbstractContextManager[object]], severed: bool = False) -> Floats:
        model = self.model
        request = self.fact.request if run == CLEAN else self.fact.corrupted
        draws = self.noise.chunk(2 if self.fact.redrawn else 1, dim=1)

        def corrupt(_: Tensor, embeddings: Tensor) -> Tensor:
            embeddings[:, slice(*self.fact.subject)] += draws[-1] if severed else draws[0]
            return embeddings

        with ExitStack() as stack:
            if run != CLEAN:
                stack.enter_context(changed_output(model.embedding, corrupt))
            for hook in hooks:
                stack.enter_context(hook)
            logits = model.network(model.tensor([request.inputs] * len(self.noise)), use_cache=False).logits
        log_p = logits[:, len(request.context) - 1 :].float().log_softmax(dim=-1)
        positions = [*range(log_p.shape[1]), 0]  # the foil is read where the answer's first token is
        return _readings(log_p[:, positions, [*request.continuation, self.fact.foil]])


def plain_pass(model: LanguageModel, fact: PromptPair, patches: Sequence[Patch], noise: Tensor) -> Steps[Floats]:
    """One whole forward pass per restoration."""
    runs = _PlainRuns(model, fact, noise)
    readings = [runs.record(CLEAN), runs.record(CORRUPTED)]
    for done, patch in enumerate(patches, 1):
        readings.append(runs.restore(patch))
        yield done / len(patches)
    return np.stack(readings, axis=1)


def _readings(log_p: Tensor) -> Floats:
    """The answer's probability and the logit difference, from the answer's tokens and the foil on the last axis."""
    values = log_p.cpu().to(torch.float64)
    probability = values[..., :-1].sum(dim=-1).exp()
    logit_difference = values[..., 0] - values[..., -1]
    readings: Floats = torch.stack([probability, logit_difference], dim=-1).numpy()
    return readings
