"""What an editor is: a frozen dataclass of its settings, with the job that turns a fact into interventions.

An editor is one module, and one line in `registry.py`. The API, the command line, the window and the benchmarks take
all that they show of it from here. Importing it must not import torch: see `inspector.lazy`.
"""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

from inspector.editing.edit import Scalar
from inspector.editing.edited_model import EditedModel
from inspector.editing.methods.sequence import in_sequence
from inspector.editing.results import Written
from inspector.errors import InspectorError, require_range, require_text
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job
from inspector.models.info import ModelInfo
from inspector.models.likelihood import partial_pass_works
from inspector.models.model import LanguageModel
from inspector.storage.checkpoint import Checkpoint

MAX_STEPS = 500
MAX_LAYER = 10_000
# The rise in perplexity on unrelated text at which an edit is refused: for one that is meant to be local, and for
# many facts or broad editors, whose usual cost users want to see.
HARMFUL = 0.05
HARMFUL_BROAD = 0.15


class Setting(NamedTuple):
    """What is needed to check a setting, and to offer it in a form."""

    label: str
    kind: type[bool | int | float | str]
    lowest: float = 0
    highest: float = 1e6
    about: str = ""  # for a tooltip
    choices: Mapping[str, str] | None = None  # the values to offer for a text, each with its title
    takes_file: bool = False  # a text file's path, beside the choices

    def checked(self, value: Any) -> Scalar:
        """A value may also be given as it is typed on a command line."""
        name = f"The {self.label}"
        if self.kind is str:
            require_text(name, value)
            return str(value)
        if self.kind is bool:
            if str(value).lower() not in ("true", "false"):
                raise InspectorError(f"{name} must be true or false, not {value!r}.")
            return str(value).lower() == "true"
        if isinstance(value, str):
            try:
                value = self.kind(value)
            except ValueError:
                raise InspectorError(f"{name} must be a number, not {value!r}.") from None
        require_range(name, value, self.lowest, self.highest, whole=self.kind is int)
        return self.kind(value)


def setting(default: Any, label: str, lowest: float = 0, highest: float = 1e6, kind: Any = None, **shown: Any) -> Any:
    """A field of an editor. `kind` is needed only where the default is None. `shown` is the rest of a `Setting`."""
    described = Setting(label, kind or type(default), lowest, highest, **shown)
    return field(default=default, metadata={"setting": described})


@dataclass(frozen=True, kw_only=True)
class Editor:
    name: ClassVar[str]
    title: ClassVar[str]
    about: ClassVar[str]  # one sentence, for a tooltip
    harm_limit: ClassVar[float] = HARMFUL_BROAD  # for an edit of one fact
    needs_training: ClassVar[bool] = False
    writes_at_once: ClassVar[bool] = False  # many facts, rather than one after another

    def __post_init__(self) -> None:
        for own in fields(self):
            value = getattr(self, own.name)
            if value is not None or own.default is not None:
                object.__setattr__(self, own.name, own.metadata["setting"].checked(value))

    @classmethod
    def options(cls) -> dict[str, Setting]:
        return {own.name: own.metadata["setting"] for own in fields(cls)}

    @property
    def settings(self) -> dict[str, Scalar]:
        return {name: getattr(self, name) for name in self.options()}

    @property
    def changed_settings(self) -> dict[str, Scalar]:
        """Those that are not the defaults."""
        defaults = type(self)().settings
        return {name: value for name, value in self.settings.items() if value != defaults[name]}

    def recorded_settings(self, model: ModelInfo) -> dict[str, Scalar]:
        """As an edit or a run stores them, with a digest of any file or network that its result depends on."""
        return self.settings

    def is_ready(self, model: ModelInfo) -> bool:
        return True

    def layers(self, model: LanguageModel) -> list[int]:
        """Those that it may change. Refuses a model that cannot be edited."""
        model.mlp_out(0)
        if not partial_pass_works(model):
            raise InspectorError(f"{model.info.name} cannot be edited: its blocks fail the check of the partial pass.")
        return list(range(model.info.layers))

    def warm_up(self, original: EditedModel) -> Job[None]:
        """Do what is needed only once per model, so that it does not count as an edit's time."""
        yield from ()

    def write(self, base: EditedModel, fact: TokenizedFact) -> Job[Written]:
        """The interventions that write one fact on top of `base`. They are neither checked nor applied here."""
        raise NotImplementedError

    def write_all(self, base: EditedModel, facts: Sequence[TokenizedFact], checkpoint: Checkpoint) -> Job[Written]:
        return in_sequence(self.write, base, facts, checkpoint)


@dataclass(frozen=True, kw_only=True)
class LayerEditor(Editor):
    """An editor that optimises something at a layer of the user's choice."""

    # None is the default for the model.
    layer: int | None = setting(
        None, "layer", 0, MAX_LAYER, int, about="The last that is changed. A trace's brightest need not be the best."
    )
    steps: int = setting(25, "number of steps", 1, MAX_STEPS, about="At most: it stops once the answer is learnt.")

    @classmethod
    def preferred_layer(cls, model: ModelInfo) -> int:
        raise NotImplementedError

    @classmethod
    def default_layer(cls, model: ModelInfo) -> int:
        """Never the last one, after which no attention can carry a fact to later tokens."""
        return min(cls.preferred_layer(model), max(model.layers - 2, 0))

    def layers(self, model: LanguageModel) -> list[int]:
        every = super().layers(model)
        if self.layer is None:
            return [self.default_layer(model.info)]
        require_range("The layer", self.layer, 0, every[-1])
        return [self.layer]
