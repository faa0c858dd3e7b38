"""Putting interventions in force, and taking them out again.

The original tensors are never written to. An edited projection is a new tensor, computed from the original and its
updates, and swapped in. So undo is bit-exact, and only the edited matrices exist twice.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import nn

from inspector.editing.interventions import Hook, MatrixUpdate, Site
from inspector.errors import InspectorError
from inspector.models.hooks import changed_output
from inspector.models.model import LanguageModel
from inspector.models.runtime.kernels import as_matrix
from inspector.models.runtime.offload import keep_on_device


class Changes(NamedTuple):
    """How a model differs from the original."""

    matrices: Mapping[Site, nn.Parameter]
    hooks: Sequence[Hook]


NO_CHANGES = Changes({}, ())


class WeightSwitch:
    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self._originals: dict[Site, nn.Parameter] = {}
        self._live = NO_CHANGES
        self._hooks = ExitStack()

    def weight(self, site: Site, changes: Changes = NO_CHANGES) -> nn.Parameter:
        if site not in self._originals:
            projection = self.model.projection(*site)
            keep_on_device(projection)
            self._originals[site] = projection.get_parameter("weight")
        return changes.matrices.get(site, self._originals[site])

    def install(self, changes: Changes) -> None:
        if changes is self._live:
            return
        for site in {*self._live.matrices, *changes.matrices}:
            self.model.projection(*site).weight = self.weight(site, changes)
        self._hooks.close()
        for hook in changes.hooks:
            self._hooks.enter_context(changed_output(*hook))
        self._live = changes

    @contextmanager
    def using(self, changes: Changes) -> Iterator[None]:
        previous = self._live
        self.install(changes)
        try:
            yield
        finally:
            self.install(previous)

    def updated_weight(self, site: Site, updates: Sequence[MatrixUpdate]) -> nn.Parameter:
        """A new tensor, which is not put in force."""
        misfit = InspectorError(f"An edit does not fit this model's layer {site.layer}.")
        if not 0 <= site.part < len(self.model.mlp_projections(site.layer)):
            raise misfit
        original = self.weight(site)
        weight = original.detach().to(torch.promote_types(original.dtype, torch.float32), copy=True)
        matrix = as_matrix(self.model.projection(*site), weight)  # [out, in]
        for update in updates:
            if update.shape != matrix.shape:
                raise misfit
            right = self.model.tensor(update.right)
            if update.left is None:
                matrix += right
            else:
                matrix.addmm_(self.model.tensor(update.left), right)
        weight = weight.to(original.dtype)  # half precision is rounded once, however many edits there are
        if not weight.isfinite().all():
            raise InspectorError("The edit gives weights that are not finite numbers, so it was not applied.")
        return nn.Parameter(weight, requires_grad=False)
