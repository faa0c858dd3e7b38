"""The editing benchmark's job: edit each record, or all of them, and put its probes to the model before and after."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from inspector.benchmarks.editors.data import Case, EditData
from inspector.benchmarks.editors.results import OWN, Answered, EditingResult, RecordOutcome
from inspector.benchmarks.items import random_order
from inspector.benchmarks.spec import UNEDITED, TaskSpec
from inspector.benchmarks.store.provenance import describe_run
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.loading import narrowed
from inspector.editing.evaluation.drift import perplexity_change, unrelated_loss
from inspector.editing.evaluation.fluency import fluency, sample_texts
from inspector.editing.methods.base import compute_edit, layers_for, warm_up
from inspector.editing.methods.hypernetworks.recipes import marks_of, trained
from inspector.editing.methods.registry import TRAINED, EditSettings
from inspector.editing.results import Edit, edited_subjects
from inspector.editing.stack import EditStack, Weights
from inspector.errors import InspectorError
from inspector.facts.ask import Question, ask, question
from inspector.facts.fact import GENERATION, PARAPHRASE, Fact, tokenize_fact
from inspector.facts.questions import LOCALITY
from inspector.formatting import skipped_rows
from inspector.jobs import Job, Progress, Steps, labelled, mapped, retold
from inspector.models.likelihood import Completion
from inspector.models.model import LanguageModel
from inspector.models.scorer import Scorer

PROTOCOL = 2  # raise it when an editor's defaults, or the scoring, change
TEXT_TOKENS = 100
GROUP_RECORDS = 16  # scored at once where they share their weights
GROUP_ROWS, GROUP_BYTES = 32, 250e6  # what is generated for at once
REPORT_SECONDS = 0.5


class _Test(NamedTuple):
    kind: str
    wanted: Question
    rival: Question | None


class _Answers(NamedTuple):
    """One record's, under one set of weights."""

    answered: tuple[Answered, ...]
    choices: list[list[float]]  # for each locality question, the model's first choice at each token of its answer

    def against(self, unedited: Self) -> tuple[Answered, ...]:
        """With locality as EasyEdit defines it: agreement with the model before the edit, not accuracy."""
        kept = (float(np.equal(old, new).mean()) for old, new in zip(unedited.choices, self.choices, strict=True))
        return tuple(
            answer._replace(likeliest=next(kept)) if answer.kind.startswith(LOCALITY) else answer
            for answer in self.answered
        )


class _Edited(NamedTuple):
    """The model that one or more records are scored on."""

    weights: Weights
    subjects: list[str]
    seconds: float | None = None  # per record
    perplexity_change: float | None = None
    problem: str = ""


def _tests(model: LanguageModel, fact: Fact, task: str, edited: Sequence[str]) -> list[_Test]:
    rows = [(OWN, fact.prompt, fact.target, fact.true)]
    for probe in fact.probes or ():
        if probe.kind == PARAPHRASE:
            rows.append((probe.kind, probe.prompt, fact.target, fact.true))
        elif probe.kind != GENERATION and probe.answer and (task == "zsre" or probe.answer != fact.target):
            rows.append((probe.kind, probe.prompt, probe.answer, fact.target))
    return [
        _Test(
            kind,
            question(model, prompt, wanted, edited)._replace(whole_word=kind == OWN),
            None if task == "zsre" else question(model, prompt, rival, edited),
        )
        for kind, prompt, wanted, rival in rows
    ]


def _related_tests(model: LanguageModel, case: Case, edited_before: Sequence[str]) -> list[_Test]:
    """The same tokens before and after the edit, so that a start token cannot pass for the edit's effect."""
    subjects = [*edited_before, case.fact.subject or ""]
    return [
        _Test(f"{kind}/{group}" if group else kind, question(model, prompt, answer, subjects), None)
        for kind, group, prompt, answer in case.related
    ]


def _first_choices(model: LanguageModel, questions: Sequence[Question]) -> Steps[list[list[float]]]:
    if not questions:
        return []
    requests = [Completion(asked.prompt.ids, asked.answer.ids) for asked in questions]
    return [values[:, 1].tolist() for values in (yield from Scorer(model, likeliest=True).score(requests))]


