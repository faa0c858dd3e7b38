"""KE and MEND: a network, trained once for a model, turns a fact's gradient into a change of the top layers."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from dataclasses import dataclass

from inspector.editing.edit import Scalar
from inspector.editing.edited_model import EditedModel
from inspector.editing.methods.editor import Editor
from inspector.editing.methods.hypernetworks import inference, recipes
from inspector.editing.results import Written
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job, Progress
from inspector.models.info import ModelInfo
from inspector.models.model import LanguageModel


@dataclass(frozen=True, kw_only=True)
class Hypernetwork(Editor):
    """Its settings are those of its training."""

    needs_training = True

    def training(self, model: ModelInfo) -> recipes.Training:
        return recipes.trained(model.identity, self.name)

    def is_ready(self, model: ModelInfo) -> bool:
        return recipes.editor_path(model.identity, self.name).exists()

    def recorded_settings(self, model: ModelInfo) -> dict[str, Scalar]:
        training = self.training(model)
        return {"recipe": training.recipe.name, "network": training.digest}

    def layers(self, model: LanguageModel) -> list[int]:
        return super().layers(model)[inference.first_layer(model) :]

    def warm_up(self, original: EditedModel) -> Job[None]:
        inference.loaded(original.model, self.name)
        yield from ()

    def write(self, base: EditedModel, fact: TokenizedFact) -> Job[Written]:
        yield Progress("Transforming the gradient")
        with base.live():
            return Written(inference.updates_by(inference.loaded(base.model, self.name), base.model, fact))


@dataclass(frozen=True, kw_only=True)
class KnowledgeEditor(Hypernetwork):
    name = "ke"
    title = "KE"
    about = "Knowledge Editor: a trained network gates and shifts the gradient"


@dataclass(frozen=True, kw_only=True)
class Mend(Hypernetwork):
    name = "mend"
    title = "MEND"
    about = "Trained networks transform the gradient's two factors"
