"""The one interface to all editors: from facts to an `Edit`, which is neither checked nor applied."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from inspector.editing.methods import knowledge_neurons
from inspector.editing.methods import layers as defaults
from inspector.editing.methods.finetune import fine_tune
from inspector.editing.methods.hypernetworks import inference
from inspector.editing.methods.hypernetworks.recipes import trained as training_of
from inspector.editing.methods.locate_edit.contexts import (
    Contexts,
    aiding_prompts,
    prefixes,
    subject_rows,
    training_prompts,
)
from inspector.editing.methods.locate_edit.covariance import key_statistics, read_corpus
from inspector.editing.methods.locate_edit.keys import read_ends
from inspector.editing.methods.locate_edit.lookalikes import lookalikes
from inspector.editing.methods.locate_edit.value_optimisation import optimise_value
from inspector.editing.methods.memit import spread
from inspector.editing.methods.registry import MAX_FACTS, OWN_LAYERS, TRAINED, EditSettings
from inspector.editing.methods.rome import allowed_spread, rome
from inspector.editing.results import Edit, Optimisation, Site, Update, edited_subjects
from inspector.editing.stack import ORIGINAL, EditStack, Weights
from inspector.errors import InspectorError, require_range
from inspector.facts.fact import Fact, TokenizedFact, subjects_of, tokenize_fact
from inspector.jobs import Job, Progress, labelled, retold
from inspector.models.likelihood import partial_pass_works
from inspector.models.model import LanguageModel
from inspector.models.runtime import hardware
from inspector.storage.checkpoint import Arrays, Checkpoint

Computed = tuple[Sequence[Update], Optimisation]

USE_STATISTICS = ("rome", "memit")


def layers_for(model: LanguageModel, settings: EditSettings) -> list[int]:
    """The layers that an edit changes. Refuses a model that cannot be edited."""
    model.mlp_out(0)
    if not partial_pass_works(model):
        raise InspectorError(f"{model.info.name} cannot be edited: its blocks fail the check of the partial pass.")
    if settings.layer is not None:
        require_range("The layer", settings.layer, 0, model.info.layers - 1)
    if settings.method in OWN_LAYERS:
        return list(range(0 if settings.method == "kn" else inference.first_layer(model), model.info.layers))
    layers = defaults.edited_layers(model.info, settings.method, settings.layer)
    return layers[-1:] if model.norms_mlp_output else layers  # shares that pass through norms would not add up


@dataclass(frozen=True)
class _Work:
    """What every editor is given."""

    stack: EditStack
    base: Sequence[Edit]  # the edits to build on
    settings: EditSettings
    layers: Sequence[int]
    checkpoint: Checkpoint | None = None

    @property
    def resumed(self) -> int:
        return self.checkpoint.resumed if self.checkpoint else 0

    @property
    def restored(self) -> Arrays:
        return self.checkpoint.arrays if self.checkpoint else {}

    def keeping(self, state: Callable[[], Arrays]) -> AbstractContextManager[Callable[[], None]]:
        return self.checkpoint.keeping(state) if self.checkpoint else nullcontext(lambda: None)

    def weights_with(self, updates: Sequence[Update]) -> Weights:
        return self.stack.weights_with([*self.base, Edit((), self.settings.method, tuple(updates))])

    def statistics(self, layer: int) -> Job[Tensor | None]:
        return self.stack.run_on(
            ORIGINAL, key_statistics(self.stack.model, layer, self.settings.statistics, self.layers)
        )

    def prefixes(self) -> Job[list[str]]:
        return self.stack.run_on(ORIGINAL, labelled(prefixes(self.stack.model), "Writing contexts"))

    def in_contexts[T](
        self, weights: Weights, tokenized: TokenizedFact, optimise: Callable[[Contexts], Job[T]]
    ) -> Job[T]:
        """Optimise over the prompt's contexts, or over fewer if memory runs out."""
        model = self.stack.model
        words = yield from self.prefixes()
        prompts = training_prompts(model, tokenized, words)
        aids = aiding_prompts(model, tokenized, words) if self.settings.method == "rome" else ()

        def with_first(count: int) -> Job[T]:
            return optimise(Contexts(model, self.layers[-1], prompts[:count], tokenized.target, aids * (count > 1)))

        return (yield from self.stack.run_on(weights, hardware.shrinking(with_first, len(prompts), model.device)))