def _answers(stack: EditStack, weights: Weights, tests: Sequence[Sequence[_Test]]) -> Job[list[_Answers]]:
    """`tests` has a list for each record."""
    questions = [asked for own in tests for test in own for asked in (test.wanted, test.rival) if asked]
    replies = iter((yield from stack.run_on(weights, labelled(ask(stack.model, questions), "Scoring"))))
    locality = [[test.wanted for test in own if test.kind.startswith(LOCALITY)] for own in tests]
    steps = _first_choices(stack.model, [asked for own in locality for asked in own])
    choices = iter((yield from stack.run_on(weights, labelled(steps, "Scoring"))))

    def answered(test: _Test) -> Answered:
        wanted, rival = next(replies), next(replies).mean if test.rival else None
        texts = test.wanted.prompt.text, test.wanted.answer.text.strip()
        return Answered(test.kind, *texts, wanted.mean, rival, wanted.likeliest, wanted.said)

    return [
        _Answers(tuple(map(answered, own)), [next(choices) for _ in compared])
        for own, compared in zip(tests, locality, strict=True)
    ]


def _problem_with(model: LanguageModel, case: Case, task: str) -> str:
    """Why a record cannot be put to this model, such as that its prompt is too long."""
    fact = case.fact
    try:
        tokenize_fact(model.tokenizer, fact)
        _tests(model, fact, task, [fact.subject or ""])
        _related_tests(model, case, ())
        for text in fact.openings:
            model.tokenizer.free_prompt(text)
    except InspectorError as error:
        return str(error)
    return ""


class _Bench:
    def __init__(self, stack: EditStack, edits: Sequence[Edit], selection: TaskSpec, data: EditData) -> None:
        self.stack, self.edits, self.selection, self.data = stack, edits, selection, data
        self.base = _Edited(stack.weights_with(edits), edited_subjects(edits))
        self.settings = None if selection.editor == UNEDITED else EditSettings(selection.editor, selection.layer)
        self.order = random_order(data.items, selection.seed)
        self.with_texts = set(self.order[: selection.generations])
        self.base_loss = 0.0
        self.shared: _Edited | None = None if self.settings else self.base  # where all records get the same model

    def prepare(self) -> Job[None]:
        if self.settings:
            yield from warm_up(self.stack, self.settings)
            self.base_loss = yield from self._loss(self.base.weights)
            if self.selection.sequential:
                facts = [case.fact for case in self.data.items if not self.problem_with(case)]
                self.shared = yield from mapped(self._edit(facts), lambda step: replace(step, partial=None))

    def problem_with(self, case: Case) -> str:
        return _problem_with(self.stack.model, case, self.data.about.task)

    def edited_for(self, case: Case) -> Job[_Edited]:
        try:
            return self.shared or (yield from self._edit([case.fact]))
        except InspectorError as error:
            return self.base._replace(problem=str(error))

    def answers(self, edited: _Edited, cases: Sequence[Case]) -> Job[list[_Answers]]:
        model, task = self.stack.model, self.data.about.task
        tests = [
            _tests(model, case.fact, task, edited.subjects) + _related_tests(model, case, self.base.subjects)
            for case in cases
        ]
        return _answers(self.stack, edited.weights, tests)

    def add_texts(self, waiting: Sequence[tuple[RecordOutcome, _Edited]]) -> Job[list[RecordOutcome]]:
        tokenizer, cases = self.stack.model.tokenizer, [self.data.items[outcome.position] for outcome, _ in waiting]
        sides = [
            (
                edited.weights,
                [tokenizer.free_prompt(text, edited.subjects) for text in case.fact.openings],
                int(case.key),
            )
            for case, (_, edited) in zip(cases, waiting, strict=True)
        ]
        written = yield from labelled(sample_texts(self.stack, sides, TEXT_TOKENS), "Generating text")
        return [
            replace(
                outcome,
                awaits_texts=False,
                texts=tuple(texts),
                fluency=fluency(texts),
                consistency=self.data.consistency(texts, case.references) if case.references else None,
            )
            for (outcome, _), case, texts in zip(waiting, cases, written, strict=True)
        ]

    def is_full(self, waiting: Sequence[tuple[RecordOutcome, _Edited]]) -> bool:
        rows = sum(len(self.data.items[outcome.position].fact.openings) for outcome, _ in waiting)
        held = 0 if self.shared else sum(each.nbytes for _, edited in waiting for each in edited.weights.values())
        return rows >= GROUP_ROWS or held >= GROUP_BYTES

    def _edit(self, facts: Sequence[Fact]) -> Job[_Edited]:
        assert self.settings is not None
        start = time.perf_counter()
        edit, _ = yield from compute_edit(self.stack, self.edits, facts, self.settings)
        weights = self.stack.weights_with([*self.edits, edit])
        seconds = (time.perf_counter() - start) / len(facts)
        change = perplexity_change(self.base_loss, (yield from self._loss(weights)))
        return _Edited(weights, edited_subjects([*self.edits, edit]), seconds, change)

    def _loss(self, weights: Weights) -> Job[float]:
        return self.stack.run_on(weights, labelled(unrelated_loss(self.stack.model), "Scoring unrelated text"))


