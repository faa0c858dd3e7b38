"""Training KE or MEND: a job that can be stopped at any step, and goes on from there."""

import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import partial

from inspector.editing.edited_model import EditedModel
from inspector.editing.methods.hypernetworks import inference
from inspector.editing.methods.hypernetworks.networks import Plain
from inspector.editing.methods.hypernetworks.recipes import (
    MAX_STEPS,
    Recipe,
    Training,
    editor_path,
    marks_of,
    prompt_digest,
    stored_training,
)
from inspector.editing.methods.hypernetworks.train_state import TrainingState
from inspector.editing.methods.hypernetworks.train_step import Trainer, training_record
from inspector.editing.methods.locate_edit.covariance import ROW_TOKENS, SAMPLED_ROWS
from inspector.editing.methods.locate_edit.sampled_text import sampled_text
from inspector.errors import InspectorError, require_range
from inspector.facts.fact import TokenizedFact, sort_out, with_probes
from inspector.facts.records import FactRecords
from inspector.formatting import skipped_rows
from inspector.jobs import Job, Progress, labelled
from inspector.models.model import LanguageModel
from inspector.storage.files import exclusively

MIN_SUBJECTS = 10
HELD_OUT_ONE_IN = 6  # subjects
MAX_HELD_OUT = 96
SAVE_SECONDS = 60
REPORT_SECONDS = 0.5
READ_AT_ONCE = 10


def _read(model: LanguageModel, records: FactRecords) -> Job[tuple[list[TokenizedFact], list[str]]]:
    """The facts that the model can read, and why each other row is skipped."""
    facts = records.facts
    readable = []
    skipped = list(records.skipped)
    for start in range(0, len(facts), READ_AT_ONCE):
        yield Progress("Reading the records", start / len(facts))
        more, problems = sort_out(facts[start : start + READ_AT_ONCE], partial(with_probes, model.tokenizer))
        readable += more
        skipped += problems
    return readable, skipped


def _split(facts: Sequence[TokenizedFact]) -> tuple[list[TokenizedFact], list[TokenizedFact]]:
    """Those to train on, and those to hold out. No subject is in both."""

    def subject_of(fact: TokenizedFact) -> str:
        return fact.prompt.subject.casefold()

    subjects = sorted(set(map(subject_of, facts)), key=prompt_digest)  # shuffled, but always alike
    if len(subjects) < MIN_SUBJECTS:
        raise InspectorError(
            f"Training needs records about at least {MIN_SUBJECTS} subjects, and these have {len(subjects)}."
        )
    count = min(math.ceil(len(subjects) / HELD_OUT_ONE_IN), MAX_HELD_OUT)
    held_out_subjects = set(subjects[:count])
    trained_on = [fact for fact in facts if subject_of(fact) not in held_out_subjects]
    held_out = [fact for fact in facts if subject_of(fact) in held_out_subjects]
    return trained_on, held_out[:MAX_HELD_OUT]


def _alone(identity: str, method: str) -> AbstractContextManager[None]:
    busy = f"{method.upper()} is being trained for this model in another window or program."
    return exclusively(editor_path(identity, method), busy)


def _to_resume(identity: str, new: Training, afresh: bool) -> Training | None:
    """The stopped training to go on with. Nothing that took time is replaced unless that is asked for."""
    if afresh:
        with suppress(InspectorError):
            stopped = stored_training(identity, new.method, finished=False)
            if stopped and (stopped.data, stopped.recipe) == (new.data, new.recipe):
                return stopped  # beginning again would only repeat its steps
        return None
    stopped = stored_training(identity, new.method, finished=False)
    if stopped and (stopped.data, stopped.recipe.name) != (new.data, new.recipe.name):
        raise InspectorError(f"{stopped.summary} Go on with that recipe and those records, or train afresh.")
    if stopped is None and (finished := stored_training(identity, new.method)):
        raise InspectorError(f"{finished.summary} To replace this {new.method.upper()}, train afresh.")
    return stopped


