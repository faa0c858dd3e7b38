"""Finding the value δ that a gate lets through. Each step looks at a few passages of each kind:

L(δ) = −log P(answer | prompt) − wording_weight · log P(answer | another wording) + hold_weight · J(P, P₀)

J is the sum of both KLs, on the held passages. KL(P₀ ‖ P) alone hardly minds a wrong word that rises to 30%.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from inspector.editing.methods.gating.passages import Passage
from inspector.editing.methods.locate_edit.optimiser import descend
from inspector.editing.methods.locate_edit.rerun import Recording, Rerun
from inspector.editing.results import Optimisation
from inspector.jobs import Job
from inspector.models import unembedding
from inspector.models.packed.prefix_tree import Ints

MOMENTUM = 0.8  # Adam's β₁. Its usual 0.9 overshoots in so few steps
ENOUGH = 0.05  # the loss on a prompt below which nothing is gained
LEARNT = 0.5  # the loss below which an answer is the likeliest, with room to spare


class ValueSettings(Protocol):
    @property
    def steps(self) -> int: ...
    @property
    def step_length(self) -> float: ...
    @property
    def limit(self) -> float: ...
    @property
    def hold_weight(self) -> float: ...
    @property
    def held_per_step(self) -> int: ...
    @property
    def wording_weight(self) -> float: ...
    @property
    def wording_loss(self) -> float: ...


class Batch(NamedTuple):
    """Rows of the recording. As a whole training set, or as one step's share of it."""

    prompts: Sequence[int]  # each fact's own
    contexts: Sequence[int]  # the same behind other words
    wordings: Sequence[int]  # of the same relation
    relations: Sequence[int]  # other ones, which are held
    texts: Sequence[int]  # that the model wrote, which are held


def _in_turn(rows: Sequence[int], count: int) -> Iterator[list[int]]:
    shuffled = np.random.RandomState(0).permutation(rows).tolist()
    endless = itertools.cycle(shuffled)
    while True:
        yield list(itertools.islice(endless, min(count, len(rows))))


def _batches(rows: Batch, held_per_step: int) -> Iterator[Batch]:
    facts = len(rows.prompts)
    counts = facts, facts, facts, held_per_step, 1
    turns = [_in_turn(own, count) for own, count in zip(rows, counts, strict=True)]
    return map(Batch, *turns)


class ValueSearch:
    def __init__(
        self, recording: Recording, passages: Sequence[Passage], opening: Tensor, settings: ValueSettings
    ) -> None:
        """`opening` is the gate's at each of the recording's nodes."""
        self._recording = recording
        self._passages = passages
        self._opening = opening
        self._settings = settings
        subjects = [recording.tree.node[row, passage.subject_at] for row, passage in enumerate(passages)]
        self._scale = float(recording.states[subjects].float().norm(dim=1).median())  # |h|
        self.delta = torch.zeros_like(recording.states[0], dtype=torch.float32)

    def run(self, rows: Batch) -> Job[Optimisation]:
        """A fact that is not learnt by then gets as many steps again, in which less is held."""
        settings = self._settings
        batches = _batches(rows, settings.held_per_step)
        first = yield from self._descend(batches, settings.hold_weight, settings.step_length, stop_loss=0)
        if first.probabilities[-1] > math.exp(-LEARNT):
            return first
        more = yield from self._descend(batches, settings.hold_weight / 4, settings.step_length / 2, LEARNT)
        return Optimisation(first.probabilities + more.probabilities[1:], first.steps + more.steps)

    def _descend(
        self, batches: Iterator[Batch], hold_weight: float, step_length: float, stop_loss: float
    ) -> Job[Optimisation]:
        steps = self._settings.steps
        taken = itertools.count()
        previous = self.delta.clone()

        def settle(delta: Tensor) -> None:
            """Steps shrink over the second half, so that the last few batches do not decide."""
            share = min(2 * (1 - next(taken) / steps), 1)
            delta.copy_(previous.lerp(delta, share))
            delta *= (self._settings.limit * self._scale / delta.norm()).clamp(max=1)
            previous.copy_(delta)

        def objective() -> tuple[Tensor, Tensor]:
            return self._loss(next(batches), hold_weight)

        rate = step_length * self._scale / math.sqrt(len(self.delta))
        model = self._recording.model
        return descend(model, self.delta, objective, settle, rate, steps, stop_loss, MOMENTUM, varies=True)

    def _read(self, row: int) -> Ints:
        passage = self._passages[row]
        return self._recording.tree.node[row, passage.read_from : len(passage.ids)]

    def _loss(self, batch: Batch, hold_weight: float) -> tuple[Tensor, Tensor]:
        """With the log-probability of the answer that is learnt least, as [1, 1]."""
        settings = self._settings
        recording = self._recording
        model = recording.model
        taught = [*batch.prompts, *batch.contexts, *batch.wordings]
        rows = [*taught, *batch.relations, *batch.texts]
        read = np.concatenate(list(map(self._read, rows)))
        rerun = Rerun(recording, np.array(rows), np.array([self._passages[row].subject_at for row in rows]), read)
        added = self._opening[model.tensor(rerun.nodes), None] * self.delta  # [slot, width]
        outputs = rerun.run(lambda _, values: values + added.view(values.shape).to(values.dtype))
        log_p = unembedding.log_distribution(model, outputs)  # [read, vocabulary]

        answers = [self._passages[row].answer for row in taught]
        tokens = model.tensor([token for answer in answers for token in answer])
        by_token = log_p[: len(tokens)].gather(1, tokens[:, None])[:, 0]
        losses = -torch.stack([own.sum() for own in by_token.split(list(map(len, answers)))])  # [taught]
        prompted = len(batch.prompts) + len(batch.contexts)
        loss = (losses[:prompted] - ENOUGH).relu().mean()
        if batch.wordings:
            loss = loss + settings.wording_weight * (losses[prompted:] - settings.wording_loss).relu().mean()
        if len(read) > len(tokens):
            with torch.no_grad():
                log_p0 = unembedding.log_distribution(model, recording.outputs[model.tensor(read[len(tokens) :])])
            log_p1 = log_p[len(tokens) :]
            loss = loss + hold_weight * ((log_p1.exp() - log_p0.exp()) * (log_p1 - log_p0)).sum(dim=1).mean()
        return loss, -losses[: len(batch.prompts)].max().view(1, 1)
