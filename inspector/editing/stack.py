"""The edits made to a model, with undo and redo, and whether they are live."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakSet

from inspector.editing.edit import Edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.weight_switch import WeightSwitch
from inspector.errors import InspectorError
from inspector.models.model import LanguageModel


def _merged(old: Edit, again: Edit) -> Edit:
    """An edit that comes again is switched on if either is, and takes any probes that come with it."""
    if again.facts != old.facts and any(fact.probes is not None for fact in again.facts):
        old = replace(old, facts=again.facts)
    return old.switched(old.on or again.on)


class _Change(NamedTuple):
    edits: tuple[Edit, ...]  # the stack on the other side of the change
    edit: Edit  # the one that was added or removed


class EditStack:
    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self.edits: tuple[Edit, ...] = ()
        self.original = EditedModel(WeightSwitch(model))
        self.edited = self.original  # with the edits that are switched on
        self.showing_edited = True
        self.past: list[_Change] = []
        self.future: list[_Change] = []
        self._known = WeakSet[Edit]()  # for as long as a result or the history holds them

    @property
    def live(self) -> EditedModel:
        return self.edited if self.showing_edited else self.original

    def named(self, digests: Sequence[str]) -> EditedModel:
        """The model with exactly these edits, which may be switched off or have left the stack."""
        if tuple(digests) == self.edited.digests:
            return self.edited
        known = {edit.digest: edit for edit in (*self._known, *self.edits)}
        if not known.keys() >= set(digests):
            raise InspectorError("This was made with edits that are not loaded here. Load them first.")
        edited = self.edited.with_edits([known[digest].switched(True) for digest in digests])
        self._known.update(edited.edits)
        return edited

    def find(self, digest: str) -> Edit:
        for edit in self.edits:
            if edit.digest == digest:
                return edit
        raise InspectorError("That edit is not in the stack.")

    def push(self, *edits: Edit) -> None:
        # Applying one update twice doubles it, which is never what opening a file again is meant to do.
        given = {edit.digest: edit for edit in edits}
        old = [_merged(edit, given.pop(edit.digest, edit)) for edit in self.edits]
        new = list(given.values())
        self._become((*old, *new))
        self.past += [_Change((*old, *new[:index]), edit) for index, edit in enumerate(new)]
        self.future = []

    def arrange(self, edits: Sequence[Edit], afresh: bool) -> None:
        """Put exactly these edits in force. The others are switched off, or with `afresh` forgotten."""
        if afresh:
            self._become(tuple(edits))
            self.past = [_Change(tuple(edits[:index]), edit) for index, edit in enumerate(edits)]
            self.future = []
            return
        wanted = {edit.digest for edit in edits if edit.on}
        known = {edit.digest for edit in self.edits}
        for edit in self.edits:
            if edit.on != (edit.digest in wanted):
                self.amend(edit.switched(not edit.on))
        if new := [edit for edit in edits if edit.digest not in known]:
            self.push(*new)

    def remove(self, digest: str) -> Edit:
        """The later edits stay as they were computed. `undo` brings it back."""
        change = _Change(self.edits, self.find(digest))
        self._become(tuple(edit for edit in self.edits if edit is not change.edit))
        self.past.append(change)
        self.future = []
        return change.edit

    def amend(self, amended: Edit) -> None:
        """Switch an edit on or off, or give it other probes. Undo and redo leave that as it is."""

        def within(edits: tuple[Edit, ...]) -> tuple[Edit, ...]:
            return tuple(amended if edit.digest == amended.digest else edit for edit in edits)

        switched = self.find(amended.digest).on != amended.on
        self._become(within(self.edits), show=switched or self.showing_edited)
        for changes in self.past, self.future:
            changes[:] = [change._replace(edits=within(change.edits)) for change in changes]

    def undo(self) -> Edit:
        return self._step(self.past, self.future, "undo")

    def redo(self) -> Edit:
        return self._step(self.future, self.past, "redo")

    def show(self, edited: bool) -> None:
        self.showing_edited = edited
        self.live.switch.install(self.live.changes)

    def _step(self, source: list[_Change], destination: list[_Change], verb: str) -> Edit:
        if not source:
            raise InspectorError(f"There is no edit to {verb}.")
        before = self.edits
        self._become(source[-1].edits)
        destination.append(source.pop()._replace(edits=before))
        return destination[-1].edit

    def _become(self, edits: tuple[Edit, ...], show: bool = True) -> None:
        self.edited = self.edited.with_edits(edits)  # the only step that can fail
        self.edits = edits
        self._known.update(self.edited.edits)
        self.show(show)
