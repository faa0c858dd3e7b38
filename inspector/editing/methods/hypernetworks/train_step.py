"""One step of training KE or MEND: make a batch of edits, and lower the loss of the edited models.

    L = c_e · L_e + L_loc,   L_e = −log P′(y_e | x_e) per token,   L_loc = KL(P(· | x_loc) ‖ P′(· | x_loc))

This is the MEND paper's equation 4. P′ is the edited model, x_e a wording of the fact, y_e its target, x_loc unrelated
text, and c_e is `EDIT_WEIGHT`.
"""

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
from inspector.editing.methods.hypernetworks.top_layers import EditBatch, FactorsBySite, LayerInputs
from inspector.errors import InspectorError
from inspector.facts.ask import question
from inspector.facts.fact import PARAPHRASE, TokenizedFact
from inspector.jobs import Steps
from inspector.models import unembedding
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel
from inspector.models.packed.prefix_tree import Ints
from inspector.text.prompt_format import PLAIN

# A piece of unrelated text has this many tokens, and the KL is read at its last few.
TEXT_TOKENS = 10
READ_TOKENS = 2
# Before training, gradients are observed in some batches, and step sizes are tried on the first examples.
OBSERVED_BATCHES = 8
CALIBRATED_ON = 16
# The powers of two that are tried as step sizes, and then those beside the best.
COARSE_POWERS = range(-24, 10, 3)
FINE_POWERS = (-1, 1)
WARM_UP_STEPS = 20


class TrainingRecord(NamedTuple):
    edit: inference.EditInput
    wordings: list[Completion]  # its own first

    @property
    def prompt_alone(self) -> Completion:
        """As unrelated text for another record's edit. The KL does not depend on the token that follows it."""
        return Completion(self.edit.completion.context, (0,))


class _Example(NamedTuple):
    record: TrainingRecord
    wordings: Sequence[Completion]  # x_e and y_e, on which the edit is to hold
    unrelated: Sequence[Completion]  # x_loc


class _Losses(NamedTuple):
    edit: Tensor  # L_e
    kl: Tensor  # L_loc
    said: Tensor  # [wording]: whether its target is the likeliest continuation

    @property
    def total(self) -> Tensor:
        return EDIT_WEIGHT * self.edit + self.kl


def training_record(model: LanguageModel, tokenized: TokenizedFact) -> TrainingRecord:
    edit = inference.edit_input(model, tokenized)
    wordings = [edit.completion]
    tokenizer = model.tokenizer.using(PLAIN, [tokenized.prompt.subject])
    for probe in tokenized.fact.of_kind(PARAPHRASE):
        with suppress(InspectorError):  # too long for this target
            asked = question(tokenizer, probe.prompt, tokenized.target.text)
            wordings.append(Completion(asked.prompt.ids, asked.answer.ids))
    return TrainingRecord(edit, wordings)


def _pieces(model: LanguageModel, text: Ints) -> list[Completion]:
    """From [row, token] to pieces of unrelated text."""
    start = [model.tokenizer.start_id] if model.tokenizer.adds_start else []
    usable = text.shape[1] // TEXT_TOKENS * TEXT_TOKENS
    pieces = text[:, :usable].reshape(-1, TEXT_TOKENS).tolist()
    return [Completion((*start, *ids[:-READ_TOKENS]), tuple(ids[-READ_TOKENS:])) for ids in pieces]


def _rate_share(recipe: Recipe, step: int) -> float:
    """A short warm-up, the full learning rates for a third of the steps, and then a straight fall to zero."""
    if not recipe.decays:
        return 1
    return min((step + 1) / WARM_UP_STEPS, 1, 1.5 * (1 - step / recipe.steps))


