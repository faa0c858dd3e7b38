"""One step of training KE or MEND: make edits, and lower 0.1 × their loss + the KL on unrelated text."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from inspector.editing.methods.hypernetworks import inference
from inspector.editing.methods.hypernetworks.networks import Plain
from inspector.editing.methods.hypernetworks.recipes import EDIT_WEIGHT, MAX_STEPS, Recipe, Validation
from inspector.editing.methods.hypernetworks.top_layers import Batch, Changes, States
from inspector.errors import InspectorError
from inspector.facts.ask import question
from inspector.facts.fact import PARAPHRASE, TokenizedFact
from inspector.jobs import Steps
from inspector.models import unembedding
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel
from inspector.models.packed.prefix_tree import Ints
from inspector.text.prompt_format import PLAIN

CALIBRATED_ON = 16
TEXT_TOKENS, READ_TOKENS = 10, 2  # of a piece of unrelated text


class Prepared(NamedTuple):
    edit: inference.Wanted
    wordings: list[Completion]  # its own first


class _Example(NamedTuple):
    record: Prepared
    wordings: Sequence[Completion]  # on which the edit is to hold
    unrelated: Sequence[Completion]


def prepare(model: LanguageModel, tokenized: TokenizedFact) -> Prepared:
    edit, wordings = inference.wanted(model, tokenized), []
    tokenizer = model.tokenizer.using(PLAIN, [tokenized.prompt.subject])
    for probe in tokenized.fact.of_kind(PARAPHRASE):
        with suppress(InspectorError):  # too long for this target
            asked = question(tokenizer, probe.prompt, tokenized.target.text)
            wordings.append(Completion(asked.prompt.ids, asked.answer.ids))
    return Prepared(edit, [edit.request, *wordings])


class Trainer:
    def __init__(
        self, model: LanguageModel, recipe: Recipe, records: list[Prepared], held_out: list[Prepared], text: Ints
    ) -> None:
        self.model, self.recipe, self.records = model, recipe, records
        self.lower = States(model, inference.first_layer(model))
        self.final = States(model, model.info.layers, self.lower)
        start = [model.tokenizer.start_id] * model.tokenizer.adds_start
        pieces = text[:, : text.shape[1] // TEXT_TOKENS * TEXT_TOKENS].reshape(-1, TEXT_TOKENS).tolist()
        texts = [Completion((*start, *ids[:-READ_TOKENS]), tuple(ids[-READ_TOKENS:])) for ids in pieces]
        self.texts = texts[len(held_out) :]
        self.held_out = [
            _Example(record, record.wordings[:2], [text, self._prompt_of(held_out[at - 1])])
            for at, (record, text) in enumerate(zip(held_out, texts, strict=False))
        ]

    @staticmethod
    def _prompt_of(record: Prepared) -> Completion:
        return Completion(record.edit.request.context, (0,))

    def examples(self, step: int) -> list[_Example]:
        """They depend on the step alone, so a training that is resumed goes on as it would have."""
        pick, examples = np.random.default_rng(step), []
        for at in pick.integers(len(self.records), size=self.recipe.batch):
            record, other = (
                self.records[at],
                self.records[(at + pick.integers(1, len(self.records))) % len(self.records)],
            )
            unrelated = self.texts[pick.integers(len(self.texts))] if pick.random() < 0.5 else self._prompt_of(other)
            examples.append(_Example(record, [record.wordings[pick.integers(len(record.wordings))]], [unrelated]))
        return examples

    def inputs(self, editor: Plain, examples: Sequence[_Example]) -> tuple[Changes, list[Tensor]]:
        return inference.inputs_for(self.lower, editor.sites, [each.record.edit for each in examples])

    def losses(self, changes: Changes, examples: Sequence[_Example]) -> tuple[Tensor, Tensor, Tensor]:
        """The edit loss and the drift, and for each wording whether its target is the likeliest."""
        own = [(at, each) for at, example in enumerate(examples) for each in example.wordings]
        others = [(at, each) for at, example in enumerate(examples) for each in example.unrelated]
        owners, requests = zip(*own, *others, strict=True)
        batch = Batch(self.lower, requests, owners)
        lengths = batch.lengths[: len(own)]
        edited, moved = batch.log_distributions(changes).tensor_split([sum(lengths)])
        targets = batch.targets[: len(edited)]
        edit_loss = -torch.stack([each.mean() for each in edited.gather(1, targets[:, None]).split(lengths)]).mean()
        said = torch.stack([each.all() for each in (edited.argmax(dim=1) == targets).split(lengths)])
        states = self.final.of([request.inputs for _, request in others])
        before = unembedding.log_distribution(
            self.model,
            torch.cat([each[-len(request.continuation) :] for each, (_, request) in zip(states, others, strict=True)]),
        )
        return edit_loss, (before.exp() * (before - moved)).sum(dim=1).mean(), said

    def validate(self, editor: Plain, step: int, count: int | None = None) -> Steps[Validation]:
        held_out, size, totals = self.held_out[:count], self.recipe.batch, np.zeros(3)
        for start in range(0, len(held_out), size):
            examples = held_out[start : start + size]
            inputs = self.inputs(editor, examples)
            with torch.no_grad():
                edit_loss, drift, said = self.losses(editor(*inputs), examples)
            own = np.cumsum([0, *(len(each.wordings) for each in examples[:-1])])
            totals += len(examples) * np.array([float(edit_loss), float(drift), said.cpu().numpy()[own].mean()])
            yield (start + len(examples)) / len(held_out)
        edit, drift_, took = np.nan_to_num(totals / len(held_out), nan=1e9).tolist()
        return Validation(step, EDIT_WEIGHT * edit + drift_, edit, drift_, took)

    def calibrate(self, editor: Plain) -> Steps[None]:
        """Set the step size that is best before any training, to within a factor of two."""
        examples = [each for step in range(8) for each in self.examples(MAX_STEPS + step)]
        seen = []
        for start in range(0, len(examples), CALIBRATED_ON):
            seen.append(self.inputs(editor, examples[start : start + CALIBRATED_ON]))
            yield 0.3 * start / len(examples)
        editor.observe([gradients for gradients, _ in seen])
        losses: dict[int, float] = {}
        for powers in range(-24, 10, 3), (-1, 1):
            for power in [each + min(losses, key=losses.__getitem__, default=0) for each in powers]:
                with torch.no_grad():
                    editor.log_steps.fill_(power * math.log(2))
                    edit_loss, drift, _ = self.losses(editor(*seen[0]), examples[:CALIBRATED_ON])
                losses[power] = float((EDIT_WEIGHT * edit_loss + drift).nan_to_num(math.inf))
                yield 0.3 + 0.7 * len(losses) / 14
        editor.log_steps.data.fill_(min(losses, key=losses.__getitem__) * math.log(2))

    @torch.enable_grad()
    def step(self, editor: Plain, optimiser: torch.optim.Optimizer, step: int) -> float:
        examples, recipe = self.examples(step), self.recipe
        edit_loss, drift, _ = self.losses(editor(*self.inputs(editor, examples)), examples)
        optimiser.zero_grad()
        (loss := EDIT_WEIGHT * edit_loss + drift).backward()
        if not torch.nn.utils.clip_grad_norm_(editor.parameters(), recipe.max_gradient).isfinite():
            raise InspectorError("Training gave numbers that are not finite. What was learnt before is kept.")
        share = min((step + 1) / 20, 1, 1.5 * (1 - step / recipe.steps)) if recipe.decays else 1
        for group, rate in zip(optimiser.param_groups, (recipe.step_rate, recipe.rate), strict=True):
            group["lr"] = share * rate
        optimiser.step()
        return float(loss.detach())
