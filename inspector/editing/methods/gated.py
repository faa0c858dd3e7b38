"""Gated ROME: ROME's value behind a threshold on the subject, found while the subject's other facts are held.

A rank-one update is linear, so every lookalike gets a part of it. Two added neurons make a step instead.
"""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from inspector.editing.added_neurons import AddedNeurons, input_parts
from inspector.editing.edited_model import EditedModel
from inspector.editing.methods.editor import HARMFUL, LayerEditor, setting
from inspector.editing.methods.gating import wordings
from inspector.editing.methods.gating.gate import RAMP, Gate, gate_at, input_statistics, separating_direction
from inspector.editing.methods.gating.passages import Passage, TrainingTexts
from inspector.editing.methods.gating.value import Batch, ValueSearch
from inspector.editing.methods.locate_edit.contexts import prefixes, subject_rows
from inspector.editing.methods.locate_edit.keys import Row, read_mlp_inputs
from inspector.editing.methods.locate_edit.lookalikes import lookalikes, similar_tokens
from inspector.editing.methods.locate_edit.rerun import Recording
from inspector.editing.methods.rome import Rome
from inspector.editing.results import Written
from inspector.facts.fact import TokenizedFact, tokenize_fact
from inspector.jobs import Job
from inspector.models import unembedding
from inspector.models.info import ModelInfo
from inspector.models.model import LanguageModel
from inspector.models.packed.prefix_tree import padded, prefix_tree

MAX_FACTS = 12  # of one subject that are taught together: the latest
MAX_NEGATIVES = 300  # the tokens most like the subject, which a gate is fitted against
TIE = 0.35  # relations whose likeness to a fact differs by less are all taken for its own
READING = "Reading texts about the subject"


