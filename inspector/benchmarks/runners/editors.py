"""The editing benchmark's job: edit each record, or all of them, and put its probes to the model before and after."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched, chain, islice
from typing import NamedTuple

from inspector.benchmarks.editors.results import EditingResult, RecordOutcome
from inspector.benchmarks.items import random_order
from inspector.benchmarks.runs import SKIPPED, Protocol, Run
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.provenance import describe_run
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.edit_records import Case, EditData
from inspector.benchmarks.tasks.loading import narrowed
from inspector.editing.compute import checkpoint_for, compute_edit, warm_up
from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.answers import OWN
from inspector.editing.evaluation.drift import perplexity_change, unrelated_losses
from inspector.editing.evaluation.fluency import Sampling, fluency, sample_texts
from inspector.editing.evaluation.judge import Contrast, Verdict, contrast_for, judge, questions_for
from inspector.editing.methods.hypernetwork import Hypernetwork
from inspector.editing.methods.hypernetworks.recipes import marks_of
from inspector.errors import InspectorError
from inspector.facts.fact import GENERATION, PARAPHRASE, Fact, subjects_of, tokenize_fact
from inspector.formatting import skipped_rows
from inspector.jobs import Job, Progress, labelled, mapped, retold
from inspector.models.model import LanguageModel
from inspector.storage.checkpoint import Checkpoint
from inspector.text.tokenizer import Tokenizer

PROTOCOL = 2  # raise it when an editor's code, or the scoring, changes
TEXT_TOKENS = 100
GROUP_RECORDS = 16  # scored at once where they share their weights
GROUP_ROWS = 32  # texts that are generated at once
GROUP_BYTES = 250e6  # of edited matrices that wait for their texts
REPORT_SECONDS = 0.5


class _Edited(NamedTuple):
    """The model that one or more records are scored on."""

    model: EditedModel
    seconds: float | None = None  # per record
    perplexity_change: float | None = None
    problem: str = ""


type _Waiting = list[tuple[RecordOutcome, _Edited]]  # for their texts


def _contrasts(fact: Fact, task: str) -> list[Contrast]:
    """zsRE asks only for the wanted answers."""
    own = Contrast(OWN, fact.prompt, fact.target, fact.true)
    if task == "zsre":
        contrasts = [own._replace(rival=None)]
        for probe in fact.probes or ():
            answer = fact.target if probe.kind == PARAPHRASE else probe.answer
            if answer and probe.kind != GENERATION:
                contrasts.append(Contrast(probe.kind, probe.prompt, answer, None))
        return contrasts
    found = (contrast_for(fact, probe, fact.true) for probe in fact.probes or ())
    return [own, *(contrast for contrast in found if contrast and contrast.wanted)]


def _related_contrasts(case: Case) -> list[Contrast]:
    return [
        Contrast(f"{kind}/{group}" if group else kind, prompt, answer, None)
        for kind, group, prompt, answer in case.related
    ]


class _Bench:
    """One editor on one model, with what its records share."""

    def __init__(self, base: EditedModel, spec: TaskSpec, data: EditData) -> None:
        self.base = _Edited(base)
        self.spec = spec
        self.data = data
        self.editor = spec.editor
        self.base_loss = 0.0
        self.shared = None if self.editor else self.base  # where all records get the same model
        self.checkpoint = Checkpoint()
        self._base_subjects = subjects_of(fact for edit in base.edits for fact in edit.facts)

    def prepare(self) -> Job[None]:
        if self.editor is None:
            return
        yield from warm_up(self.base.model, self.editor)
        (self.base_loss,) = yield from unrelated_losses([self.base.model], "Scoring unrelated text")
        if self.spec.sequential:
            facts = [case.fact for case in self.data.items if not self.problem_with(case)]
            self.checkpoint = checkpoint_for(self.base.model, facts, self.editor)
            self.shared = yield from mapped(
                self._edit(facts, self.checkpoint), lambda step: replace(step, partial=None)
            )

    def problem_with(self, case: Case) -> str:
        """Why a record cannot be put to this model, such as that its prompt is too long."""
        tokenizer = self._tokenizer_for(case)
        try:
            tokenize_fact(self.base.model.original.tokenizer, case.fact)
            for contrast in *_contrasts(case.fact, self.data.about.task), *_related_contrasts(case):
                questions_for(tokenizer, contrast)
            for text in case.fact.openings:
                tokenizer.free_prompt(text)
        except InspectorError as error:
            return str(error)
        return ""

    def edited_for(self, case: Case) -> Job[_Edited]:
        try:
            return self.shared or (yield from self._edit([case.fact], Checkpoint()))
        except InspectorError as error:
            return self.base._replace(problem=str(error))

    def verdicts(self, edited: _Edited, cases: Sequence[Case]) -> Job[list[list[Verdict]]]:
        """A list for each record."""
        asked = []
        for case in cases:
            own = [(edited.model.tokenizer, contrast) for contrast in _contrasts(case.fact, self.data.about.task)]
            # These get the same tokens before and after, so that a start token cannot pass for the edit's effect.
            tokenizer = self._tokenizer_for(case)
            asked.append(own + [(tokenizer, contrast) for contrast in _related_contrasts(case)])
        verdicts = iter((yield from judge(edited.model, list(chain(*asked)), "Scoring")))
        return [list(islice(verdicts, len(own))) for own in asked]

    def with_texts(self, waiting: _Waiting) -> Job[list[RecordOutcome]]:
        cases = [self.data.items[outcome.position] for outcome, _ in waiting]
        sides = [
            Sampling(edited.model, list(map(edited.model.tokenizer.free_prompt, case.fact.openings)), int(case.key))
            for case, (_, edited) in zip(cases, waiting, strict=True)
        ]
        written = yield from labelled(sample_texts(sides, TEXT_TOKENS), "Generating text")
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

    def is_full(self, waiting: _Waiting) -> bool:
        rows = sum(len(self.data.items[outcome.position].fact.openings) for outcome, _ in waiting)
        held = sum(matrix.nbytes for _, edited in waiting for matrix in edited.model.changes.matrices.values())
        return rows >= GROUP_ROWS or (not self.shared and held >= GROUP_BYTES)

    def _tokenizer_for(self, case: Case) -> Tokenizer:
        """As it will be once this record is edited."""
        base = self.base.model
        return base.tokenizer.using(base.format, [*self._base_subjects, case.fact.subject or ""])

    def _edit(self, facts: Sequence[Fact], checkpoint: Checkpoint) -> Job[_Edited]:
        assert self.editor is not None
        start = time.perf_counter()
        edit, _ = yield from compute_edit(self.base.model, facts, self.editor, checkpoint)
        edited = self.base.model.plus(edit)
        seconds = None if checkpoint.resumed else (time.perf_counter() - start) / len(facts)
        (loss,) = yield from unrelated_losses([edited], "Scoring unrelated text")
        return _Edited(edited, seconds, perplexity_change(self.base_loss, loss))


def _protocol(model: LanguageModel, spec: TaskSpec, data: EditData) -> Protocol:
    editor = spec.editor
    protocol: Protocol = {
        "version": PROTOCOL,
        "method": spec.method_name,
        "layers": " ".join(map(str, editor.layers(model))) if editor else "",
        "settings": json.dumps(editor.recorded_settings(model.info) if editor else {}, sort_keys=True),
        "sequential": spec.sequential and editor is not None,
        "generations": min(spec.generations, len(data.items)),
        "records": len(data.items),
        SKIPPED: skipped_rows(data.skipped),
    }
    if isinstance(editor, Hypernetwork):
        training = editor.training(model.info)
        known = set(training.seen)
        seen = sum(not known.isdisjoint(marks_of(case.fact)) for case in data.items)
        protocol |= {"editor": training.digest, "recipe": training.recipe.name, "seen in training": seen}
    return protocol


class _Scoring:
    """One run on its way through the records. Each outcome is stored as it comes."""

    def __init__(self, bench: _Bench, store: Store, run: Run, outcomes: dict[int, RecordOutcome]) -> None:
        self.bench = bench
        self.store = store
        self.run = run
        self.outcomes = outcomes  # by position
        self.resumed = len(outcomes)
        self.cases = bench.data.items
        self.title = f"{run.contestant.label}: {run.title}"
        self.order = random_order(self.cases, bench.spec.seed)
        self.get_texts = set(self.order[: bench.spec.generations])
        self.waiting: _Waiting = []
        self.reported = 0.0

    def result(self) -> EditingResult:
        in_file_order = tuple(self.outcomes[position] for position in sorted(self.outcomes))
        return EditingResult(self.run, in_file_order, self.resumed)

    def score_the_rest(self) -> Job[None]:
        to_do = [position for position in self.order if position not in self.outcomes]
        if to_do:
            yield from self.bench.prepare()
        for group in batched(to_do, GROUP_RECORDS):
            yield from self._score_group(group)
        if self.waiting:
            yield from self._generate_texts()

    def _score_group(self, positions: Sequence[int]) -> Job[None]:
        bench = self.bench
        problems = {position: bench.problem_with(self.cases[position]) for position in positions}
        usable = [self.cases[position] for position in positions if not problems[position]]
        before = yield from self._told(bench.verdicts(bench.base, usable))
        after = before
        if bench.shared and bench.editor:
            after = yield from self._told(bench.verdicts(bench.shared, usable))
        sides = zip(before, after, strict=True)
        for position in positions:
            if problems[position]:
                self._keep(replace(self._blank(position), problem=problems[position]))
            else:
                yield from self._score_record(position, *next(sides))
                yield from self._report()

    def _score_record(self, position: int, before: list[Verdict], after: list[Verdict]) -> Job[None]:
        """`after` counts only where all records share their model. Otherwise this record is edited and judged now."""
        case = self.cases[position]
        edited = yield from self._told(self.bench.edited_for(case))
        if not self.bench.shared:
            (after,) = yield from self._told(self.bench.verdicts(edited, [case]))
        outcome = replace(
            self._blank(position),
            before=tuple(old.answered_since(old) for old in before),
            after=tuple(new.answered_since(old) for new, old in zip(after, before, strict=True)),
            seconds=edited.seconds,
            perplexity_change=edited.perplexity_change,
            awaits_texts=position in self.get_texts,
            problem=edited.problem,
        )
        self._keep(outcome)
        if outcome.awaits_texts:
            self.waiting.append((outcome, edited))
        if self.waiting and (self.bench.is_full(self.waiting) or not outcome.awaits_texts):
            yield from self._generate_texts()

    def _generate_texts(self) -> Job[None]:
        finished = yield from self._told(self.bench.with_texts(self.waiting))
        self._keep(*finished)
        self.waiting.clear()

    def _report(self) -> Job[None]:
        """A long run is reported less often."""
        if time.monotonic() - self.reported > max(REPORT_SECONDS, len(self.outcomes) / 2000):
            so_far = self.result()
            _ = so_far.metrics, so_far.unedited  # worked out here, not in the window's thread
            yield Progress(self.title, len(self.outcomes) / len(self.cases), so_far)
            self.reported = time.monotonic()

    def _blank(self, position: int) -> RecordOutcome:
        key, fact, *_ = self.cases[position]
        return RecordOutcome(position, key, fact.prompt, fact.subject or "", fact.target, fact.true)

    def _keep(self, *finished: RecordOutcome) -> None:
        self.store.add_outcomes(self.run, finished)
        self.outcomes |= {outcome.position: outcome for outcome in finished}

    def _told[T](self, job: Job[T]) -> Job[T]:
        return retold(job, self.title, len(self.outcomes) / len(self.cases))


def benchmark_editor(base: EditedModel, spec: TaskSpec, data: EditData, reuse: bool = False) -> Job[EditingResult]:
    """Score an editor on top of `base`. An interrupted run goes on; a finished one is redone unless `reuse`."""
    data = narrowed(data, spec)
    bench = _Bench(base, spec, data)
    if all(problem := bench.problem_with(case) for case in data.items):
        raise InspectorError(f"None of these records can be put to this model. {problem}")
    store = Store()
    run = describe_run(base, spec, data.about, data.digest, _protocol(base.model, spec, data))
    run, outcomes = store.begin_editing(run, redo=not reuse)
    scoring = _Scoring(bench, store, run, outcomes)
    yield from scoring.score_the_rest()
    result = scoring.result()
    store.finish(result)
    bench.checkpoint.discard()
    return result
