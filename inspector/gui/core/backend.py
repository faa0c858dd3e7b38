"""The model as the window uses it. Only the worker thread imports this module or touches a `Backend`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from inspector.benchmarks.queue import QueuedModel, run_queue
from inspector.benchmarks.results import Run
from inspector.benchmarks.spec import TaskSpec
from inspector.editing.apply import rewrite, rewrite_many
from inspector.editing.edit import Edit
from inspector.editing.evaluation.compare_editors import compare_editors
from inspector.editing.evaluation.generations import check_count, compare
from inspector.editing.evaluation.probes import probed
from inspector.editing.evaluation.report_card import recheck, report_card
from inspector.editing.evaluation.report_card_results import Card, EditorComparison
from inspector.editing.export import export_model
from inspector.editing.files import load_edits, save_edits
from inspector.editing.methods.hypernetworks.recipes import Training, ready_methods, recipe_for
from inspector.editing.methods.hypernetworks.train_loop import settle, train
from inspector.editing.methods.registry import EditSettings
from inspector.editing.recovery import Recovery
from inspector.editing.results import BatchResult, Comparison, EditResult
from inspector.editing.stack import EditStack
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep import sweep
from inspector.experiments.layer_sweep_results import Sweep
from inspector.experiments.trace_edits import trace_edits
from inspector.facts.ask import ask, own_question
from inspector.facts.examples import Example
from inspector.facts.fact import Fact, tokenize_fact
from inspector.facts.readers import read_facts
from inspector.facts.records import bundled, bundled_facts
from inspector.gui.core.state import ModelState, PromptAnalysis
from inspector.jobs import Job, Progress, in_background, labelled, mapped
from inspector.lessons.prepare import prepare
from inspector.models import loading
from inspector.models.decoding import Decoding
from inspector.models.prediction import predict
from inspector.models.runtime import hardware
from inspector.text.prompts import Answer, Prompt
from inspector.text.subjects import Span
from inspector.tracing.average import average
from inspector.tracing.average_results import Average
from inspector.tracing.causal_trace import heads, severed, trace
from inspector.tracing.logit_lens import lens
from inspector.tracing.results import Heads, Lens, Severed, Trace
from inspector.tracing.roles import TraceDifference
from inspector.tracing.settings import TraceSettings

T = TypeVar("T")


class Backend:
    def __init__(self) -> None:
        self._stack: EditStack | None = None
        self._recovery: Recovery | None = None
        self._kept: tuple[Edit, ...] = ()
        self._problem = ""
        self._openings = 0

    @property
    def stack(self) -> EditStack:
        if self._stack is None:
            raise InspectorError("No model is open. Choose one at the top of the window.")
        return self._stack

    def describe(self) -> ModelState:
        """The model and its edits, without a look at the disk."""
        stack = self._stack
        if stack is None:
            return ModelState(opening=self._openings)
        return ModelState(
            stack.model.info,
            stack.edits,
            showing_edited=stack.showing_edited and bool(stack.active),
            can_undo=bool(stack.past),
            can_redo=bool(stack.future),
            problem=self._problem,
            opening=self._openings,
        )

    def settle(self) -> ModelState:
        """Copy changed edits to disk, and describe the model. Called after every job."""
        stack, recovery = self._stack, self._recovery
        if stack is None or recovery is None:
            return self.describe()
        if stack.edits != self._kept:
            self._kept, self._problem = stack.edits, ""
            try:
                recovery.keep(stack.edits)
            except (InspectorError, OSError) as error:
                self._problem = f"{error} Save your edits yourself before you close the window."
        editors = tuple(ready_methods(stack.model.info.identity))
        return replace(self.describe(), earlier=recovery.earlier(stack.edits), editors=editors)

    def guarded(self, job: Job[T]) -> Job[T]:
        return job if self._stack is None else hardware.within_memory(job, self._stack.model.device)

    def load(self, name: str | None, device: str | None, download: bool = True) -> Job[None]:
        """The open model stays until the new one is ready, unless there is no room for both."""
        model = yield from loading.load(name, device, self._close, download)
        self._close()
        self._stack, self._recovery = EditStack(model), Recovery(model.info)
        self._openings += 1

    def read(self, text: str, subject: Span | None) -> PromptAnalysis:
        prompt = self.stack.model.tokenizer.prompt(text, subject, edited=self.stack.live_subjects)
        return PromptAnalysis(prompt, predict(self.stack.model, prompt))

    def _answer(self, prompt: Prompt, answer: Answer | str | None) -> Answer | None:
        return self.stack.model.tokenizer.answer(prompt, answer) if isinstance(answer, str) else answer

    def trace(self, prompt: Prompt, answer: Answer | str | None, settings: TraceSettings) -> Job[Trace]:
        return trace(self.stack.model, prompt, self._answer(prompt, answer), settings)

    def severed(self, prompt: Prompt, answer: Answer | str | None, settings: TraceSettings, token: int) -> Job[Severed]:
        return severed(self.stack.model, prompt, self._answer(prompt, answer), settings, token)

    def lens(self, prompt: Prompt, answer: Answer | str | None) -> Job[Lens]:
        return lens(self.stack.model, prompt, self._answer(prompt, answer))

    def inside(
        self, prompt: Prompt, answer: Answer | str | None, settings: TraceSettings, token: int, layer: int
    ) -> Job[tuple[Lens, Heads]]:
        job = heads(self.stack.model, prompt, self._answer(prompt, answer), settings, token, layer)
        found = yield from mapped(job, lambda step: replace(step, partial=None))
        return (yield from self.lens(found.prompt, found.answer)), found

    def trace_edits(
        self, prompt: Prompt, answer: str | None, new: bool, settings: TraceSettings
    ) -> Job[TraceDifference]:
        both = self.stack.model.tokenizer.prompt(prompt.text, prompt.subject_chars, edited=self.stack.subjects)
        return trace_edits(self.stack, both, answer, new, settings)

    def average(self, path: str | None, settings: TraceSettings, count: int | None) -> Job[Average]:
        stack, edits = self.stack, self.stack.live_edits
        read = partial(read_facts, [Path(path)], known=True) if path else bundled_facts
        facts = yield from in_background(read, lambda: Progress("Reading the facts"))
        return (yield from average(stack, edits, facts, settings, count, reuse=True))

    def rewrite(self, fact: Fact, settings: EditSettings) -> Job[EditResult]:
        # The window streams its own comparison, so a few tokens are enough to tell whether the edit took.
        return rewrite(self.stack, fact, settings, max_tokens=6)

    def rewrite_many(self, facts: Sequence[Fact], settings: EditSettings) -> Job[BatchResult]:
        return rewrite_many(self.stack, facts, settings)

    def amend(self, digest: str, **changes: Any) -> None:
        self.stack.amend(replace(self.stack.find(digest), **changes))

    def arrange(self, edits: Sequence[Edit]) -> None:
        """Put exactly these edits in force, and switch the others off."""
        self.stack.arrange(edits, afresh=False)
        self.stack.show(True)

    def restore(self, edits: Sequence[Edit], showing_edited: bool, keep_others: bool) -> None:
        """Begin the stack with saved edits. Others may have come from a file that waited for the model."""
        saved = {edit.digest for edit in edits}
        others = [edit for edit in self.stack.edits if keep_others and edit.digest not in saved]
        self.stack.arrange([*edits, *others], afresh=True)
        self.stack.show(showing_edited or bool(others))

    def knows(self, examples: Sequence[Example]) -> Job[list[tuple[bool, float] | None]]:
        """For each, whether greedy text gives its answer, and how likely that is. None if it does not fit the model."""
        model, questions = self.stack.model, {}
        for each in examples:
            with suppress(InspectorError):
                questions[each] = own_question(
                    tokenize_fact(
                        model.tokenizer, Fact(each.prompt, each.answer, each.subject), self.stack.live_subjects
                    )
                )
        replies = dict(
            zip(questions, (yield from labelled(ask(model, list(questions.values())), "Asking")), strict=True)
        )
        return [(replies[each].said, replies[each].probability) if each in replies else None for each in examples]

    def prepare(self, device: str | None) -> Job[str]:
        return prepare(device)

    def suggest(self, fact: Fact) -> Job[Fact]:
        return probed(self.stack, fact)

    def report(self, digest: str, with_recheck: bool) -> Job[Card]:
        """An edit's card. The first partial result is how all edits stand."""
        stack = self.stack
        edit, edits = stack.find(digest), stack.edits
        if with_recheck:
            yield Progress("Rechecking", 0, (yield from recheck(stack)))
        return (yield from report_card(stack, edit, edits))

    def compare_editors(self, fact: Fact, methods: Sequence[str]) -> Job[EditorComparison]:
        return compare_editors(self.stack, fact, methods)

    def train(self, method: str, recipe: str, path: str | None, afresh: bool) -> Job[Training]:
        stack, read = self.stack, partial(read_facts, [Path(path)]) if path else bundled
        records = yield from in_background(read, lambda: Progress("Reading the records"))
        return (yield from train(stack, method, recipe_for(method, recipe), records, path, afresh))

    def settle_training(self, method: str, keep: bool) -> Training | None:
        return settle(self.stack.model, method, keep)

    def sweep(self, facts: Sequence[Fact], layers: Sequence[int] | None) -> Job[Sweep]:
        return sweep(self.stack, facts, layers)

    def export(self, folder: Path) -> Job[str]:
        return export_model(self.stack, folder)

    def compare(
        self, main: tuple[str, Span | None] | None, others: Sequence[str], decoding: Decoding
    ) -> Job[tuple[Comparison, ...]]:
        tokenizer, edited = self.stack.model.tokenizer, self.stack.subjects
        check_count(bool(main) + len(others))
        prompts = [tokenizer.prompt(*main, edited=edited)] if main else []
        return compare(self.stack, prompts + [tokenizer.free_prompt(text, edited) for text in others], decoding)

    def bench(self, names: Sequence[str | None], selections: Sequence[TaskSpec], device: str | None) -> Job[None]:
        """None among the names is the open model, with its live edits."""
        entries = [
            self._entry(name, device) if name else QueuedModel(self.stack, [self.stack.live_edits]) for name in names
        ]
        return run_queue(entries, selections)

    def bench_checkpoints(self, names: Sequence[str], selections: Sequence[TaskSpec], device: str | None) -> Job[None]:
        """Each is opened afresh, since its folder may have been written to."""
        return run_queue([QueuedModel(name, device=device) for name in names], selections)

    def bench_edits(self, selections: Sequence[TaskSpec]) -> Job[None]:
        return run_queue([QueuedModel(self.stack, [(), self.stack.active])], selections)

    def resume(self, run: Run, device: str | None) -> Job[None]:
        wanted = run.contestant
        if not wanted.edits:
            return run_queue([self._entry(wanted.name, device)], [run.selection])
        edits = self.stack.active[: len(wanted.edits)]
        if tuple(edit.digest for edit in edits) != wanted.edit_digests:
            raise InspectorError(f"To resume this run, open {wanted.name} and restore its edits in the Edit tab.")
        return run_queue([QueuedModel(self.stack, [edits])], [run.selection])

    def _entry(self, name: str, device: str | None) -> QueuedModel:
        is_open = self._stack is not None and self._stack.model.info.name == name
        return QueuedModel(self.stack if is_open else name, device=device)

    def save_edits(self, path: Path) -> None:
        info = self.stack.model.info
        save_edits(path, info.name, info.identity, self.stack.edits)

    def open_edits(self, path: Path) -> None:
        self.stack.push(*load_edits(path, self.stack.model.info))

    def _close(self) -> None:
        self._stack = self._recovery = None
        self._kept, self._problem = (), ""
        hardware.release_memory()