def _rome(work: _Work, weights: Weights, tokenized: TokenizedFact, index: int) -> Job[Computed]:
    stack, (layer,) = work.stack, work.layers
    c_factor, words = (yield from work.statistics(layer)), (yield from work.prefixes())
    own, others = subject_rows(stack.model, tokenized.prompt, words), lookalikes(stack.model, tokenized.prompt, words)
    steps = read_ends(stack.model, [*own, *others], layer)
    keys, _ = yield from stack.run_on(weights, labelled(steps, "Reading the subject's key"))
    limit = allowed_spread(index + sum(len(edit.facts) for edit in work.base if edit.on))
    moved = partial(stack.moved, weights, layer)
    left, right, optimisation = yield from work.in_contexts(
        weights,
        tokenized,
        partial(rome, keys[: len(own)], keys[len(own) :], limit, c_factor, moved, work.settings.steps),
    )
    return [Update(layer, left[:, None].cpu().numpy(), right[None].cpu().numpy())], optimisation


def _fine_tune(work: _Work, weights: Weights, tokenized: TokenizedFact, index: int, bounded: bool) -> Job[Computed]:
    model, (layer,) = work.stack.model, work.layers
    radius = defaults.radius(model.info) if bounded else math.inf
    job = fine_tune(Contexts(model, layer, [tokenized.prompt], tokenized.target), work.settings.steps, radius)
    change, optimisation = yield from work.stack.run_on(weights, job)
    return [Update(layer, None, change.cpu().numpy())], optimisation


def _knowledge_neurons(work: _Work, weights: Weights, tokenized: TokenizedFact, index: int) -> Job[Computed]:
    model, new = work.stack.model, tokenized.target.ids[0]
    with work.stack.using(weights):
        old = inference.replaced_answer(model, tokenized).ids[0]
    if old == new:
        raise InspectorError("KN changes only an answer's first token, and here the old and the new one are the same.")
    steps = knowledge_neurons.attributions(model, tokenized.prompt, old)
    scores = yield from work.stack.run_on(weights, labelled(steps, "Finding the neurons"))
    if not (found := knowledge_neurons.knowledge_neurons(scores)):
        raise InspectorError("No neuron raises the old answer, so KN has nothing to change.")
    with work.stack.using(weights):
        return knowledge_neurons.redirected(model, tokenized.prompt, found, old, new), Optimisation(neurons=found)


def _trained(work: _Work, weights: Weights, tokenized: TokenizedFact, index: int) -> Job[Computed]:
    model = work.stack.model
    yield Progress("Transforming the gradient")
    with work.stack.using(weights):
        return inference.updates_by(inference.loaded(model, work.settings.method), model, tokenized), Optimisation()


def _numbered[T](job: Job[T], index: int, count: int) -> Job[T]:
    return job if count == 1 else retold(job, f"Fact {index + 1:,} of {count:,}", index / count)


def _in_sequence(
    editor: Callable[[_Work, Weights, TokenizedFact, int], Job[Computed]], work: _Work, lessons: Sequence[TokenizedFact]
) -> Job[Computed]:
    """Each fact is written on top of those before it."""
    if len(lessons) == 1:
        return (yield from editor(work, work.weights_with(()), lessons[0], 0))
    # Totals are kept whole, so that a late fact costs no more than an early one.
    made, totals = _unpacked(work.restored)
    optimisation = Optimisation()
    with work.keeping(lambda: _packed(made, totals)) as advance:
        for index in range(work.resumed, len(lessons)):
            weights = work.weights_with([Update(site.layer, None, total, site.part) for site, total in totals.items()])
            job = editor(work, weights, lessons[index], index)
            updates, optimisation = yield from _numbered(job, index, len(lessons))
            for update in updates:
                change = update.right if update.left is None else update.left @ update.right
                totals[update.site] = totals.get(update.site, 0) + change
                if update.left is not None:
                    made[update.site].append(update)
            advance()
    return [_joined(site, made[site], totals[site]) for site in sorted(totals)], optimisation


def _packed(made: dict[Site, list[Update]], totals: dict[Site, NDArray[np.float32]]) -> Arrays:
    arrays = {}
    for site, total in totals.items():
        arrays[f"{site.layer}.{site.part}.total"] = total
        if made[site]:
            arrays[f"{site.layer}.{site.part}.left"] = np.hstack([u.left for u in made[site] if u.left is not None])
            arrays[f"{site.layer}.{site.part}.right"] = np.vstack([update.right for update in made[site]])
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}


def _unpacked(arrays: Arrays) -> tuple[dict[Site, list[Update]], dict[Site, NDArray[np.float32]]]:
    made, totals = defaultdict(list), {}
    for name in {name.rpartition(".")[0] for name in arrays}:
        site = Site(*map(int, name.split(".")))
        totals[site] = arrays[f"{name}.total"]
        if f"{name}.left" in arrays:
            made[site].append(Update(site.layer, arrays[f"{name}.left"], arrays[f"{name}.right"], site.part))
    return made, totals


