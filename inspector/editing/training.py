"""Training KE or MEND: make an edit, and lower 0.1 × its loss + the KL on unrelated text."""

import copy
import hashlib
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from inspector.editing import trained
from inspector.editing.editors import layers_for
from inspector.editing.facts import PARAPHRASE, Fact, Lesson, usable
from inspector.editing.learnt import Plain
from inspector.editing.methods import METHODS, EditSettings
from inspector.editing.questions import question
from inspector.editing.recipes import (
    EDIT_WEIGHT,
    MAX_STEPS,
    Recipe,
    Training,
    Validation,
    editor_path,
    prompt_digest,
    stored_training,
)
from inspector.editing.sampling import sampled_text
from inspector.editing.stack import ORIGINAL, EditStack
from inspector.editing.statistics import ROW_TOKENS, SAMPLED_ROWS
from inspector.editing.upper import Batch, Changes, States
from inspector.errors import InspectorError, require_range
from inspector.jobs import Job, Progress, Steps, labelled
from inspector.models import head
from inspector.models.likelihood import Request
from inspector.models.model import LanguageModel
from inspector.models.tree import Ints
from inspector.storage.files import write_atomically

MIN_RECORDS, MAX_HELD_OUT, CALIBRATED_ON = 10, 96, 16
TEXT_TOKENS, READ_TOKENS = 10, 2  # of a piece of unrelated text
SAVE_SECONDS, REPORT_SECONDS = 60, 0.5
MAX_GRADIENT = 1.0
READ_AT_ONCE = 50


class _Record(NamedTuple):
    edit: trained.Wanted
    wordings: list[Request]  # its own first


class _Example(NamedTuple):
    record: _Record
    wordings: Sequence[Request]  # on which the edit is to hold
    unrelated: Sequence[Request]


def _record(model: LanguageModel, taught: Lesson) -> _Record:
    edit, wordings = trained.wanted(model, taught), []
    for probe in taught.fact.of_kind(PARAPHRASE):
        with suppress(InspectorError):  # too long for this target
            asked = question(model, probe.prompt, taught.target.text, [taught.prompt.subject])
            wordings.append(Request(asked.prompt.ids, asked.answer.ids))
    return _Record(edit, [edit.request, *wordings])


