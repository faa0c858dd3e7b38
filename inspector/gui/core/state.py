"""What the worker tells the window, as plain values."""

from dataclasses import dataclass, replace

from inspector.editing.edit import Edit, switched_on
from inspector.editing.recovery import Kept
from inspector.engine.provenance import Weights
from inspector.models.info import ModelInfo
from inspector.text.prompts import Prediction, Prompt
from inspector.workspace.state import SavedStack


@dataclass(frozen=True)
class ModelState:
    info: ModelInfo | None = None  # None while no model is open
    edits: tuple[Edit, ...] = ()
    showing_edited: bool = False
    can_undo: bool = False
    can_redo: bool = False
    earlier: tuple[Kept, ...] = ()  # edits left from other times that this model was open
    problem: str = ""  # why the edits could not be copied to disk
    editors: tuple[str, ...] = ()  # that need no more training
    opening: int = 0  # counts the times that a model was opened

    @property
    def active(self) -> tuple[str, ...]:
        """The digests of the edits that are switched on: all that the edited weights depend on."""
        return tuple(edit.digest for edit in switched_on(self.edits))

    @property
    def live(self) -> tuple[str, ...]:
        return self.active if self.showing_edited else ()

    @property
    def weights(self) -> Weights:
        """Those that are live."""
        info = self.info
        return Weights(info.name, info.identity, info.precision, self.live) if info else Weights()

    @property
    def edited_weights(self) -> Weights:
        return replace(self.weights, edits=self.active)

    @property
    def saved_stack(self) -> SavedStack:
        weights = replace(self.weights, edits=tuple(edit.digest for edit in self.edits))
        switched_off = tuple(edit.digest for edit in self.edits if not edit.on)
        return SavedStack(weights, switched_off, self.showing_edited or not self.active)


@dataclass(frozen=True)
class PromptAnalysis:
    """A prompt as the live weights see it."""

    prompt: Prompt
    predictions: tuple[Prediction, ...]
