"""How KE and MEND are trained, and what is kept of a training. Nothing here needs torch."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open

from inspector.errors import InspectorError
from inspector.facts.fact import Fact
from inspector.formatting import counted
from inspector.jobs import JobResult
from inspector.storage.paths import data_folder
from inspector.storage.serialization import MISSHAPEN, typed

FORMAT, VERSION = "lm-inspector-editor", 1
LAYERS = 3
EDIT_WEIGHT = 0.1
MAX_STEPS, MAX_RANK = 10_000_000, 10_000


@dataclass(frozen=True)
class Recipe:
    name: str
    whole_mlp: bool  # whether the MLPs' input projections are edited too
    rank: int  # of MEND's networks
    batch: int
    rate: float
    step_rate: float  # for the logarithms of the step sizes
    steps: int  # at most
    every: int  # steps between validations
    patience: int  # validations without a better loss, after which it stops
    decays: bool  # whether the rates fall to zero by the last step
    max_gradient: float = 1


RECIPES = {
    ("mend", "reduced"): Recipe("reduced", False, 128, 8, 2e-4, 1e-2, 3000, 100, 10, True),
    ("ke", "reduced"): Recipe("reduced", False, 0, 8, 1e-3, 1e-2, 3000, 100, 10, True),
    ("mend", "published"): Recipe("published", True, 1920, 10, 1e-6, 1e-3, 500_000, 1000, 20, False, 100),
    ("ke", "published"): Recipe("published", True, 0, 10, 1e-5, 1e-3, 500_000, 1000, 20, False, 100),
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

    @property
    def step(self) -> int:
        return len(self.losses)

    @property
    def best(self) -> Validation | None:
        return min(self.validations, key=lambda each: each.loss, default=None)

    @property
    def title(self) -> str:
        return f"{self.method.upper()} ({self.recipe.name})"

    @property
    def summary(self) -> str:
        state = "was trained for" if self.finished else "has had"
        time = f"{self.seconds / 60:.0f} min" if self.seconds >= 90 else f"{self.seconds:.0f} s"
        source = "the starter pack (model-written)" if self.path is None else Path(self.path).name or "a list"
        steps = counted(self.step, "step")
        words = [f"{self.title} {state} {steps} ({time}) on {self.records:,} records of {source}.", self.skipped]
        if (best := self.best) and self.plain:
            words.append(
                f"On {self.held_out:,} others it did best at step {best.step:,}: the loss is {best.loss:.3f}, and "
                f"{best.said:.0%} of the edits take. "
                f"A plain gradient step has {self.plain.loss:.3f} and {self.plain.said:.0%}"
                + ("." if best.loss < 0.95 * self.plain.loss else ", so little has been learnt.")
            )
        return " ".join(filter(None, words))

    def as_metadata(self) -> dict[str, str]:
        return {"format": FORMAT, "version": str(VERSION), "training": json.dumps(asdict(self))}


def prompt_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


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
    return data_folder() / "editors" / identity / f"{method}{'' if finished else '.unfinished'}.safetensors"


def stored_training(identity: str, method: str, finished: bool = True) -> Training | None:
    if not (path := editor_path(identity, method, finished)).exists():
        return None
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
        if int(metadata["version"]) > VERSION:
            raise InspectorError(f"{path} was saved by a newer LM Inspector. Upgrade to use it.")
        training = typed(json.loads(metadata["training"]), Training)
        if (training.method, training.recipe.name) not in RECIPES or not 0 <= training.recipe.rank <= MAX_RANK:
            raise ValueError(training.recipe)
        return training
    except (OSError, SafetensorError, *MISSHAPEN) as error:
        raise InspectorError(f"{path} is damaged. Train {method.upper()} afresh to replace it.") from error


def trained(identity: str, method: str) -> Training:
    if training := stored_training(identity, method):
        return training
    raise InspectorError(
        f"{method.upper()} has not been trained for this model yet. "
        f"Train it under Edit › Training, or with “lm-inspector train {method}”."
    )
