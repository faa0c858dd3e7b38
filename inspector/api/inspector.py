"""The Python API: the jobs behind the window, taking plain text and run to their end. See docs/python.md."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from inspector.benchmarks.comparisons import Difference
from inspector.benchmarks.editors.data import EditData
from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.items import Dataset
from inspector.benchmarks.queue import read_data, run_task
from inspector.benchmarks.results import Result
from inspector.benchmarks.runner import benchmark
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.editing.apply import rewrite, rewrite_many
from inspector.editing.evaluation.compare_editors import compare_editors
from inspector.editing.evaluation.generations import check_count, compare
from inspector.editing.evaluation.probes import probed
from inspector.editing.evaluation.report_card import recheck, report_card
from inspector.editing.evaluation.report_card_results import Card, EditorComparison, EditStatus
from inspector.editing.export import export_model
from inspector.editing.files import check_edit_destination, digests_in, load_edits, save_edits
from inspector.editing.methods.hypernetworks.recipes import Training, ready_methods, recipe_for
from inspector.editing.methods.hypernetworks.train_loop import train
from inspector.editing.methods.registry import EditSettings, Statistics, method_named
from inspector.editing.results import BatchResult, Comparison, Edit, EditResult
from inspector.editing.stack import EditStack
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep import sweep
from inspector.experiments.layer_sweep_results import Sweep
from inspector.experiments.trace_edits import trace_edits
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, Probe, check_probes, stated
from inspector.facts.readers import Facts, as_records
from inspector.facts.records import bundled, bundled_facts
from inspector.jobs import Job, Progress, as_job, finish
from inspector.models import loading
from inspector.models.catalog import canonical_name
from inspector.models.decoding import Decoding
from inspector.models.generation import generate
from inspector.models.info import ModelInfo
from inspector.models.model import LanguageModel
from inspector.models.prediction import predict
from inspector.models.runtime import hardware
from inspector.storage.paths import PathLike, user_path
from inspector.text.prompts import Answer, Prediction, Prompt
from inspector.tracing.average import average
from inspector.tracing.average_results import Average
from inspector.tracing.causal_trace import heads, severed, trace
from inspector.tracing.logit_lens import lens
from inspector.tracing.results import Heads, Lens, Severed, Trace, TraceSettings
from inspector.tracing.roles import TraceDifference

OnProgress = Callable[[Progress], None] | None


def load(model: PathLike | None = None, device: str | None = None, *, on_progress: OnProgress = None) -> "Inspector":
    """Open a hub id or a folder. Without arguments, the device and the model are chosen to suit the computer."""
    name = None if model is None else os.fspath(model)
    return Inspector(finish(loading.load(name, device), on_progress), on_progress)


def _decoding(given: Decoding | int | None) -> Decoding:
    return given if isinstance(given, Decoding) else Decoding() if given is None else Decoding(max_tokens=given)


class Inspector:
    """One model with its stack of edits. Bad input raises `InspectorError` and changes nothing."""

    def __init__(self, model: LanguageModel, on_progress: OnProgress = None) -> None:
        self.model = model
        self.stack = EditStack(model)
        self.on_progress = on_progress
        self._files: dict[Path, set[str]] = {}  # the digests that were loaded from, or saved to, each edit file

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    @property
    def edits(self) -> tuple[Edit, ...]:
        return self.stack.edits

    def predict(self, prompt: str, count: int = 5, *, subject: str | None = None) -> tuple[Prediction, ...]:
        """The likeliest next tokens."""
        return self._finish(as_job(lambda: predict(self.model, self._free_prompt(prompt, subject), count)))

    def trace(
        self,
        prompt: str,
        subject: str | None = None,
        answer: str | Answer | None = None,
        *,
        occurrence: int | None = None,
        samples: int = TraceSettings.samples,
        window: int | None = None,
        noise: float | None = None,
        seed: int = TraceSettings.seed,
        swap: str | None = None,
        foil: str | None = None,
    ) -> Trace:
        """Trace `answer`, by default the likeliest next token, back to `subject`, by default a guess."""
        settings = TraceSettings(samples, window, noise, seed, swap, foil)
        tokenized = self.model.tokenizer.prompt(prompt, subject, occurrence, self.stack.live_subjects)
        traced = self.model.tokenizer.answer(tokenized, answer) if not isinstance(answer, Answer | None) else answer
        result = self._finish(trace(self.model, tokenized, traced, settings))
        result = replace(result, edits=tuple(edit.digest for edit in self.stack.live_edits))
        self.stack.hold_for(result, self.stack.live_edits)
        return result

    def severed(self, traced: Trace, *, token: int | None = None) -> Severed:
        """For a trace's prompt and settings, one token's effect by layer with its attention or its MLPs frozen."""
        return self._on_weights_of(traced, partial(severed, settings=traced.settings, token=token))

    def heads(self, traced: Trace, *, token: int, layer: int) -> Heads:
        """Each attention head's effect at one cell of a trace, and where it looks."""
        return self._on_weights_of(traced, partial(heads, settings=traced.settings, token=token, layer=layer))

    def lens(self, traced: Trace) -> Lens:
        """What every state, MLP and attention of a trace's clean run says through the logit lens."""
        return self._on_weights_of(traced, lens)

    def trace_edits(
        self,
        prompt: str,
        subject: str | None = None,
        answer: str | Answer | None = None,
        *,
        new: bool = False,
        occurrence: int | None = None,
        **settings: Any,
    ) -> TraceDifference:
        """Trace the original and the edited weights: by default for the old answer, or with `new` for the new one."""
        tokenized = self.model.tokenizer.prompt(prompt, subject, occurrence, self.stack.subjects)
        return self._finish(trace_edits(self.stack, tokenized, answer, new, TraceSettings(**settings)))

    def trace_average(
        self, facts: Facts | None = None, *, limit: int | None = None, count: int | None = None, **settings: Any
    ) -> Average:
        """The mean trace by token role, over the first `count` known facts among the first `limit`."""
        records = as_records(bundled_facts() if facts is None else facts, limit, known=True)
        return self._finish(average(self.stack, self.stack.live_edits, records, TraceSettings(**settings), count))

    def fact(
        self,
        prompt: str,
        target: str,
        subject: str | None = None,
        occurrence: int | None = None,
        true: str = "",
        paraphrases: Sequence[str] = (),
        neighbours: Sequence[str] = (),
    ) -> Fact:
        """A fact with the probes for its report card. Those of a kind that is not given are suggested."""
        given = [(PARAPHRASE, paraphrases), (NEIGHBOUR, neighbours)]
        probes = tuple(
            Probe(kind, text) for kind, texts in given for text in ([texts] if isinstance(texts, str) else texts)
        )
        fact = stated(self.model.tokenizer.prompt(prompt, subject, occurrence), target, true, probes or None)
        check_probes(self.model.tokenizer, fact)
        if probes and (missing := {PARAPHRASE, NEIGHBOUR} - {probe.kind for probe in probes}):
            suggested = self._finish(probed(self.stack, replace(fact, probes=None))).probes or ()
            return replace(fact, probes=(*probes, *(probe for probe in suggested if probe.kind in missing)))
        return fact

    def edit(
        self,
        prompt: str | Fact,
        target: str = "",
        subject: str | None = None,
        *,
        occurrence: int | None = None,
        method: str = EditSettings.method,
        layer: int | None = None,
        steps: int = EditSettings.steps,
        statistics: Statistics = EditSettings.statistics,
        keep_harmful: bool = False,
    ) -> EditResult:
        """Rewrite the weights so that `prompt` continues with `target`."""
        settings = EditSettings(method, layer, steps, statistics, keep_harmful)
        if isinstance(prompt, Fact) and (target or subject or occurrence):
            raise InspectorError("A Fact has its own target and subject, so give neither beside it.")
        fact = prompt if isinstance(prompt, Fact) else self.fact(prompt, target, subject, occurrence)
        return self._finish(rewrite(self._changeable, fact, settings))

    def edit_many(
        self,
        facts: Facts,
        *,
        limit: int | None = None,
        target_column: str | None = None,
        method: str = "memit",
        **settings: Any,
    ) -> BatchResult:
        """Write many facts as one edit. `settings` are those of `edit`."""
        records = as_records(facts, limit, target_column=target_column)
        job = rewrite_many(self._changeable, records.facts, EditSettings(method, **settings), records.skipped)
        return replace(self._finish(job), notes=records.notes)

    def card(self, edit: Edit | None = None) -> Card:
        """An edit's report card; by default the last one's."""
        if not self.edits:
            raise InspectorError("There is no edit to grade.")
        return self._finish(report_card(self.stack, self.stack.find((edit or self.edits[-1]).digest), self.edits))

    def recheck(self) -> tuple[EditStatus, ...]:
        """Whether each edit that is switched on still holds."""
        return self._finish(recheck(self.stack))

    def switch(self, edit: Edit, on: bool) -> None:
        self._changeable.amend(replace(self.stack.find(edit.digest), on=bool(on)))

    def remove(self, edit: Edit) -> None:
        self._changeable.remove(edit.digest)

    def compare_editors(self, fact: Fact, methods: Sequence[str] | None = None) -> EditorComparison:
        """Try editors on one fact, each on the original weights; by default all but the untrained. None is kept."""
        methods = ready_methods(self.info.identity) if methods is None else methods
        return self._finish(compare_editors(self.stack, fact, [methods] if isinstance(methods, str) else methods))

    def train(
        self,
        method: str,
        facts: Facts | None = None,
        *,
        recipe: str = "reduced",
        steps: int | None = None,
        afresh: bool = False,
    ) -> Training:
        """Train KE or MEND for this model, by default on the starter pack. One that was stopped goes on."""
        method = method_named(method)
        chosen, records = recipe_for(method, recipe), as_records(bundled() if facts is None else facts)
        path = str(user_path(facts).resolve()) if isinstance(facts, str | os.PathLike) else ""
        return self._finish(train(self.stack, method, chosen, records, None if facts is None else path, afresh, steps))

    def sweep(self, facts: Facts, *, layers: Sequence[int] | None = None, limit: int | None = None) -> Sweep:
        """Try ROME at every layer and token of the original weights. No edit is kept."""
        records = as_records(facts, limit)
        return self._finish(sweep(self.stack, records.facts, layers, records.skipped))

    def export(self, folder: PathLike) -> str:
        """Write the edited model as an ordinary transformers folder, and say what was written."""
        return self._finish(export_model(self.stack, user_path(folder)))

    def generate(self, prompt: str, decoding: Decoding | int | None = None, *, subject: str | None = None) -> str:
        """The prompt's continuation under the live weights."""
        return self._finish(generate(self.model, [self._free_prompt(prompt, subject)], _decoding(decoding)))[0]

    def compare(self, prompts: str | Sequence[str], decoding: Decoding | int | None = None) -> tuple[Comparison, ...]:
        """Each prompt's continuation under the original and the edited weights, with one seed."""
        texts = [prompts] if isinstance(prompts, str) else prompts
        check_count(len(texts))
        tokenized = [self.model.tokenizer.free_prompt(text, self.stack.subjects) for text in texts]
        return self._finish(compare(self.stack, tokenized, _decoding(decoding)))

    def bench(self, task: str, data: PathLike | Sequence[PathLike] = (), **options: Any) -> AnyResult:
        """Measure the live weights. `options` are the fields of `TaskSpec`, such as `shots` and `limit`."""
        paths = [data] if isinstance(data, str | os.PathLike) else data
        selection = TaskSpec(task, tuple(str(user_path(path).resolve()) for path in paths), **options)
        return self.score(selection, self._finish(read_data(selection)))

    def score(self, selection: TaskSpec, dataset: Dataset | EditData) -> AnyResult:
        return self._finish(run_task(self.stack, self.stack.live_edits, selection, dataset))

    def against_original(self, result: AnyResult, normalised: bool = False) -> Difference:
        """How a result of the edited model differs from the original's on the same items."""
        if not isinstance(result, Result):
            raise InspectorError("An editing task's result has its scores before the edits in `unedited`.")
        scored, info = result.run.contestant, self.info
        if scored.unedited_key != (info.identity, info.setup, info.precision) or not scored.edits:
            raise InspectorError("This is not a result of this model with edits.")
        selection = result.run.selection
        dataset = self._finish(read_data(selection))
        if not isinstance(dataset, Dataset) or dataset.about != result.about:
            raise InspectorError("The data has changed since this result was made.")
        original = self._finish(benchmark(self.stack, (), selection, dataset, reuse=True))
        keys = frozenset(result.columns.keys)
        return Difference("edited", original, result, keys, normalised and result.about.kind == "questions")

    def mark_adapted(self, base: PathLike) -> None:
        """Note that this model was trained from `base`, so that their results are compared."""
        Store().mark_adapted(self.info.name, canonical_name(os.fspath(base)))

    def undo(self) -> Edit:
        """Take back the last edit or removal, bit-exactly."""
        return self._changeable.undo()

    def redo(self) -> Edit:
        return self._changeable.redo()

    @contextmanager
    def original(self) -> Iterator[None]:
        """Use the unedited weights inside the `with` block."""
        edited = self.stack.showing_edited
        self.stack.show(edited=False)
        try:
            yield
        finally:
            self.stack.show(edited)

    def save_edits(self, path: PathLike, *, replace: bool = False) -> None:
        """A file that holds other edits, which were neither loaded from it nor saved to it here, needs `replace`."""
        file, digests = user_path(path), {edit.digest for edit in self.edits}
        held = digests_in(file, self.info)
        is_ours = held is not None and held <= digests | self._files.get(file.resolve(), set())
        check_edit_destination(file, replace or is_ours)
        save_edits(file, self.info.name, self.info.identity, self.edits)
        self._files[file.resolve()] = digests

    def load_edits(self, path: PathLike) -> None:
        """Apply a saved file's edits on top of those already made."""
        edits = load_edits(file := user_path(path), self.info)
        self._changeable.push(*edits)
        self._files[file.resolve()] = {edit.digest for edit in edits}

    @property
    def _changeable(self) -> EditStack:
        if not self.stack.showing_edited:
            raise InspectorError("Edits cannot be made or undone inside `with original()`.")
        return self.stack

    def _on_weights_of[T](self, traced: Trace, job: Callable[[LanguageModel, Prompt, Answer], Job[T]]) -> T:
        if not isinstance(traced, Trace) or traced.model != self.info.identity:
            raise InspectorError("Give a trace of this model, as `trace` returns it.")
        weights = self.stack.weights_with(self.stack.named(traced.edits))
        return self._finish(self.stack.run_on(weights, job(self.model, traced.prompt, traced.answer)))

    def _free_prompt(self, text: str, subject: str | None = None) -> Prompt:
        if subject is not None:
            return self.model.tokenizer.prompt(text, subject, edited=self.stack.live_subjects)
        return self.model.tokenizer.free_prompt(text, self.stack.live_subjects)

    def _finish[T](self, job: Job[T]) -> T:
        return finish(hardware.within_memory(job, self.model.device), self.on_progress)
