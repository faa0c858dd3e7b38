"""All that the user typed or chose in the window, as one value. Its fields are a stored format: see docs/formats.md.

To keep a new control, give it a field with a default here, and bind it with `gui.core.binding.Form`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from inspector.benchmarks.spec import TaskSpec
from inspector.editing.edit import Scalar
from inspector.editing.methods.editor import Editor
from inspector.editing.methods.hypernetworks.recipes import DEFAULT_RECIPE
from inspector.editing.methods.registry import DEFAULT_FOR_MANY, DEFAULT_METHOD, EDITORS, editor_named
from inspector.engine.provenance import Weights
from inspector.engine.state import ModelState
from inspector.facts.fact import Fact
from inspector.models.decoding import Decoding
from inspector.workspace.entries import FormValues


@dataclass(frozen=True)
class SavedStack:
    """One model's edits."""

    weights: Weights = field(default_factory=Weights)  # with the whole stack, also the edits that are switched off
    switched_off: tuple[str, ...] = ()
    showing_edited: bool = True

    @classmethod
    def of(cls, state: ModelState) -> Self:
        weights = replace(state.weights, edits=tuple(edit.digest for edit in state.edits))
        switched_off = tuple(edit.digest for edit in state.edits if not edit.on)
        return cls(weights, switched_off, state.showing_edited or not state.active)


@dataclass(frozen=True)
class TraceForm:
    grid_values: str = "probability"
    lens_kind: str = "hidden"
    lens_cells: str = "token"
    inside_layer: int | None = None  # None leaves it to the model
    compare_with: str = ""  # a pinned entry's key; empty for original against edited
    compare_answer: str = "old"
    compare_kind: str = "hidden"
    average_file: str | None = None  # None is the starter pack
    average_count: int = 50  # 0 is all
    average_view: str = "grids"


@dataclass(frozen=True)
class EditChoices:
    """The chosen editor, and what the user changed of each editor's settings."""

    method: str = DEFAULT_METHOD
    # By editor, then by setting. A value that is not valid is kept as it was typed, and `editor` refuses it.
    options: Mapping[str, Mapping[str, Scalar]] = field(default_factory=dict)

    def editor(self, method: str | None = None) -> Editor:
        """By default the chosen one."""
        method = method or self.method
        return editor_named(method, **self.options.get(method, {}))

    def with_options(self, method: str, options: Mapping[str, Scalar]) -> Self:
        """In place of all that editor's."""
        every = {**self.options, method: options}
        return replace(self, options={name: own for name, own in every.items() if own})

    def without_layers(self) -> Self:
        """For another model."""
        choices = self
        for method, options in self.options.items():
            choices = choices.with_options(method, {name: value for name, value in options.items() if name != "layer"})
        return choices


@dataclass(frozen=True)
class EditForm:
    choices: EditChoices = field(default_factory=EditChoices)
    keep_harmful: bool = False
    decoding: str = "greedy"
    seed: int = Decoding.seed
    probed_facts: tuple[Fact, ...] = ()  # whose probes or old answer the user changed, newest first
    many_facts: tuple[Fact, ...] = ()
    many_limit: int = 0  # 0 is all
    many_method: str = DEFAULT_FOR_MANY
    compared_methods: tuple[str, ...] = tuple(name for name, editor in EDITORS.items() if not editor.needs_training)
    sweep_facts: str = "one"
    sweep_every: int = 0  # 0 chooses up to 12 layers
    sweep_trace: str = "mlp"
    training_method: str = "mend"
    training_recipe: str = DEFAULT_RECIPE
    training_file: str | None = None  # None is the starter pack
    training_column: str = ""


@dataclass(frozen=True)
class ListedTask:
    selection: TaskSpec
    ticked: bool = True
    name: str = ""  # of the user's own data; empty for a task that is always listed


@dataclass(frozen=True)
class ListedModel:
    name: str | None = None  # None is the open model
    ticked: bool = True


@dataclass(frozen=True)
class BenchForm:
    tasks: tuple[ListedTask, ...] | None = None  # the ticked ones and the user's own; None ticks the starter pack
    models: tuple[ListedModel, ...] = (ListedModel(),)
    methods: tuple[str, ...] = (DEFAULT_METHOD,)
    edit_order: str = "separate"
    shots: int = 0
    sample: int = 0  # 0 is all
    seed: int = TaskSpec.seed
    language: str = ""  # empty guesses it
    split: str = "auto"
    stride: int = 0  # 0 is half a window
    generations: int = TaskSpec.generations
    references: str | None = None
    target_column: str = ""  # empty leaves it to the reader
    normalised: bool = False


@dataclass(frozen=True)
class LedgerForm:
    """An empty choice leaves it to the results that there are."""

    view: str = ""
    measure: str = ""
    cohort: str = ""
    seeds: str = ""
    editions: tuple[tuple[str, str], ...] = ()  # each a task, and the edition of its data


@dataclass(frozen=True)
class WindowState:
    stacks: tuple[SavedStack, ...] = ()  # the last used model's first
    typed: FormValues = field(default_factory=FormValues)  # the part that each entry keeps too
    trace: TraceForm = TraceForm()
    edit: EditForm = field(default_factory=EditForm)
    bench: BenchForm = BenchForm()
    ledger: LedgerForm = LedgerForm()

    @property
    def last_weights(self) -> Weights:
        return self.stacks[0].weights if self.stacks else Weights()

    @property
    def digests(self) -> set[str]:
        """Of the edits in all stacks."""
        return {digest for stack in self.stacks for digest in stack.weights.edits}

    @property
    def has_work(self) -> bool:
        """Whether it holds more than a prompt and settings."""
        has_own_data = any(task.name for task in self.bench.tasks or ())
        return bool(self.digests or self.edit.many_facts or self.edit.probed_facts or has_own_data)

    def stack_for(self, identity: str) -> SavedStack:
        return next((stack for stack in self.stacks if stack.weights.identity == identity), SavedStack())

    def stacks_with(self, latest: SavedStack) -> tuple[SavedStack, ...]:
        """Other models keep their edits."""
        others = (stack for stack in self.stacks if stack.weights.identity != latest.weights.identity)
        return latest, *(stack for stack in others if stack.weights.edits)

    def without_work(self) -> Self:
        """What a new workspace takes over: the prompt and the settings."""
        edit = replace(self.edit, many_facts=(), probed_facts=())
        return replace(self, stacks=(), edit=edit, bench=replace(self.bench, tasks=None))

    def without_texts(self, deleted: Collection[FormValues], kept: Collection[FormValues]) -> Self:
        """Without what only the `deleted` entries had in the fields, and without their prompts' changed probes."""
        prompts = {values.prompt for values in deleted} - {values.prompt for values in kept} - {""}
        typed = self.typed
        if typed.prompt in prompts:
            typed = replace(typed, prompt="", subject=None, answer=None)
        if typed.target in {values.target for values in deleted} - {values.target for values in kept}:
            typed = replace(typed, target="")
        if typed.others in {values.others for values in deleted} - {values.others for values in kept}:
            typed = replace(typed, others="")
        if typed.settings.swap in _swaps(deleted) - _swaps(kept):
            typed = replace(typed, settings=replace(typed.settings, swap=None, foil=None))
        probed = tuple(fact for fact in self.edit.probed_facts if fact.prompt not in prompts)
        return replace(self, typed=typed, edit=replace(self.edit, probed_facts=probed))


def _swaps(fields: Collection[FormValues]) -> set[str | None]:
    return {values.settings.swap for values in fields}
