"""FT and FT+L, the ROME paper's baselines: Adam on one MLP's output projection, free or within an L∞ ball.

L(ΔW) = −log P(o* | prompt) per token,   with |ΔWᵢⱼ| ≤ ε for FT+L
"""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from inspector.editing.edited_model import EditedModel
from inspector.editing.interventions import MatrixUpdate
from inspector.editing.methods.editor import LayerEditor, setting
from inspector.editing.methods.locate_edit.contexts import Contexts
from inspector.editing.methods.locate_edit.editor import GPT2_XL
from inspector.editing.methods.locate_edit.optimiser import descend
from inspector.editing.results import Written
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job
from inspector.models.info import ModelInfo


@dataclass(frozen=True, kw_only=True)
class FineTuning(LayerEditor):
    name = "ft"
    title = "FT"
    about = "Fine-tuning of one MLP's output projection"

    learning_rate: float = setting(5e-4, "learning rate", 1e-12)
    stop_loss: float = setting(0.01, "loss per token at which to stop")

    @classmethod
    def preferred_layer(cls, model: ModelInfo) -> int:
        return model.layers // 4

    def radius_for(self, model: ModelInfo) -> float:
        """ε: how far a weight may move."""
        return math.inf

    def write(self, base: EditedModel, fact: TokenizedFact) -> Job[Written]:
        model = base.model
        (layer,) = self.layers(model)
        radius = self.radius_for(model.info)
        with base.live():
            contexts = Contexts(model, layer, [fact.prompt], fact.target)
        yield from base.run_steps(contexts.record(), "Reading the prompt")
        change = torch.zeros(contexts.states.shape[1], contexts.keys.shape[1], device=model.device)  # [out, in]

        def changed(keys: Tensor, values: Tensor) -> Tensor:
            return values + functional.linear(keys.float(), change).to(values.dtype)

        def objective() -> tuple[Tensor, Tensor]:
            target, _ = contexts.run(changed)  # [1, token]
            return -target.mean(), target

        def clamp(values: Tensor) -> None:
            values.clamp_(-radius, radius)

        descent = descend(model, change, objective, clamp, self.learning_rate, self.steps, self.stop_loss)
        optimisation = yield from base.run(descent)
        return Written([MatrixUpdate(layer, None, change.cpu().numpy())], optimisation)


@dataclass(frozen=True, kw_only=True)
class ConstrainedFineTuning(FineTuning):
    name = "ft+l"
    title = "FT+L"
    about = "Fine-tuning of one MLP, with each weight held near its old value"

    radius: float | None = setting(None, "most that a weight may move", kind=float)  # None is the paper's

    @classmethod
    def preferred_layer(cls, model: ModelInfo) -> int:
        return 0

    def radius_for(self, model: ModelInfo) -> float:
        if self.radius is not None:
            return self.radius
        return 5e-4 if model.shape == GPT2_XL else 2e-3  # its figures for GPT-2 XL and Medium
