"""Training KE or MEND: a job that can be stopped at any step, and goes on from there."""

import copy
import hashlib
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from inspector.editing.edited_model import EditedModel
from inspector.editing.methods.hypernetworks import inference
from inspector.editing.methods.hypernetworks.networks import Plain
from inspector.editing.methods.hypernetworks.recipes import (
    MAX_STEPS,
    Recipe,
    Training,
    Validation,
    editor_path,
    marks_of,
    prompt_digest,
    stored_training,
)
from inspector.editing.methods.hypernetworks.train_step import Trainer, prepare
from inspector.editing.methods.locate_edit.covariance import ROW_TOKENS, SAMPLED_ROWS
from inspector.editing.methods.locate_edit.sampled_text import sampled_text
from inspector.errors import InspectorError, require_range
from inspector.facts.fact import TokenizedFact, sort_out, with_probes
from inspector.facts.records import FactRecords
from inspector.formatting import skipped_rows
from inspector.jobs import Job, Progress, labelled
from inspector.models.model import LanguageModel
from inspector.storage.files import exclusively
from inspector.storage.tensors import write_tensors

MIN_RECORDS, MAX_HELD_OUT = 10, 96
SAVE_SECONDS, REPORT_SECONDS = 60, 0.5
READ_AT_ONCE = 10


def _split(readable: Sequence[TokenizedFact]) -> tuple[list[TokenizedFact], list[TokenizedFact]]:
    """By subject, so that no held-out record is about one that was trained on."""
    subjects = sorted({each.prompt.subject.casefold() for each in readable}, key=prompt_digest)
    if len(subjects) < MIN_RECORDS:
        raise InspectorError(
            f"Training needs records about at least {MIN_RECORDS} subjects, and these have {len(subjects)}."
        )
    apart = set(subjects[: min(-(-len(subjects) // 6), MAX_HELD_OUT)])
    held_out = [each for each in readable if each.prompt.subject.casefold() in apart]
    return [each for each in readable if each.prompt.subject.casefold() not in apart], held_out[:MAX_HELD_OUT]


class _Run:
    """All that a training needs to go on."""

    def __init__(self, model: LanguageModel, training: Training) -> None:
        self.training, self.identity = training, model.info.identity
        self.editor = editor = inference.untrained(model, training.method, training.recipe)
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
        self._write(
            self.training,
            {f"{part}/{name}": value for part, tensors in parts.items() for name, value in tensors.items()},
        )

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
        finished = replace(self.training, finished=True, digest=digest.hexdigest()[:16])
        self._write(finished, self.best)
        editor_path(self.identity, finished.method, finished=False).unlink(missing_ok=True)
        return finished

    def _write(self, training: Training, tensors: dict[str, Tensor]) -> None:
        own = {name: value.detach().cpu().contiguous().numpy() for name, value in tensors.items()}
        path = editor_path(self.identity, training.method, training.finished)
        write_tensors(path, own, training.as_metadata())


def _alone(identity: str, method: str) -> AbstractContextManager[None]:
    busy = f"{method.upper()} is being trained for this model in another window or program."
    return exclusively(editor_path(identity, method), busy)


def _earlier(identity: str, new: Training, afresh: bool) -> Training | None:
    """The stopped training to go on with. Nothing that took time is replaced unless that is asked for."""
    if afresh:
        with suppress(InspectorError):
            earlier = stored_training(identity, new.method, finished=False)
            if earlier and (earlier.data, earlier.recipe) == (new.data, new.recipe):
                return earlier  # beginning again would only repeat its steps
        return None
    earlier, name = stored_training(identity, new.method, finished=False), new.method.upper()
    if earlier and (earlier.data, earlier.recipe.name) != (new.data, new.recipe.name):
        raise InspectorError(f"{earlier.summary} Go on with that recipe and those records, or train afresh.")
    if earlier is None and (done := stored_training(identity, new.method)):
        raise InspectorError(f"{done.summary} To replace this {name}, train afresh.")
    return earlier


def _is_done(training: Training) -> bool:
    stale = len(training.validations) - 1 - training.validations.index(training.best) if training.best else 0
    return training.step >= training.recipe.steps or stale >= training.recipe.patience


def _read(model: LanguageModel, records: FactRecords) -> Job[tuple[list[TokenizedFact], list[str]]]:
    readable, skipped, facts = [], list(records.skipped), records.facts
    for start in range(0, len(facts), READ_AT_ONCE):
        yield Progress("Reading the records", start / len(facts))
        more, problems = sort_out(facts[start : start + READ_AT_ONCE], partial(with_probes, model.tokenizer))
        readable += more
        skipped += problems
    return readable, skipped


def _train(
    model: LanguageModel,
    method: str,
    recipe: Recipe,
    records: FactRecords,
    path: str | None,
    afresh: bool,
    steps: int | None,
) -> Job[Training]:
    readable, skipped = yield from _read(model, records)
    own, apart = _split(readable)
    seen = tuple(sorted({mark for each in readable for mark in marks_of(each.fact)}))
    data = prompt_digest(repr([(each.fact.prompt, each.fact.target, each.fact.probes) for each in readable]))
    recipe = replace(recipe, steps=steps or recipe.steps)
    training = Training(method, recipe, path, data, len(own), len(apart), seen, skipped_rows(skipped))
    earlier = _earlier(model.info.identity, training, afresh)
    training = earlier or training
    run = _Run(model, replace(training, recipe=replace(training.recipe, steps=steps or training.recipe.steps)))
    text = yield from labelled(
        sampled_text(model, SAMPLED_ROWS, ROW_TOKENS), "Sampling unrelated text (once per model)"
    )
    prepared = []
    for at, tokenized in enumerate([*own, *apart]):
        prepared.append(prepare(model, tokenized))
        if at % READ_AT_ONCE == 0:
            yield Progress("Reading the records", at / len(readable))
    trainer = Trainer(model, run.training.recipe, prepared[: len(own)], prepared[len(own) :], text)
    if earlier:
        run.restore()
    else:
        plain = Plain(inference.shapes_for(model, recipe)).to(model.device)
        yield from labelled(trainer.calibrate(plain), "Finding the best plain gradient step")
        run.training = replace(run.training, plain=(yield from labelled(trainer.validate(plain, 0), "Validating it")))
        yield from labelled(trainer.calibrate(run.editor), "Finding the step size to start from")
        run.note((yield from labelled(trainer.validate(run.editor, 0), "Validating")))
    return (yield from _loop(run, trainer))


def _loop(run: _Run, trainer: Trainer) -> Job[Training]:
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
                break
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
    finally:  # also when it is cancelled or fails
        run.save()
    return run.finish()


def train(
    original: EditedModel,
    method: str,
    recipe: Recipe,
    records: FactRecords,
    path: str | None,
    afresh: bool = False,
    steps: int | None = None,
) -> Job[Training]:
    """On the original weights, which never change. Partial results are `Training`s."""
    if steps is not None:
        require_range("The number of steps", steps, 1, MAX_STEPS)
    with _alone(original.model.info.identity, method):
        return (yield from original.run(_train(original.model, method, recipe, records, path, afresh, steps)))


def settle(model: LanguageModel, method: str, keep: bool) -> Training | None:
    """End a stopped training, with its best weights so far or with nothing. Returns the editor that is then in use."""
    identity = model.info.identity
    with _alone(identity, method):
        if keep and (stopped := stored_training(identity, method, finished=False)):
            (run := _Run(model, stopped)).restore()
            run.finish()
        editor_path(identity, method, finished=False).unlink(missing_ok=True)
    return stored_training(identity, method)
