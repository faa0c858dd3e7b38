"""Putting saved edits back into an engine. These commands never leave their process, so they have no `kind`."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from inspector.editing.edit import Edit
from inspector.engine.engine import Engine
from inspector.engine.requests.base import Command
from inspector.workspace.state import SavedStack

type EditReader = Callable[[], Sequence[Edit]]  # called in the engine's thread, since edits may be large


@dataclass(frozen=True, kw_only=True)
class RestoreStack(Command[int]):
    """Begin the stack with a saved one. The result is how many of its edits could be read."""

    saved: SavedStack
    read: EditReader
    keep_others: bool  # which may have come from a file that waited for the model

    def run(self, engine: Engine) -> int:
        edits = [edit.switched(edit.digest not in self.saved.switched_off) for edit in self.read()]
        digests = {edit.digest for edit in edits}
        others = [edit for edit in engine.stack.edits if self.keep_others and edit.digest not in digests]
        engine.stack.arrange([*edits, *others], afresh=True)
        engine.stack.show(self.saved.showing_edited or bool(others))
        return len(edits)


@dataclass(frozen=True, kw_only=True)
class PutInForce(Command[None]):
    """Make exactly these edits live, and switch the others off."""

    read: EditReader

    def run(self, engine: Engine) -> None:
        engine.stack.arrange([edit.switched(True) for edit in self.read()], afresh=False)
        engine.stack.show(True)