def _training(model: LanguageModel, method: str, data: EditData) -> dict[str, int | bool | str]:
    training = trained(model.info.identity, method)
    known = set(training.seen)
    seen = sum(not known.isdisjoint(marks_of(case.fact)) for case in data.items)
    return {"editor": training.digest, "recipe": training.recipe.name, "seen in training": seen}


def _protocol(model: LanguageModel, selection: TaskSpec, data: EditData) -> dict[str, int | bool | str]:
    edits = selection.editor != UNEDITED
    training = _training(model, selection.editor, data) if selection.editor in TRAINED else {}
    return {
        "version": PROTOCOL,
        "method": selection.editor,
        "layers": " ".join(map(str, layers_for(model, EditSettings(selection.editor, selection.layer))))
        if edits
        else "",
        "sequential": selection.sequential and edits,
        "generations": min(selection.generations, len(data.items)),
        "records": len(data.items),
        "skipped": skipped_rows(data.skipped),
        **training,
    }


def benchmark_editor(
    stack: EditStack, edits: Sequence[Edit], selection: TaskSpec, data: EditData, reuse: bool = False
) -> Job[EditingResult]:
    """Score an editor on top of `edits`. An interrupted run goes on; a finished one is redone unless `reuse`."""
    store, data = Store(), narrowed(data, selection)
    if all(problem := _problem_with(stack.model, case, data.about.task) for case in data.items):
        raise InspectorError(f"None of these records can be put to this model. {problem}")
    run = describe_run(stack.model, edits, selection, data.about, data.digest, _protocol(stack.model, selection, data))
    run, outcomes = store.begin_editing(run, redo=not reuse)
    bench, resumed, reported = _Bench(stack, edits, selection, data), len(outcomes), 0.0
    title, waiting = f"{run.contestant.label}: {run.title}", list[tuple[RecordOutcome, _Edited]]()

    def result() -> EditingResult:
        return EditingResult(run, tuple(outcomes[position] for position in sorted(outcomes)), resumed)

    def keep(finished: Sequence[RecordOutcome]) -> None:
        store.add_outcomes(run, finished)
        outcomes.update({outcome.position: outcome for outcome in finished})

    def told[T](job: Job[T]) -> Job[T]:
        return retold(job, title, len(outcomes) / len(data.items))

    to_do = [position for position in bench.order if position not in outcomes]
    if to_do:
        yield from bench.prepare()
    for start in range(0, len(to_do), GROUP_RECORDS):
        group = {position: data.items[position] for position in to_do[start : start + GROUP_RECORDS]}
        problems = {position: bench.problem_with(case) for position, case in group.items()}
        usable = [case for position, case in group.items() if not problems[position]]
        before = yield from told(bench.answers(bench.base, usable))
        together = (yield from told(bench.answers(bench.shared, usable))) if bench.shared and bench.settings else before
        sides = zip(before, together, strict=True)
        for position, case in group.items():
            fact = case.fact
            outcome = RecordOutcome(position, case.key, fact.prompt, fact.subject or "", fact.target, fact.true)
            if problems[position]:
                keep([replace(outcome, problem=problems[position])])
                continue
            old, new = next(sides)
            edited = yield from told(bench.edited_for(case))
            if not bench.shared:
                (new,) = yield from told(bench.answers(edited, [case]))
            outcome = replace(
                outcome,
                before=old.against(old),
                after=new.against(old),
                seconds=edited.seconds,
                perplexity_change=edited.perplexity_change,
                awaits_texts=position in bench.with_texts,
                problem=edited.problem,
            )
            keep([outcome])
            waiting += [(outcome, edited)] * outcome.awaits_texts
            if waiting and (bench.is_full(waiting) or not outcome.awaits_texts):
                keep((yield from told(bench.add_texts(waiting))))
                waiting.clear()
            if time.monotonic() - reported > max(REPORT_SECONDS, len(outcomes) / 2000):
                so_far = result()
                _ = so_far.metrics, so_far.unedited  # worked out here, not in the window's thread
                yield Progress(title, len(outcomes) / len(data.items), so_far)
                reported = time.monotonic()
    if waiting:
        keep((yield from told(bench.add_texts(waiting))))
    store.finish(whole := result())
    return whole
