"""A whole editor in one module, with a setting of its own and an intervention that changes no matrix."""

from dataclasses import dataclass

import numpy as np
import torch

from inspector.editing.interventions import Hook, Intervention
from inspector.editing.methods.editor import Editor, setting
from inspector.editing.results import Written


@dataclass(frozen=True, eq=False)
class AddedVector(Intervention):
    """One more bias on an MLP's output."""

    kind = "added_vector"
    vector: np.ndarray

    def hooks(self, model):
        vector = torch.from_numpy(self.vector.copy()).to(model.device)
        return [Hook(model.mlp_out(self.layer), lambda _, output: output + vector.to(output.dtype))]


@dataclass(frozen=True, kw_only=True)
class Nudge(Editor):
    name = "nudge"
    title = "Nudge"
    about = "Adds the target's direction to the last MLP's output, everywhere"
    harm_limit = float("inf")

    strength: float = setting(5.0, "strength", 0, 1000)

    def write(self, base, fact):
        yield from ()
        direction = base.model.embedding.weight[fact.target.ids[0]].detach().float()
        vector = self.strength * direction / direction.norm()
        return Written([AddedVector(base.model.info.layers - 1, vector.cpu().numpy())])