def _split(lessons: Sequence[Lesson]) -> tuple[list[Lesson], list[Lesson]]:
    """By subject, so that no held-out record is about one that was trained on."""
    subjects = sorted({each.prompt.subject.casefold() for each in lessons}, key=prompt_digest)
    if len(subjects) < MIN_RECORDS:
        raise InspectorError(
            f"Training needs records about at least {MIN_RECORDS} subjects, and these have {len(subjects)}."
        )
    apart = set(subjects[: min(-(-len(subjects) // 6), MAX_HELD_OUT)])
    held_out = [each for each in lessons if each.prompt.subject.casefold() in apart]
    return [each for each in lessons if each.prompt.subject.casefold() not in apart], held_out[:MAX_HELD_OUT]


class _Trainer:
    def __init__(
        self, model: LanguageModel, recipe: Recipe, records: list[_Record], held_out: list[_Record], text: Ints
    ) -> None:
        self.model, self.recipe, self.records = model, recipe, records
        self.lower = States(model, trained.first_layer(model))
        self.final = States(model, model.info.layers, self.lower)
        start = [model.tokenizer.start_id] * model.tokenizer.adds_start
        pieces = text[:, : text.shape[1] // TEXT_TOKENS * TEXT_TOKENS].reshape(-1, TEXT_TOKENS).tolist()
        texts = [Request((*start, *ids[:-READ_TOKENS]), tuple(ids[-READ_TOKENS:])) for ids in pieces]
        self.texts = texts[len(held_out) :]
        self.held_out = [
            _Example(record, record.wordings[:2], [text, self._prompt_of(held_out[at - 1])])
            for at, (record, text) in enumerate(zip(held_out, texts, strict=False))
        ]

    @staticmethod
    def _prompt_of(record: _Record) -> Request:
        return Request(record.edit.request.context, (0,))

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
        return trained.inputs_for(self.lower, editor.sites, [each.record.edit for each in examples])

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
        before = head.log_distribution(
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
        if not torch.nn.utils.clip_grad_norm_(editor.parameters(), MAX_GRADIENT).isfinite():
            raise InspectorError("Training gave numbers that are not finite. What was learnt before is kept.")
        share = min((step + 1) / 20, 1, 1.5 * (1 - step / recipe.steps)) if recipe.decays else 1
        for group, rate in zip(optimiser.param_groups, (recipe.step_rate, recipe.rate), strict=True):
            group["lr"] = share * rate
        optimiser.step()
        return float(loss.detach())


class _Run:
    """All that a training needs to go on."""

    def __init__(self, model: LanguageModel, training: Training) -> None:
        self.training, self.identity = training, model.info.identity
        self.editor = editor = trained.untrained(model, training.method, training.recipe)
        self.best = copy.deepcopy(editor.state_dict())
        networks = [each for each in editor.parameters() if each is not editor.log_steps]
        self.optimiser = torch.optim.Adam(
            [{"params": [editor.log_steps]}, {"params": networks}], fused=model.device.type != "mps"
        )

    def note(self, validation: Validation) -> None:
        self.training = replace(self.training, validations=(*self.training.validations, validation))
        if self.training.best is validation:
            self.best = copy.deepcopy(self.editor.state_dict())

    def save(self) -> None:
        adam = {
            f"{at}.{name}": value
            for at, state in self.optimiser.state_dict()["state"].items()
            for name, value in state.items()
        }
        parts = {"best": self.best, "now": self.editor.state_dict(), "adam": adam}
        self._write({f"{part}/{name}": value for part, tensors in parts.items() for name, value in tensors.items()})

    def restore(self) -> None:
        path = editor_path(self.identity, self.training.method, finished=False)
        try:
            parts: dict[str, dict[str, Tensor]] = {"best": {}, "now": {}, "adam": {}}
            for name, value in safetensors.torch.load_file(path).items():
                parts[name.partition("/")[0]][name.partition("/")[2]] = value.clone()
            self.best, state = parts["best"], self.optimiser.state_dict()
            self.editor.load_state_dict(parts["now"])
            for name, value in parts["adam"].items():
                state["state"].setdefault(int(name.partition(".")[0]), {})[name.partition(".")[2]] = value
            self.optimiser.load_state_dict(state)
        except (OSError, SafetensorError, RuntimeError, KeyError, ValueError) as error:
            raise InspectorError(f"{path} is damaged. Train afresh to replace it.") from error

    def finish(self) -> Training:
        digest = hashlib.sha256(b"".join(self.best[name].cpu().numpy().tobytes() for name in sorted(self.best)))
        self.training = replace(self.training, finished=True, digest=digest.hexdigest()[:16])
        self._write(self.best)
        editor_path(self.identity, self.training.method, finished=False).unlink(missing_ok=True)
        return self.training

    def _write(self, tensors: dict[str, Tensor]) -> None:
        own = {name: value.detach().cpu().clone() for name, value in tensors.items()}
        path = editor_path(self.identity, self.training.method, self.training.finished)
        write_atomically(path, safetensors.torch.save(own, self.training.as_metadata()))


def _earlier(identity: str, new: Training) -> Training | None:
    """The stopped training to go on with. Nothing that took time is replaced unless that is asked for."""
    earlier, name = stored_training(identity, new.method, finished=False), METHODS[new.method]
    if earlier and (earlier.data, earlier.recipe.name) != (new.data, new.recipe.name):
        raise InspectorError(f"{earlier.summary} Go on with that recipe and those records, or train afresh.")
    if earlier is None and (done := stored_training(identity, new.method)):
        raise InspectorError(f"{done.summary} To replace this {name}, train afresh.")
    return earlier


def _is_done(training: Training) -> bool:
    stale = len(training.validations) - 1 - training.validations.index(training.best) if training.best else 0
    return training.step >= training.recipe.steps or stale >= training.recipe.patience


def _train(
    model: LanguageModel,
    method: str,
    recipe: Recipe,
    facts: Sequence[Fact],
    path: str | None,
    afresh: bool,
    steps: int | None,
) -> Job[Training]:
    lessons: list[Lesson] = []
    for start in range(0, len(facts), READ_AT_ONCE):
        yield Progress("Reading the records", start / len(facts))
        with suppress(InspectorError):  # none of these can be used
            lessons += usable(model.tokenizer, facts[start : start + READ_AT_ONCE], ())[0]
    own, apart = _split(lessons)
    seen = tuple(prompt_digest(each.prompt.text) for each in (*own, *apart))
    data = prompt_digest(repr([(each.fact.prompt, each.fact.target, each.fact.probes) for each in lessons]))
    training = Training(method, recipe, path, data, len(own), len(apart), seen)
    earlier = None if afresh else _earlier(model.info.identity, training)
    training = earlier or training
    run = _Run(model, replace(training, recipe=replace(training.recipe, steps=steps or training.recipe.steps)))
    text = yield from labelled(
        sampled_text(model, SAMPLED_ROWS, ROW_TOKENS), "Sampling unrelated text (once per model)"
    )
    prepared = []
    for at, taught in enumerate([*own, *apart]):
        prepared.append(_record(model, taught))
        if at % READ_AT_ONCE == 0:
            yield Progress("Reading the records", at / len(lessons))
    trainer = _Trainer(model, run.training.recipe, prepared[: len(own)], prepared[len(own) :], text)
    if earlier:
        run.restore()
    else:
        plain = Plain(trained.shapes_for(model, recipe)).to(model.device)
        yield from labelled(trainer.calibrate(plain), "Finding the best plain gradient step")
        run.training = replace(run.training, plain=(yield from labelled(trainer.validate(plain, 0), "Validating it")))
        yield from labelled(trainer.calibrate(run.editor), "Finding the step size to start from")
        run.note((yield from labelled(trainer.validate(run.editor, 0), "Validating")))
    return (yield from _loop(run, trainer))


def _loop(run: _Run, trainer: _Trainer) -> Job[Training]:
    recipe, saved, reported = run.training.recipe, time.monotonic(), 0.0
    try:
        while True:
            training, start = run.training, time.monotonic()
            message, fraction = (
                f"Training {training.title}, step {training.step:,} of {recipe.steps:,}",
                min(training.step / recipe.steps, 1),
            )
            if training.validations[-1].step < training.step and (
                training.step % recipe.every == 0 or training.step >= recipe.steps
            ):
                run.note(
                    (
                        yield from labelled(
                            trainer.validate(run.editor, training.step), f"{message}: validating", fraction, 0
                        )
                    )
                )
            elif _is_done(training):
                return run.finish()
            else:
                run.training = replace(
                    training,
                    losses=(*training.losses, round(trainer.step(run.editor, run.optimiser, training.step), 5)),
                )
            run.training = replace(run.training, seconds=training.seconds + time.monotonic() - start)
            if start - saved > SAVE_SECONDS:
                run.save()
                saved = time.monotonic()
            news, reported = (run.training, start) if start - reported > REPORT_SECONDS else (None, reported)
            yield Progress(message, fraction, news)
    except (GeneratorExit, KeyboardInterrupt, InspectorError):
        run.save()
        raise


def train(
    stack: EditStack,
    method: str,
    recipe: Recipe,
    facts: Sequence[Fact],
    path: str | None,
    afresh: bool = False,
    steps: int | None = None,
) -> Job[Training]:
    """On the original weights, which never change. Partial results are `Training`s."""
    if steps is not None:
        require_range("The number of steps", steps, 1, MAX_STEPS)
    layers_for(stack.model, EditSettings(method))
    return stack.run_on(ORIGINAL, _train(stack.model, method, recipe, facts, path, afresh, steps))
