"""The edits made to a model, and which weights are live.

The original tensors are never written to. An edited projection is a new tensor, computed from the original and the
edits, and swapped in. So undo is bit-exact, and only the edited matrices exist twice.
"""

from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakValueDictionary, finalize

import torch
from torch import Tensor, nn

from inspector.editing.results import Edit, Site, Update, edited_subjects, switched_on
from inspector.errors import InspectorError
from inspector.models.model import LanguageModel
from inspector.models.runtime.kernels import as_matrix
from inspector.models.runtime.offload import keep_on_device

Weights = Mapping[Site, nn.Parameter]  # the projections that differ from the original
ORIGINAL: Weights = {}


def _updates(edits: Sequence[Edit]) -> dict[Site, list[Update]]:
    by_site = defaultdict(list)
    for edit in switched_on(edits):
        for update in edit.updates:
            by_site[update.site].append(update)
    return by_site


def _merged(old: Edit, again: Edit) -> Edit:
    """An edit that comes again is switched on if either is, and takes any probes that come with it."""
    facts = again.facts if any(fact.probes is not None for fact in again.facts) else old.facts
    return (
        old if (facts, old.on or again.on) == (old.facts, old.on) else replace(old, facts=facts, on=old.on or again.on)
    )


class _Change(NamedTuple):
    edits: tuple[Edit, ...]  # the stack on the other side of the change
    edit: Edit  # the one that was added or removed


class EditStack:
    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self.edits: tuple[Edit, ...] = ()
        self.edited: Weights = ORIGINAL
        self.showing_edited = True
        self.past: list[_Change] = []
        self.future: list[_Change] = []
        self._originals: dict[Site, nn.Parameter] = {}
        self._live: Weights = ORIGINAL
        self._known = WeakValueDictionary[str, Edit]()  # by digest, for as long as anything holds them

    @property
    def active(self) -> tuple[Edit, ...]:
        return switched_on(self.edits)

    @property
    def subjects(self) -> list[str]:
        return edited_subjects(self.edits)

    @property
    def live_edits(self) -> tuple[Edit, ...]:
        return self.active if self.showing_edited else ()

    @property
    def live_subjects(self) -> list[str]:
        return edited_subjects(self.live_edits)

    def weight(self, site: Site, weights: Weights = ORIGINAL) -> nn.Parameter:
        if site not in self._originals:
            keep_on_device(projection := self.model.projection(*site))
            self._originals[site] = projection.get_parameter("weight")
        return weights.get(site, self._originals[site])

    def weights_with(self, edits: Sequence[Edit]) -> Weights:
        """The weights that `edits`, in place of the stack's own, would give. Nothing changes."""
        own = _updates(self.edits)
        return {
            site: self.edited[site] if updates == own.get(site) else self._edited_weight(site, updates)
            for site, updates in _updates(edits).items()
        }

    def moved(self, weights: Weights, layer: int, key: Tensor) -> Tensor:
        """How far `weights` have moved a layer's output for one key."""
        edited, original = (
            as_matrix(self.model.mlp_out(layer), self.weight(Site(layer), each)) for each in (weights, ORIGINAL)
        )
        return edited.float() @ key - original.float() @ key

    def push(self, *edits: Edit) -> None:
        # Applying one update twice doubles it, which is never what opening a file again is meant to do.
        given, known = {edit.digest: edit for edit in edits}, {edit.digest for edit in self.edits}
        old = [_merged(edit, given.get(edit.digest, edit)) for edit in self.edits]
        new = [edit for digest, edit in given.items() if digest not in known]
        self._become((*old, *new))
        self.past += [_Change((*old, *new[:index]), edit) for index, edit in enumerate(new)]
        self.future = []

    def arrange(self, edits: Sequence[Edit], afresh: bool) -> None:
        """Put exactly these edits in force. The others are switched off, or with `afresh` forgotten."""
        given, known = {edit.digest: edit for edit in edits}, {edit.digest for edit in self.edits}
        if afresh:
            self._become(tuple(edits))
            self.past, self.future = [_Change(tuple(edits[:at]), edit) for at, edit in enumerate(edits)], []
            return
        for edit in self.edits:
            if edit.on != (on := edit.digest in given and given[edit.digest].on):
                self.amend(edit.switched(on))
        if new := [edit for edit in edits if edit.digest not in known]:
            self.push(*new)

    def find(self, digest: str) -> Edit:
        for edit in self.edits:
            if edit.digest == digest:
                return edit
        raise InspectorError("That edit is not in the stack.")

    def hold_for(self, result: object, edits: Sequence[Edit]) -> None:
        """Let `named` find these edits for as long as `result` lives, even after they have left the stack."""
        self._known |= {edit.digest: edit for edit in edits}
        finalize(result, len, edits)

    def named(self, digests: Sequence[str]) -> tuple[Edit, ...]:
        """These edits, switched on."""
        known = dict(self._known) | {edit.digest: edit for edit in self.edits}
        if not known.keys() >= set(digests):
            raise InspectorError("This was made with edits that are not loaded here. Load them first.")
        return tuple(known[digest].switched(True) for digest in digests)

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
        self._install(self.edited if edited else ORIGINAL)

    @contextmanager
    def using(self, weights: Weights) -> Iterator[None]:
        previous = self._live
        self._install(weights)
        try:
            yield
        finally:
            self._install(previous)

    def run_on[T, Y](self, weights: Weights, job: Generator[Y, None, T]) -> Generator[Y, None, T]:
        """Run a job on the given weights, whichever are live between its steps."""
        with closing(job):
            while True:
                try:
                    with self.using(weights):
                        progress = next(job)
                except StopIteration as end:
                    result: T = end.value
                    return result
                yield progress

    def _step(self, source: list[_Change], destination: list[_Change], verb: str) -> Edit:
        if not source:
            raise InspectorError(f"There is no edit to {verb}.")
        before = self.edits
        self._become(source[-1].edits)
        destination.append(source.pop()._replace(edits=before))
        return destination[-1].edit

    def _become(self, edits: tuple[Edit, ...], show: bool = True) -> None:
        self.edited = self.weights_with(edits)  # the only step that can fail
        self.edits = edits
        self.show(show)

    def _install(self, weights: Weights) -> None:
        for site in {*self._live, *weights}:
            self.model.projection(*site).weight = self.weight(site, weights)
        self._live = weights

    def _edited_weight(self, site: Site, updates: Sequence[Update]) -> nn.Parameter:
        layer = site.layer
        if not 0 <= layer < self.model.info.layers:
            raise InspectorError(f"An edit is for layer {layer}, which this model does not have.")
        if not 0 <= site.part < len(self.model.mlp_projections(layer)):
            raise InspectorError(f"An edit does not fit this model's layer {layer}.")
        original = self.weight(site)
        weight = original.detach().to(torch.promote_types(original.dtype, torch.float32), copy=True)
        matrix = as_matrix(self.model.projection(*site), weight)
        for update in updates:
            if update.shape != matrix.shape:
                raise InspectorError(f"An edit does not fit this model's layer {layer}.")
            right = self.model.tensor(update.right)
            if update.left is None:
                matrix += right
            else:
                matrix.addmm_(self.model.tensor(update.left), right)
        weight = weight.to(original.dtype)  # half precision is rounded once, however many edits there are
        if not weight.isfinite().all():
            raise InspectorError("The edit gives weights that are not finite numbers, so it was not applied.")
        return nn.Parameter(weight, requires_grad=False)
