"""MEMIT: Meng, Sen Sharma, Andonian, Belinkov and Bau 2022, "Mass-Editing Memory in a Transformer".

Each fact gets a wanted hidden state z at its subject, after the last of a range of layers. Each layer in turn then
takes its share R of what is still missing, for all the facts' keys K at once:

    Δ = R Kᵀ (λC + K Kᵀ)⁻¹
"""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from inspector.editing.edit import Edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.interventions import Arrays, MatrixUpdate
from inspector.editing.methods.editor import setting
from inspector.editing.methods.locate_edit.contexts import Contexts
from inspector.editing.methods.locate_edit.editor import LocateAndEdit
from inspector.editing.methods.locate_edit.keys import Row, read_ends, unwhitened, whitened
from inspector.editing.methods.locate_edit.value_optimisation import optimise_value
from inspector.editing.methods.sequence import numbered
from inspector.editing.results import Optimisation, Written
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job, labelled
from inspector.models.info import ModelInfo
from inspector.models.model import LanguageModel
from inspector.storage.checkpoint import Checkpoint


def _as_arrays(deltas: Sequence[Tensor]) -> Arrays:
    return {"deltas": torch.stack(list(deltas)).cpu().numpy()}


@dataclass(frozen=True, kw_only=True)
class Memit(LocateAndEdit):
    """Its `layer` is the last of its range."""

    name = "memit"
    title = "MEMIT"
    about = "A change spread over several layers, for many facts at once"
    writes_at_once = True

    # As a share of the keys' mean squared length under C⁻¹, so that it suits every model.
    covariance_weight: float = setting(0.3, "weight λ of C", 1e-9)
    layer_count: int | None = setting(None, "number of layers", 1, 100, int)  # None is a tenth, from 3 to 5

    @classmethod
    def preferred_layer(cls, model: ModelInfo) -> int:
        return max(super().preferred_layer(model), 3)

    def layers(self, model: LanguageModel) -> list[int]:
        (last,) = super().layers(model)
        if model.norms_mlp_output:  # shares that pass through norms would not add up
            return [last]
        count = self.layer_count or min(max(round(model.info.layers / 10), 3), 5)  # the paper has 5 of 48
        return list(range(max(last - count + 1, 0), last + 1))

    def write_all(self, base: EditedModel, facts: Sequence[TokenizedFact], checkpoint: Checkpoint) -> Job[Written]:
        subjects = []
        for fact in facts:
            subjects.append((yield from self.subject_rows(base, fact)))
        deltas = tuple(base.model.tensor(checkpoint.arrays["deltas"])) if checkpoint.resumed else ()
        optimisation = Optimisation()
        for index in range(checkpoint.resumed, len(facts)):
            learning = self.in_contexts(base, facts[index], self._delta)
            delta, optimisation = yield from numbered(learning, index, len(facts))
            deltas += (delta,)
            checkpoint.reached(index + 1, partial(_as_arrays, deltas))
        updates = yield from self._distribute(base, subjects, torch.stack(deltas))
        return Written(updates, optimisation)

    def _delta(self, contexts: Contexts) -> Job[tuple[Tensor, Optimisation]]:
        yield from labelled(contexts.record(), "Reading the subject's state")
        return (yield from optimise_value(contexts, self, lambda _: contexts.at_subject))

    def _distribute(
        self, base: EditedModel, subjects: Sequence[Sequence[Row]], deltas: Tensor
    ) -> Job[list[MatrixUpdate]]:
        """The updates that move each subject's state by its row of `deltas`, [fact, out].

        `subjects` holds, for each fact, its contexts up to the subject's last token, the user's own prompt first.
        """
        layers = self.layers(base.model)
        rows = [row for own in subjects for row in own]
        sizes = list(map(len, subjects))

        def by_fact(values: Tensor) -> Tensor:
            """The user's own prompt counts as much as all the contexts together."""
            return torch.stack([(own[0] + own.mean(dim=0)) / 2 for own in values.split(sizes)])

        updates: list[MatrixUpdate] = []
        for done, layer in enumerate(layers):
            so_far = base.plus(Edit((), self.name, tuple(updates)))
            reading = so_far.run(read_ends(base.model, rows, layer, layers[-1]))
            read = yield from labelled(reading, f"Writing into layer {layer}", done / len(layers), 1 / len(layers))
            keys, states = map(by_fact, read)  # [fact, in], [fact, out]
            if done == 0:
                wanted = states + deltas  # z
            residual = (wanted - states) / (len(layers) - done)  # R
            c_factor = yield from self.covariance(base, layer)
            right = self._least_squares(keys, c_factor)
            updates.append(MatrixUpdate(layer, residual.T.contiguous().cpu().numpy(), right.contiguous().cpu().numpy()))
        return updates

    def _least_squares(self, keys: Tensor, c_factor: Tensor | None) -> Tensor:
        """Kᵀ (λC + K Kᵀ)⁻¹ as [fact, in], by Woodbury's identity, which needs only a solve in the number of facts."""
        white = keys if c_factor is None else whitened(c_factor, keys)  # [fact, in]
        gram = white @ white.T  # [fact, fact]: Kᵀ C⁻¹ K
        gram.diagonal().add_(self.covariance_weight * gram.diagonal().mean())  # + λI
        solution: Tensor = torch.linalg.solve(gram, white)
        return solution if c_factor is None else unwhitened(c_factor, solution)
