"""The settings and the steps that ROME and MEMIT share."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from inspector.editing.edit import Scalar
from inspector.editing.edited_model import EditedModel
from inspector.editing.methods.editor import HARMFUL, LayerEditor, setting
from inspector.editing.methods.locate_edit.contexts import Contexts, prefixes, subject_rows, training_prompts
from inspector.editing.methods.locate_edit.covariance import key_statistics, read_corpus
from inspector.editing.methods.locate_edit.keys import Row
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job, Progress
from inspector.models.info import ModelInfo
from inspector.models.runtime import hardware
from inspector.storage.hashing import sha256
from inspector.storage.paths import user_path
from inspector.text.prompts import Prompt

SAMPLED = "sampled"
NO_STATISTICS = "none"
GPT2_XL = "gpt2", 48, 1600
# By (model_type, layers, width), so that a copy or a fine-tune under another name gets the same.
# docs/measurements.md has the evidence. Edits and runs record the layer that they got.
MEASURED_LAYERS = {
    ("gpt2", 6, 768): 1,
    ("gpt2", 12, 768): 2,
    ("gpt2", 24, 1024): 5,
    ("gpt2", 36, 1280): 12,  # this and the next are the ROME authors'
    GPT2_XL: 17,
    ("gpt_neox", 12, 768): 1,
    ("llama", 30, 576): 3,
    ("llama", 32, 960): 3,
}


@dataclass(frozen=True, kw_only=True)
class LocateAndEdit(LayerEditor):
    """Lengths are shares of the hidden state's own at the subject, so that they suit every family and layer."""

    harm_limit = HARMFUL

    statistics: str = setting(
        SAMPLED,
        "source of key statistics",
        about="The text that tells which directions other words use. With none, an edit spills onto other facts.",
        choices={SAMPLED: "The model's own text", NO_STATISTICS: "None"},
        takes_file=True,
    )
    # A few thousand tokens leave some directions unseen.
    ridge: float = setting(0.1, "ridge on C, over its median diagonal")
    prefix_count: int = setting(3, "number of prefixes to train behind", 0, 8)
    key_prefix_count: int = setting(6, "number of prefixes to read the key behind", 0, 9)
    step_length: float = setting(0.3, "length of a step", 1e-6)
    # Harm to other text grows with the square of the length, so the limit is tight, and eases only for a stubborn fact.
    first_limit: float = setting(0.85, "limit on the change's length", 1e-6)
    last_limit: float = setting(1.5, "limit once it has eased", 1e-6)
    patience: int = setting(8, "number of steps before the limit eases")
    easing: float = setting(0.04, "easing of the limit per step")
    length_penalty: float = setting(0.6, "weight of the change's length")
    kl_weight: float = setting(0.0625, "weight of the KL after the subject")
    stop_loss: float = setting(0.05, "loss per token at which to stop")

    def __post_init__(self) -> None:
        if self.corpus:
            object.__setattr__(self, "statistics", str(self.corpus.absolute()))
        super().__post_init__()

    @property
    def corpus(self) -> Path | None:
        """The user's text for key statistics, if there is one."""
        return None if self.statistics in (SAMPLED, NO_STATISTICS) else user_path(self.statistics)

    @classmethod
    def preferred_layer(cls, model: ModelInfo) -> int:
        return MEASURED_LAYERS.get(model.shape, round(model.layers / 6))

    def recorded_settings(self, model: ModelInfo) -> dict[str, Scalar]:
        if not self.corpus:
            return self.settings
        content = sha256(read_corpus(self.corpus).content)
        return self.settings | {"statistics": f"{self.corpus.name} ({content[:16]})"}  # its path is private

    def warm_up(self, original: EditedModel) -> Job[None]:
        for note in read_corpus(self.corpus).notes if self.corpus else ():
            yield Progress("Reading the text for key statistics", warning=note)
        for layer in self.layers(original.model):
            yield from self.covariance(original, layer)
        yield from self.prefixes(original)

    def covariance(self, base: EditedModel, layer: int, later: Sequence[int] = ()) -> Job[Tensor | None]:
        """The Cholesky factor of C on the original weights. None stands for C = I.

        The layers that are needed `later`, by default the editor's own, are computed in the same pass.
        """
        if self.statistics == NO_STATISTICS:
            return None
        job = key_statistics(base.model, layer, self.ridge, self.corpus, later or self.layers(base.model))
        return (yield from base.original.run(job))

    def prefixes(self, base: EditedModel) -> Job[list[str]]:
        return base.original.run_steps(prefixes(base.model), "Writing contexts")

    def subject_rows(self, base: EditedModel, fact: TokenizedFact) -> Job[list[Row]]:
        """The contexts in which the subject's key is read, each up to its last token."""
        words = yield from self.prefixes(base)
        return subject_rows(base.original.tokenizer, fact.prompt, words, self.key_prefix_count)

    def in_contexts[T](
        self,
        base: EditedModel,
        fact: TokenizedFact,
        optimise: Callable[[Contexts], Job[T]],
        auxiliary: Sequence[Prompt] = (),
    ) -> Job[T]:
        """Optimise over the prompt's contexts, or over fewer if memory runs out."""
        model = base.model
        layer = self.layers(model)[-1]
        words = yield from self.prefixes(base)
        prompts = training_prompts(base.original.tokenizer, fact, words[: self.prefix_count])

        def with_first(count: int) -> Job[T]:
            if count < len(prompts):
                warning = f"Memory ran out, so this edit is learnt on {count} of its {len(prompts)} contexts."
                yield Progress("Trying fewer contexts", warning=warning)
            down_to_one = count == 1 < len(prompts)
            extra = () if down_to_one else auxiliary
            return (yield from optimise(Contexts(model, layer, prompts[:count], fact.target, extra)))

        return (yield from base.run(hardware.shrinking(with_first, len(prompts), model.device)))
