"""A trace's result. Nothing here needs torch."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from inspector.jobs import JobResult
from inspector.text.prompts import Answer, Prediction, Prompt
from inspector.tracing.settings import TraceSettings

type Floats = NDArray[np.float64]

KINDS = ("hidden", "mlp", "attention")
TITLES = {"hidden": "Hidden state", "mlp": "MLP", "attention": "Attention"}
PATHS = ("intact", "attention", "mlp")  # of a severed trace: which sublayer is frozen
PATH_TITLES = {"intact": "Nothing severed", "attention": "Attention severed", "mlp": "MLP severed"}
MAX_TRACED_TOKENS = 128  # from the subject on: the work grows with the square of this


def default_window(layers: int) -> int:
    """The paper's 10 of 48 layers, in proportion, but wide enough for one sublayer's small effect to add up."""
    in_proportion = max(round(layers * 10 / 48), 3)
    half_the_model = max(layers // 2, 1)
    return min(in_proportion, half_the_model)


def window_layers(layer: int, window: int, layers: int) -> range:
    return range(max(0, layer - window // 2), min(layers, layer + (window + 1) // 2))


@dataclass(frozen=True)
class Grid:
    """Means over the noise samples so far, as [token, layer]. Cells with no sample yet are NaN."""

    probability: Floats  # of the answer, with this cell restored
    effect: Floats  # the indirect effect: that probability less the corrupted one on the same samples
    standard_error: Floats  # of the effect; NaN below two samples


@dataclass(frozen=True)
class Swap:
    prompt: Prompt  # with the other subject
    foil: Answer


@dataclass(frozen=True)
class Logits:
    """A trace read as the logit of the answer's first token less that of the foil's."""

    clean: float
    corrupted: float
    effects: dict[str, Floats]  # by kind, as [token, layer]


@dataclass(frozen=True)
class Traced(JobResult):
    """What every kind of trace knows."""

    prompt: Prompt
    answer: Answer
    p_clean: float
    p_corrupted: float

    @property
    def total_effect(self) -> float:
        return self.p_clean - self.p_corrupted


@dataclass(frozen=True)
class Trace(Traced):
    grids: dict[str, Grid]  # by kind
    samples_done: int  # that every cell has
    samples: int
    window: int
    noise: float
    seed: int
    predictions: tuple[Prediction, ...]  # the likeliest next tokens, to offer as other answers
    model: str  # its identity
    swap: Swap | None = None
    logits: Logits | None = None  # with a swap

    @property
    def settings(self) -> TraceSettings:
        """That give this trace again."""
        settings = TraceSettings(self.samples, self.window, self.noise, self.seed)
        if self.swap is None:
            return settings
        return replace(settings, swap=self.swap.prompt.subject, foil=self.swap.foil.text)

    @property
    def complete(self) -> bool:
        return self.samples_done == self.samples


@dataclass(frozen=True)
class Severed(Traced):
    token: int
    paths: dict[str, Grid]  # each by layer
    complete: bool

    @property
    def lower_means(self) -> dict[str, float]:
        """Late layers have few sublayers left to freeze, so paths are compared over the lower half."""
        effects = {path: np.nan_to_num(grid.effect) for path, grid in self.paths.items()}
        return {path: float(values[: max(len(values) // 2, 1)].mean()) for path, values in effects.items()}


@dataclass(frozen=True)
class Heads(Traced):
    token: int
    layer: int
    effects: Grid  # by head
    looks: Floats  # [head, token]: the clean run's attention weights


@dataclass(frozen=True)
class LensReadout:
    """What one kind of state says through the logit lens."""

    words: NDArray[np.object_]  # [token, layer, rank]: the likeliest tokens' texts
    probabilities: Floats  # of those
    answer: Floats  # [token, layer]: the probability of the answer's first token

    def at(self, token: int, layer: int) -> list[tuple[str, float]]:
        return list(zip(self.words[token, layer].tolist(), self.probabilities[token, layer].tolist(), strict=True))


@dataclass(frozen=True)
class Lens(JobResult):
    prompt: Prompt
    answer: Answer
    sayings: dict[str, LensReadout]  # by kind

    @property
    def lead_layer(self) -> int | None:
        """From which the answer's first token is the likeliest at the last token, if it ends so."""
        hidden = self.sayings["hidden"]
        leads = hidden.answer[-1] >= hidden.probabilities[-1, :, 0]
        if not leads[-1]:
            return None
        behind = np.flatnonzero(~leads)
        return int(behind[-1]) + 1 if len(behind) else 0
