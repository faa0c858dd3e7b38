"""Requests that make edits, grade them, or try them without keeping any."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from inspector.editing.apply import rewrite, rewrite_many
from inspector.editing.compute import warm_up
from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.compare_editors import compare_editors
from inspector.editing.evaluation.probes import probed
from inspector.editing.evaluation.report_card import recheck, report_card
from inspector.editing.evaluation.report_card_results import Card, EditorComparison, EditStatus
from inspector.editing.export import export_model
from inspector.editing.methods.editor import Editor
from inspector.editing.methods.hypernetworks.recipes import DEFAULT_RECIPE, Training, recipe_for
from inspector.editing.methods.hypernetworks.train_loop import settle, train
from inspector.editing.methods.registry import DEFAULT_FOR_MANY, EDITORS, editor_named, method_named
from inspector.editing.methods.rome import Rome
from inspector.editing.results import BatchResult, EditResult
from inspector.editing.stack import EditStack
from inspector.engine.engine import Engine
from inspector.engine.requests.base import Command, OriginalQuery, Query, ReadsFacts, absolute
from inspector.engine.requests.prompting import AboutPrompt
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep import sweep
from inspector.experiments.layer_sweep_results import Sweep
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, Probe, check_probes, stated
from inspector.facts.records import FactRecords, bundled
from inspector.jobs import Job
from inspector.text.prompt_format import PLAIN, PromptFormat


@dataclass(frozen=True, kw_only=True)
class FactRequest(AboutPrompt[Fact]):
    """A fact about a prompt. If it has paraphrases or neighbours but not both, the others are suggested."""

    kind = "fact"

    target: str
    true: str = ""
    probes: tuple[Probe, ...] = ()

    def run(self, edited: EditedModel) -> Job[Fact]:
        fact = stated(self.tokenized(edited.original), self.target, self.true, self.probes or None)
        check_probes(edited.tokenizer, fact)
        missing = {PARAPHRASE, NEIGHBOUR} - {probe.kind for probe in self.probes}
        if not (self.probes and missing):
            return fact
        suggested = yield from probed(edited, replace(fact, probes=None))
        more = (probe for probe in suggested.probes or () if probe.kind in missing)
        return replace(fact, probes=(*self.probes, *more))


@dataclass(frozen=True, kw_only=True)
class SuggestProbesRequest(Query[Fact]):
    """The fact, with probes if it has none."""

    kind = "suggest_probes"

    fact: Fact

    def run(self, edited: EditedModel) -> Job[Fact]:
        return probed(edited, self.fact)


@dataclass(frozen=True, kw_only=True)
class EditRequest(Command[EditResult]):
    """Write one fact on top of the edits that are switched on."""

    kind = "edit"
    script = "result", "print(result.summary)"

    fact: Fact
    editor: Editor = field(default_factory=editor_named)
    keep_harmful: bool = False  # keep it even if it damages the model on unrelated text
    format: PromptFormat = PLAIN
    shown_tokens: int = 20  # of the text before and after

    def run(self, engine: Engine) -> Job[EditResult]:
        return rewrite(engine.stack, self.fact, self.editor, self.format, self.keep_harmful, self.shown_tokens)


@dataclass(frozen=True, kw_only=True)
class EditManyRequest(ReadsFacts, Command[BatchResult]):
    """Write many facts as one edit."""

    kind = "edit_many"
    script = EditRequest.script

    editor: Editor = field(default_factory=lambda: editor_named(DEFAULT_FOR_MANY))
    keep_harmful: bool = False
    format: PromptFormat = PLAIN

    def run(self, engine: Engine) -> Job[BatchResult]:
        records = yield from self.data()
        return (yield from rewrite_many(engine.stack, records, self.editor, self.format, self.keep_harmful))


@dataclass(frozen=True, kw_only=True)
class ReportCardRequest(Query[Card]):
    """Grade one edit among the others, as if it were switched on."""

    kind = "report_card"
    script = "card", "print(*card.grades)"

    digest: str

    def default_model(self, stack: EditStack) -> EditedModel:
        graded = stack.find(self.digest)
        return stack.edited.with_edits([edit.switched(edit.on or edit is graded) for edit in stack.edits])

    def run(self, edited: EditedModel) -> Job[Card]:
        if self.digest not in edited.digests:
            raise InspectorError("The edit to grade must be one of the request's edits.")
        return report_card(edited, edited.edits[edited.digests.index(self.digest)])


@dataclass(frozen=True, kw_only=True)
class RecheckRequest(Query[tuple[EditStatus, ...]]):
    kind = "recheck"

    def default_model(self, stack: EditStack) -> EditedModel:
        return stack.edited

    def run(self, edited: EditedModel) -> Job[tuple[EditStatus, ...]]:
        return recheck(edited)


@dataclass(frozen=True, kw_only=True)
class ExportRequest(Query[str]):
    kind = "export"

    folder: str

    def __post_init__(self) -> None:
        self._set("folder", absolute(self.folder))

    def default_model(self, stack: EditStack) -> EditedModel:
        return stack.edited

    def run(self, edited: EditedModel) -> Job[str]:
        return export_model(edited, Path(self.folder))


@dataclass(frozen=True, kw_only=True)
class CompareEditorsRequest(OriginalQuery[EditorComparison]):
    kind = "compare_editors"
    script = "comparison", "for trial in comparison.attempts:\n    print(trial.title, trial.problem or trial.texts[0])"

    fact: Fact
    editors: tuple[Editor, ...] | None = None  # None is all that need no more training

    def run(self, edited: EditedModel) -> Job[EditorComparison]:
        ready = [editor for editor in map(editor_named, EDITORS) if editor.is_ready(edited.model.info)]
        return compare_editors(edited, self.fact, ready if self.editors is None else self.editors)


@dataclass(frozen=True, kw_only=True)
class SweepRequest(ReadsFacts, OriginalQuery[Sweep]):
    kind = "sweep"
    script = "sweep", "print(sweep.sentence)"
    swept: ClassVar[type[Rome]] = Rome  # the only editor whose token can be chosen

    layers: tuple[int, ...] | None = None  # None is up to twelve
    editor: Editor = field(default_factory=Rome)  # for its settings, other than the layer

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.editor, self.swept):
            raise InspectorError(f"A sweep tries {self.swept.title}, not {self.editor.title}.")
        self._set("editor", replace(self.editor, layer=None))

    def run(self, edited: EditedModel) -> Job[Sweep]:
        assert isinstance(self.editor, Rome)
        records = yield from self.data()
        return (yield from sweep(edited, records, self.layers, self.editor))


@dataclass(frozen=True, kw_only=True)
class WarmUpRequest(OriginalQuery[None]):
    """Do ahead of time what an editor needs only once per model."""

    kind = "warm_up"

    editor: Editor

    def run(self, edited: EditedModel) -> Job[None]:
        return warm_up(edited, self.editor)


@dataclass(frozen=True, kw_only=True)
class TrainRequest(ReadsFacts, OriginalQuery[Training]):
    kind = "train"
    script = "training", "print(training.summary)"

    method: str
    recipe: str = DEFAULT_RECIPE
    steps: int | None = None  # at most; None is the recipe's
    afresh: bool = False  # replace an earlier editor, or another stopped training

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("method", method_named(self.method))
        recipe_for(self.method, self.recipe)

    def starter_pack(self) -> FactRecords:
        return bundled()

    def run(self, edited: EditedModel) -> Job[Training]:
        editor_named(self.method).layers(edited.model)  # refuses a model that cannot be edited
        records = yield from self.data()
        source = "" if isinstance(self.facts, tuple) else self.facts
        recipe = recipe_for(self.method, self.recipe)
        return (yield from train(edited, self.method, recipe, records, source, self.afresh, self.steps))


@dataclass(frozen=True, kw_only=True)
class EndTrainingRequest(OriginalQuery[Training | None]):
    """End a stopped training. The result is the editor that is then in use."""

    kind = "end_training"

    method: str
    keep: bool  # its best weights so far

    def run(self, edited: EditedModel) -> Training | None:
        return settle(edited.model, self.method, self.keep)
