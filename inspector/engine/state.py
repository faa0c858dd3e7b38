"""An engine's model and edits as plain values, which other threads may read. Nothing here needs torch."""

import weakref
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from inspector.editing.edit import Edit, switched_on
from inspector.editing.methods.registry import EDITORS, editor_named
from inspector.editing.recovery import Recovery, RecoveryCopy
from inspector.engine.provenance import Weights
from inspector.errors import InspectorError
from inspector.models.info import ModelInfo

if TYPE_CHECKING:
    from inspector.editing.stack import EditStack
    from inspector.engine.engine import Engine


@dataclass(frozen=True)
class ModelState:
    info: ModelInfo | None = None  # None while no model is open
    edits: tuple[Edit, ...] = ()
    showing_edited: bool = False
    can_undo: bool = False
    can_redo: bool = False
    earlier: tuple[RecoveryCopy, ...] = ()  # edits left from other times that this model was open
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
        return Weights.of(self.info, self.live) if self.info else Weights()

    @property
    def edited_weights(self) -> Weights:
        return replace(self.weights, edits=self.active)


class StateKeeper:
    """Describes an engine between its jobs, and keeps a recovery copy of its edits."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._seen: weakref.ref[EditStack] | None = None  # weak, so that a closed model's memory is freed at once
        self._openings = 0
        self._recovery: Recovery | None = None
        self._copied: tuple[Edit, ...] = ()
        self._problem = ""

    def describe(self) -> ModelState:
        """Without a look at the disk."""
        stack = self._current_stack()
        if stack is None:
            return ModelState(opening=self._openings)
        return ModelState(
            stack.model.info,
            stack.edits,
            showing_edited=stack.showing_edited and bool(stack.edited.edits),
            can_undo=bool(stack.past),
            can_redo=bool(stack.future),
            problem=self._problem,
            opening=self._openings,
        )

    def settle(self) -> ModelState:
        """Copy changed edits to disk, and describe the engine in full."""
        stack = self._current_stack()
        if stack is None:
            return self.describe()
        info = stack.model.info
        if self._recovery is None:
            self._recovery = Recovery(info)
        if stack.edits != self._copied:
            self._copied = stack.edits
            self._problem = ""
            try:
                self._recovery.keep(stack.edits)
            except (InspectorError, OSError) as error:
                self._problem = f"{error} Save your edits yourself before you close the window."
        ready = tuple(method for method in EDITORS if editor_named(method).is_ready(info))
        return replace(self.describe(), earlier=self._recovery.earlier(stack.edits), editors=ready)

    def _current_stack(self) -> "EditStack | None":
        """It starts afresh for a model that was opened since the last look."""
        stack = self._engine.open_stack
        if stack is not None and (self._seen is None or self._seen() is not stack):
            self._seen = weakref.ref(stack)
            self._openings += 1
            self._recovery = None
            self._copied = ()
            self._problem = ""
        return stack