@dataclass(frozen=True, kw_only=True)
class GatedRome(LayerEditor):
    name = "gated"
    title = "Gated ROME"
    about = "Two added neurons that fire on the subject alone, with a value that leaves its other facts as they are"
    harm_limit = HARMFUL

    steps: int = setting(20, "number of steps", 1, 500, about="A fact that is not learnt by then gets as many again.")
    hold_weight: float = setting(
        2.0, "weight of the subject's other facts", about="More leaks less, and reaches fewer paraphrases."
    )
    wording_weight: float = setting(0.5, "weight of the relation's other wordings")
    wording_loss: float = setting(0.5, "loss that is enough on those")
    least_likeness: float = setting(1.0, "likeness from which a relation is the fact's own", -100, 100)
    near_likeness: float = setting(0.9, "likeness from which a relation is not held", -100, 100)
    held_per_step: int = setting(6, "number of other relations held in a step", 0, 200)
    sampled_tokens: int = setting(8, "length of the texts written about the subject", 0, 64)
    prefix_count: int = setting(4, "number of prefixes to train behind", 0, 8)
    step_length: float = setting(0.3, "length of a step", 1e-6)
    limit: float = setting(1.5, "limit on the value's length", 1e-6)
    ceiling: float = setting(0.5, "response that the gate allows a lookalike", 0, 1)
    stiffness: float = setting(10.0, "weight of the gate's margins", 1e-6)
    threshold: float = setting(0.75, "threshold of the gate", 0.1, 1)

    @classmethod
    def preferred_layer(cls, model: ModelInfo) -> int:
        return Rome.preferred_layer(model)

    def layers(self, model: LanguageModel) -> list[int]:
        layers = super().layers(model)
        input_parts(model)  # refuses an MLP that cannot be widened
        return layers

    def warm_up(self, original: EditedModel) -> Job[None]:
        yield from original.run(input_statistics(original.model, *self.layers(original.model)))
        yield from original.run_steps(prefixes(original.model), "Writing contexts")

    def write(self, base: EditedModel, fact: TokenizedFact) -> Job[Written]:
        model = base.model
        (layer,) = self.layers(model)
        words = yield from base.original.run_steps(prefixes(model), "Writing contexts")
        facts = [fact, *_earlier_facts(base, fact)]
        texts = TrainingTexts(base.original.tokenizer, facts, words, self.prefix_count)
        yield from base.run_steps(texts.write_more(model, self.sampled_tokens), "Writing about the subject")
        recording = Recording(model, prefix_tree(padded([passage.ids for passage in texts.passages])), layer)
        yield from base.run_steps(recording.record(), READING)
        gate = yield from self._gate(base, fact, words, recording, texts.passages)
        taught, held = self._sort_wordings(facts, texts, recording)
        search = ValueSearch(recording, texts.passages, gate.opening(model, recording.mlp_inputs), self)
        optimisation = yield from base.run(
            search.run(Batch(texts.prompts, texts.contexts, taught, held, texts.written))
        )
        return Written([gate.neurons(layer, fact.prompt.subject, search.delta)], optimisation)

    def _sort_wordings(
        self, facts: Sequence[TokenizedFact], texts: TrainingTexts, recording: Recording
    ) -> tuple[list[int], list[int]]:
        """The rows of the facts' own relations, which now teach them, and those of the relations that are to stay."""
        model = recording.model
        if not texts.wordings:  # the subject leaves no room for any
            return [], []
        ends = recording.outputs[[recording.tree.node[row].max() for row in texts.wordings]]
        taught = []
        near = set()
        for fact in facts:
            scores = wordings.likeness(model, fact, list(texts.wordings.values()), _expecting(model, ends, fact))
            enough = max(max(scores.values(), default=0) - TIE, self.least_likeness)
            for row, wording in texts.wordings.items():
                score = scores.get(wording.relation, -np.inf)
                if score >= enough and row not in taught:
                    texts.teach(row, fact.target.ids[0])
                    taught.append(row)
                elif score >= self.near_likeness:
                    near.add(row)
        return taught, [row for row in texts.wordings if row not in near and row not in taught]

    def _gate(
        self,
        base: EditedModel,
        fact: TokenizedFact,
        words: Sequence[str],
        recording: Recording,
        texts: Sequence[Passage],
    ) -> Job[Gate]:
        """Open at the subject in all these texts. Shut at their other tokens, at lookalikes and at earlier subjects."""
        model = base.model
        tokenizer = base.original.tokenizer
        tree = recording.tree
        statistics = yield from base.original.run(input_statistics(model, recording.layer))
        more_own = subject_rows(tokenizer, fact.prompt, words, Rome.key_prefix_count)
        alike = lookalikes(model, tokenizer, fact.prompt, words, Rome.similar_token_count, Rome.namesake_count)
        rows: list[Row] = [*more_own, *alike]
        more = yield from base.run_steps(read_mlp_inputs(model, rows, recording.layer), READING)

        at_subject = np.unique([tree.node[row, text.subject_at] for row, text in enumerate(texts)])
        # A text may name the subject again, so its last token is no evidence either way.
        elsewhere = np.flatnonzero(~np.isin(tree.value, tree.value[at_subject]))
        own = torch.cat([recording.mlp_inputs[model.tensor(at_subject)].float(), more[: len(more_own)]])
        earlier = _earlier_keys(base, recording.layer, fact.prompt.subject)
        others = torch.cat([recording.mlp_inputs[model.tensor(elsewhere)].float(), more[len(more_own) :], *earlier])
        rough = torch.cholesky_solve(own.mean(dim=0)[:, None], statistics.factor)[:, 0]
        others = others[(others @ rough).argsort(descending=True)[:MAX_NEGATIVES]]
        direction = separating_direction(statistics.factor, own, others, self.ceiling, self.stiffness)
        weakest = float((own @ direction).min())
        threshold = min(self.threshold, max(weakest - RAMP, self.ceiling))
        return gate_at(model, statistics, own, direction, threshold)


def _same(subject: str | None, other: str) -> bool:
    def plain(name: str) -> str:
        return name.casefold().removeprefix("the ")

    return subject is not None and plain(subject) == plain(other)


def _earlier_facts(base: EditedModel, fact: TokenizedFact) -> list[TokenizedFact]:
    """About the same subject, the latest first. One with the same prompt is replaced."""
    about = {
        earlier.prompt: earlier
        for edit in base.edits
        if edit.format == base.format
        for earlier in edit.facts
        if _same(earlier.subject, fact.prompt.subject) and earlier.prompt != fact.fact.prompt
    }
    return [tokenize_fact(base.original.tokenizer, earlier) for earlier in reversed(about.values())][: MAX_FACTS - 1]


def _earlier_keys(base: EditedModel, layer: int, subject: str) -> list[Tensor]:
    """Of the other subjects that have a gate in this layer."""
    gates = [
        intervention
        for edit in base.edits
        for intervention in edit.interventions
        if isinstance(intervention, AddedNeurons) and intervention.layer == layer
    ]
    return [
        base.model.tensor(merged.keys[[not _same(own, subject) for own in merged.subjects]])
        for merged in AddedNeurons.merged(gates)
    ]


def _expecting(model: LanguageModel, outputs: Tensor, fact: TokenizedFact) -> Tensor:
    """After each of the last layer's `outputs`, the log-probability of a token like the target's first."""
    first = fact.target.ids[0]
    alike = [first, *similar_tokens(model, first, 15)]
    return unembedding.log_distribution(model, outputs)[:, alike].logsumexp(dim=1)
