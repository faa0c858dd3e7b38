"""How KE and MEND are trained, and what is kept of a training. Nothing here needs torch."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from safetensors import SafetensorError, safe_open

from inspector.errors import InspectorError
from inspector.facts.fact import Fact
from inspector.formatting import counted
from inspector.jobs import JobResult
from inspector.storage.hashing import sha256
from inspector.storage.paths import data_folder
from inspector.storage.serialization import MISSHAPEN, typed
from inspector.storage.versions import refuse_newer

FORMAT = "lm-inspector-editor"
VERSION = 1
LAYERS = 3  # the last so many are edited
EDIT_WEIGHT = 0.1  # the MEND paper's c_e
MAX_STEPS = 10_000_000
MAX_RANK = 10_000
CLEARLY_BETTER = 0.95  # a share of the plain gradient step's loss


@dataclass(frozen=True)
class Recipe:
    """Its fields' names are stored with a training."""

    name: str
    whole_mlp: bool  # whether the MLPs' input projections are edited too
    rank: int  # of MEND's networks
    batch: int
    rate: float  # the learning rate of the network
    step_rate: float  # the learning rate of the step sizes' logarithms
    steps: int  # at most
    every: int  # steps between validations
    patience: int  # validations without a better loss, after which it stops
    decays: bool  # whether the learning rates fall to zero by the last step
    max_gradient: float = 1  # the norm to which gradients are clipped

    def with_steps(self, steps: int | None) -> Self:
        return replace(self, steps=steps or self.steps)


_REDUCED = Recipe(
    "reduced",
    whole_mlp=False,
    rank=128,
    batch=8,
    rate=2e-4,
    step_rate=1e-2,
    steps=3000,
    every=100,
    patience=10,
    decays=True,
)
_PUBLISHED = Recipe(
    "published",
    whole_mlp=True,
    rank=1920,
    batch=10,
    rate=1e-6,
    step_rate=1e-3,
    steps=500_000,
    every=1000,
    patience=20,
    decays=False,
    max_gradient=100,
)
RECIPES = {
    ("mend", "reduced"): _REDUCED,
    ("ke", "reduced"): replace(_REDUCED, rank=0, rate=1e-3),
    ("mend", "published"): _PUBLISHED,
    ("ke", "published"): replace(_PUBLISHED, rank=0, rate=1e-5),
}
NAMES = ("reduced", "published")
DEFAULT_RECIPE = NAMES[0]
TRAINED = tuple(sorted({method for method, _ in RECIPES}))


class Validation(NamedTuple):
    step: int
    loss: float  # EDIT_WEIGHT × edit_loss + drift
    edit_loss: float  # per token of the target, on the prompt and a paraphrase
    drift: float  # KL on unrelated text
    said: float  # the share of the prompts whose target is the likeliest continuation


@dataclass(frozen=True)
class Training(JobResult):
    method: str
    recipe: Recipe
    path: str | None  # of its records; None is the starter pack, and "" a list
    data: str  # their digest
    records: int
    held_out: int
    seen: tuple[str, ...] = ()  # `marks_of` the records, so that a benchmark can tell which it saw
    skipped: str = ""
    plain: Validation | None = None  # the best plain gradient step, on the held-out records
    validations: tuple[Validation, ...] = ()
    losses: tuple[float, ...] = ()  # of each step
    seconds: float = 0
    finished: bool = False
    digest: str = ""  # of the finished editor's weights
    notes: tuple[str, ...] = ()  # what was guessed in reading the records

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best(self) -> Validation | None:
        return min(self.validations, key=lambda validation: validation.loss, default=None)

    @property
    def title(self) -> str:
        return f"{self.method.upper()} ({self.recipe.name})"

    @property
    def summary(self) -> str:
        state = "was trained for" if self.finished else "has had"
        time = f"{self.seconds / 60:.0f} min" if self.seconds >= 90 else f"{self.seconds:.0f} s"
        source = "the starter pack (model-written)" if self.path is None else Path(self.path).name or "a list"
        sentences = [
            f"{self.title} {state} {counted(self.step, 'step')} ({time}) on {self.records:,} records of {source}.",
            self.skipped,
            *self.notes,
            self._against_plain_step(),
        ]
        return " ".join(filter(None, sentences))

    def _against_plain_step(self) -> str:
        best = self.best
        if not (best and self.plain):
            return ""
        verdict = "" if best.loss < CLEARLY_BETTER * self.plain.loss else ", so little has been learnt"
        return (
            f"On {self.held_out:,} others it did best at step {best.step:,}: the loss is {best.loss:.3f}, and "
            f"{best.said:.0%} of the edits take. "
            f"A plain gradient step has {self.plain.loss:.3f} and {self.plain.said:.0%}{verdict}."
        )

    def as_metadata(self) -> dict[str, str]:
        return {"format": FORMAT, "version": str(VERSION), "training": json.dumps(asdict(self))}


def prompt_digest(text: str) -> str:
    return sha256(text)[:8]


def marks_of(fact: Fact) -> set[str]:
    """Short digests of its prompt and its subject. A record that shares one is not new to the editor."""
    return {prompt_digest(" ".join(text.casefold().split())) for text in (fact.prompt, fact.subject) if text}


def recipe_for(method: str, name: str) -> Recipe:
    if method not in TRAINED:
        raise InspectorError(f"{method.upper()} needs no training. These do: {', '.join(TRAINED)}.")
    if name not in NAMES:
        raise InspectorError(f"There is no recipe “{name}”. Choose from: {', '.join(NAMES)}.")
    return RECIPES[method, name]


def editor_path(identity: str, method: str, finished: bool = True) -> Path:
    name = method if finished else f"{method}.unfinished"
    return data_folder() / "editors" / identity / f"{name}.safetensors"


def damaged(path: Path, method: str) -> InspectorError:
    return InspectorError(f"{path} is damaged. Train {method.upper()} afresh to replace it.")


def stored_training(identity: str, method: str, finished: bool = True) -> Training | None:
    path = editor_path(identity, method, finished)
    if not path.exists():
        return None
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
        refuse_newer(path, int(metadata["version"]), VERSION)
        training = typed(json.loads(metadata["training"]), Training)
        if (training.method, training.recipe.name) not in RECIPES or not 0 <= training.recipe.rank <= MAX_RANK:
            raise ValueError(training.recipe)
        return training
    except (OSError, SafetensorError, *MISSHAPEN) as error:
        raise damaged(path, method) from error


def trained(identity: str, method: str) -> Training:
    if training := stored_training(identity, method):
        return training
    raise InspectorError(
        f"{method.upper()} has not been trained for this model yet. "
        f"Train it under Edit › Training, or with “lm-inspector train {method}”."
    )