class Trainer:
    def __init__(
        self,
        model: LanguageModel,
        recipe: Recipe,
        records: list[TrainingRecord],
        held_out: list[TrainingRecord],
        text: Ints,
    ) -> None:
        self.model = model
        self.recipe = recipe
        self.records = records
        self.lower = LayerInputs(model, inference.first_layer(model))
        self.final = LayerInputs(model, model.info.layers, self.lower)
        pieces = _pieces(model, text)
        self.texts = pieces[len(held_out) :]
        self.held_out = [
            _Example(record, record.wordings[:2], [piece, held_out[index - 1].prompt_alone])
            for index, (record, piece) in enumerate(zip(held_out, pieces, strict=False))
        ]

    def examples(self, step: int) -> list[_Example]:
        """They depend on the step alone, so a training that is resumed goes on as it would have."""
        random = np.random.default_rng(step)
        count = len(self.records)
        examples = []
        for index in random.integers(count, size=self.recipe.batch):
            record = self.records[index]
            other = self.records[(index + random.integers(1, count)) % count]
            takes_text = random.random() < 0.5
            unrelated = self.texts[random.integers(len(self.texts))] if takes_text else other.prompt_alone
            wording = record.wordings[random.integers(len(record.wordings))]
            examples.append(_Example(record, [wording], [unrelated]))
        return examples

    def inputs(self, network: Plain, examples: Sequence[_Example]) -> tuple[FactorsBySite, list[Tensor]]:
        return inference.inputs_for(self.lower, network.sites, [example.record.edit for example in examples])

    def losses(self, changes: FactorsBySite, examples: Sequence[_Example]) -> _Losses:
        """With each example under its own edit's changes."""
        wordings = [(owner, wording) for owner, example in enumerate(examples) for wording in example.wordings]
        unrelated = [(owner, text) for owner, example in enumerate(examples) for text in example.unrelated]
        owners, completions = zip(*wordings, *unrelated, strict=True)
        batch = EditBatch(self.lower, completions, owners)
        lengths = batch.lengths[: len(wordings)]
        # log P′ before the wordings' targets, and on the unrelated text: both [token, vocabulary].
        on_wordings, on_unrelated = batch.log_distributions(changes).tensor_split([sum(lengths)])

        targets = batch.targets[: len(on_wordings)]  # [token]
        log_p_targets = on_wordings.gather(1, targets[:, None])
        edit_loss = -torch.stack([log_p.mean() for log_p in log_p_targets.split(lengths)]).mean()
        is_likeliest = on_wordings.argmax(dim=1) == targets
        said = torch.stack([tokens.all() for tokens in is_likeliest.split(lengths)])

        unedited = self._unedited_log_distributions([text for _, text in unrelated])  # log P
        kl = (unedited.exp() * (unedited - on_unrelated)).sum(dim=1).mean()
        return _Losses(edit_loss, kl, said)

    def _unedited_log_distributions(self, texts: Sequence[Completion]) -> Tensor:
        finals = self.final.of([text.inputs for text in texts])
        read = [states[-len(text.continuation) :] for states, text in zip(finals, texts, strict=True)]
        return unembedding.log_distribution(self.model, torch.cat(read))

    def validate(self, network: Plain, step: int) -> Steps[Validation]:
        held_out = self.held_out
        totals = np.zeros(3)
        for start in range(0, len(held_out), self.recipe.batch):
            examples = held_out[start : start + self.recipe.batch]
            inputs = self.inputs(network, examples)
            with torch.no_grad():
                losses = self.losses(network(*inputs), examples)
            own_wordings = np.cumsum([0, *(len(example.wordings) for example in examples[:-1])])
            own_said = losses.said.cpu().numpy()[own_wordings]
            totals += len(examples) * np.array([float(losses.edit), float(losses.kl), own_said.mean()])
            yield (start + len(examples)) / len(held_out)
        edit_loss, kl, said = np.nan_to_num(totals / len(held_out), nan=1e9).tolist()
        return Validation(step, EDIT_WEIGHT * edit_loss + kl, edit_loss, kl, said)

    def calibrate(self, network: Plain) -> Steps[None]:
        """Set the step size α that is best before any training, to within a factor of two."""
        # From steps that no training reaches.
        examples = [example for step in range(OBSERVED_BATCHES) for example in self.examples(MAX_STEPS + step)]
        observed = []
        for start in range(0, len(examples), CALIBRATED_ON):
            observed.append(self.inputs(network, examples[start : start + CALIBRATED_ON]))
            yield 0.3 * start / len(examples)
        network.observe([gradients for gradients, _ in observed])

        loss_at: dict[int, float] = {}  # by log₂ α
        best = 0
        for offsets in COARSE_POWERS, FINE_POWERS:
            for offset in offsets:
                power = best + offset
                with torch.no_grad():
                    network.log_steps.fill_(power * math.log(2))
                    loss = self.losses(network(*observed[0]), examples[:CALIBRATED_ON]).total
                loss_at[power] = float(loss.nan_to_num(math.inf))
                yield 0.3 + 0.7 * len(loss_at) / (len(COARSE_POWERS) + len(FINE_POWERS))
            best = min(loss_at, key=loss_at.__getitem__)
        network.log_steps.data.fill_(best * math.log(2))

    @torch.enable_grad()
    def step(self, network: Plain, optimiser: torch.optim.Optimizer, step: int) -> float:
        """Returns the loss. The optimiser's first group holds the step sizes."""
        recipe = self.recipe
        examples = self.examples(step)
        loss = self.losses(network(*self.inputs(network, examples)), examples).total
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        gradient_norm = torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.max_gradient)
        if not gradient_norm.isfinite():
            raise InspectorError("Training gave numbers that are not finite. What was learnt before is kept.")
        for group, learning_rate in zip(optimiser.param_groups, (recipe.step_rate, recipe.rate), strict=True):
            group["lr"] = _rate_share(recipe, step) * learning_rate
        optimiser.step()
        return float(loss.detach())