def _trainer(
    model: LanguageModel, recipe: Recipe, trained_on: Sequence[TokenizedFact], held_out: Sequence[TokenizedFact]
) -> Job[Trainer]:
    sampling = sampled_text(model, SAMPLED_ROWS, ROW_TOKENS)
    text = yield from labelled(sampling, "Sampling unrelated text (once per model)")
    facts = [*trained_on, *held_out]
    records = []
    for index, tokenized in enumerate(facts):
        records.append(training_record(model, tokenized))
        if index % READ_AT_ONCE == 0:
            yield Progress("Reading the records", index / len(facts))
    return Trainer(model, recipe, records[: len(trained_on)], records[len(trained_on) :], text)


def _begin(state: TrainingState, trainer: Trainer) -> Job[None]:
    """Measure the plain gradient step that the network has to beat, and where the network itself starts."""
    model = trainer.model
    plain = Plain(inference.shapes_for(model, trainer.recipe)).to(model.device)
    yield from labelled(trainer.calibrate(plain), "Finding the best plain gradient step")
    baseline = yield from labelled(trainer.validate(plain, step=0), "Validating it")
    state.training = replace(state.training, plain=baseline)
    yield from labelled(trainer.calibrate(state.network), "Finding the step size to start from")
    first = yield from labelled(trainer.validate(state.network, step=0), "Validating")
    state.add_validation(first)


def _validation_is_due(training: Training) -> bool:
    if training.validations[-1].step >= training.step:
        return False
    return training.step % training.recipe.every == 0 or training.step >= training.recipe.steps


def _is_done(training: Training) -> bool:
    validations = training.validations
    since_best = len(validations) - 1 - validations.index(training.best) if training.best else 0
    return training.step >= training.recipe.steps or since_best >= training.recipe.patience


def _loop(state: TrainingState, trainer: Trainer) -> Job[Training]:
    most_steps = trainer.recipe.steps
    last_saved = time.monotonic()
    last_reported = 0.0
    try:
        while _validation_is_due(state.training) or not _is_done(state.training):
            start = time.monotonic()
            step = state.training.step
            message = f"Training {state.training.title}, step {step:,} of {most_steps:,}"
            fraction = min(step / most_steps, 1)
            if _validation_is_due(state.training):
                validating = trainer.validate(state.network, step)
                validation = yield from labelled(validating, f"{message}: validating", fraction, 0)
                state.add_validation(validation)
            else:
                state.add_loss(trainer.step(state.network, state.optimiser, step))
            state.add_time(time.monotonic() - start)

            if start - last_saved > SAVE_SECONDS:
                state.save()
                last_saved = time.monotonic()
            so_far = None
            if start - last_reported > REPORT_SECONDS:
                so_far = state.training
                last_reported = start
            yield Progress(message, fraction, so_far)
    finally:  # also when it is cancelled or fails
        state.save()
    return state.finish()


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
    trained_on, held_out = _split(readable)
    facts = [tokenized.fact for tokenized in readable]
    training = Training(
        method,
        recipe.with_steps(steps),
        path,
        data=prompt_digest(repr([(fact.prompt, fact.target, fact.probes) for fact in facts])),
        records=len(trained_on),
        held_out=len(held_out),
        seen=tuple(sorted({mark for fact in facts for mark in marks_of(fact)})),
        skipped=skipped_rows(skipped),
        notes=records.notes,
    )
    stopped = _to_resume(model.info.identity, training, afresh)
    if stopped:
        training = replace(stopped, recipe=stopped.recipe.with_steps(steps), notes=stopped.notes or records.notes)
    state = TrainingState(model, training)
    trainer = yield from _trainer(model, training.recipe, trained_on, held_out)
    if stopped:
        state.restore()
    else:
        yield from _begin(state, trainer)
    return (yield from _loop(state, trainer))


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
            state = TrainingState(model, stopped)
            state.restore()
            state.finish()
        editor_path(identity, method, finished=False).unlink(missing_ok=True)
    return stored_training(identity, method)