def _joined(site: Site, updates: Sequence[Update], total: NDArray[np.float32]) -> Update:
    """As factors while those are the smaller."""
    lefts = [each.left for each in updates if each.left is not None]
    if not lefts or sum(each.shape[1] for each in lefts) * sum(total.shape) > total.size:
        return Update(site.layer, None, total, site.part)
    return Update(site.layer, np.hstack(lefts), np.vstack([each.right for each in updates]), site.part)


def _memit(work: _Work, lessons: Sequence[TokenizedFact]) -> Job[Computed]:
    stack, weights, words = work.stack, work.weights_with(()), (yield from work.prefixes())
    subjects = [subject_rows(stack.model, tokenized.prompt, words) for tokenized in lessons]
    deltas = list(stack.model.tensor(work.restored["deltas"])) if work.resumed else []

    def value(contexts: Contexts) -> Job[tuple[Tensor, Optimisation]]:
        yield from labelled(contexts.record(), "Reading the subject's state")
        return (yield from optimise_value(contexts, lambda _: contexts.at_subject, None, work.settings.steps))

    optimisation = Optimisation()
    with work.keeping(lambda: {"deltas": torch.stack(deltas).cpu().numpy()}) as advance:
        for index in range(work.resumed, len(lessons)):
            learning = work.in_contexts(weights, lessons[index], value)
            delta, optimisation = yield from _numbered(learning, index, len(lessons))
            deltas.append(delta)
            advance()
    job = spread(stack, work.weights_with, subjects, torch.stack(deltas), work.layers, work.statistics)
    return (yield from job), optimisation


_EDITORS: dict[str, Callable[[_Work, Sequence[TokenizedFact]], Job[Computed]]] = {
    "rome": partial(_in_sequence, _rome),
    "memit": _memit,
    "ft": partial(_in_sequence, partial(_fine_tune, bounded=False)),
    "ft+l": partial(_in_sequence, partial(_fine_tune, bounded=True)),
    "kn": partial(_in_sequence, _knowledge_neurons),
    **dict.fromkeys(TRAINED, partial(_in_sequence, _trained)),
}


def warm_up(stack: EditStack, settings: EditSettings) -> Job[None]:
    """Do what an editor needs only once per model."""
    work = _Work(stack, (), settings, layers_for(stack.model, settings))
    if settings.method in TRAINED:
        inference.loaded(stack.model, settings.method)
    if settings.method in USE_STATISTICS:
        for layer in work.layers:
            yield from work.statistics(layer)
        yield from work.prefixes()


def check_count(facts: int) -> None:
    if not 0 < facts <= MAX_FACTS:
        raise InspectorError(f"One edit takes between 1 and {MAX_FACTS:,} facts, not {facts:,}.")


def checkpoint_for(stack: EditStack, facts: Sequence[Fact], settings: EditSettings) -> Checkpoint:
    """For writing `facts` on top of the stack's edits."""
    info = stack.model.info
    corpus = read_corpus(settings.statistics) if isinstance(settings.statistics, Path) else ""
    editor = training_of(info.identity, settings.method).digest if settings.method in TRAINED else ""
    base = [edit.digest for edit in stack.active]
    return Checkpoint(info, base, facts, replace(settings, keep_harmful=False), corpus, editor)


def compute_edit(
    stack: EditStack,
    base: Sequence[Edit],
    facts: Sequence[Fact],
    settings: EditSettings,
    checkpoint: Checkpoint | None = None,
) -> Job[tuple[Edit, Optimisation]]:
    """One edit that writes `facts` on top of `base`, and how its last fact was learnt."""
    check_count(len(facts))
    work, tokenizer = _Work(stack, base, settings, layers_for(stack.model, settings), checkpoint), stack.model.tokenizer
    facts = [tokenize_fact(tokenizer, fact).fact for fact in facts]
    subjects = [*edited_subjects(base), *subjects_of(facts)]
    lessons = [tokenize_fact(tokenizer, fact, subjects) for fact in facts]
    # A prompt that comes twice gets its last target, as it would from two edits.
    latest = list({tokenized.prompt.text: tokenized for tokenized in lessons}.values())
    yield from warm_up(stack, settings)
    updates, optimisation = yield from _EDITORS[settings.method](work, latest)
    return Edit(tuple(tokenized.fact for tokenized in latest), settings.method, tuple(updates)), optimisation
