"""Running any list of restorations over the noise samples, with estimates that come early and sharpen."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, labelled
from inspector.models.likelihood import partial_pass_works
from inspector.models.model import LanguageModel
from inspector.models.runtime import hardware
from inspector.tracing.patching.passes import plain_pass, planned_pass
from inspector.tracing.patching.plan import LayerPlan, plan_layers
from inspector.tracing.patching.setup import CLEAN, CORRUPTED, PROBABILITY, RESTORED, Patch, PromptPair, Setup
from inspector.tracing.results import Floats, Grid

MAX_KEPT_PLANS = 8  # chunks. A long prompt's plans are large and cheap beside their work, so they are made afresh


class EffectAccumulator:
    """Running sums over noise samples, for each restoration and reading."""

    def __init__(self, patches: int) -> None:
        self.count = np.zeros(patches, dtype=np.int64)
        self._effects = np.zeros((patches, 2))  # [patch, reading]
        self._squares = np.zeros((patches, 2))
        self.clean: Floats = np.zeros(2)
        self._corrupted: dict[int, Floats] = {}  # by sample

    def add(self, which: Sequence[int], first_sample: int, readings: Floats) -> None:
        """Take in a pass's `readings`, [sample, run, reading], whose restored runs are the patches `which`."""
        if not np.isfinite(readings).all():
            raise InspectorError("The model's output is not finite on this prompt. Try less noise or full precision.")
        effects = readings[:, RESTORED:] - readings[:, CORRUPTED, None]
        self._effects[which] += effects.sum(axis=0)
        self._squares[which] += (effects**2).sum(axis=0)
        self.count[which] += len(effects)
        self.clean = readings[0, CLEAN]
        self._corrupted.update(enumerate(readings[:, CORRUPTED], first_sample))

    @property
    def samples_done(self) -> int:
        return int(self.count.min())

    @property
    def corrupted(self) -> Floats:
        return np.asarray(np.mean(list(self._corrupted.values()), axis=0))

    @property
    def probabilities(self) -> tuple[float, float]:
        """Of the answer, clean and corrupted."""
        return float(self.clean[PROBABILITY]), float(self.corrupted[PROBABILITY])

    def effects(self, reading: int = PROBABILITY) -> tuple[Floats, Floats]:
        """Each restoration's mean effect and its standard error; NaN where there are too few samples."""
        sums = self._effects[:, reading]
        squares = self._squares[:, reading]
        with np.errstate(divide="ignore", invalid="ignore"):
            effect = sums / self.count
            variance = (squares - sums * effect).clip(min=0) / (self.count - 1)
            return effect, np.where(self.count > 1, np.sqrt(variance / self.count), np.nan)

    def grid(self, effect: Floats, error: Floats) -> Grid:
        return Grid((self.corrupted[PROBABILITY] + effect).clip(0, 1), effect, error)


@dataclass
class _Chunk:
    """Restorations that go through the model together."""

    fact: PromptPair
    layers: int
    which: list[int]
    patches: list[Patch]
    tokens: int  # an upper bound on the states in one layer

    def plan(self) -> Iterator[LayerPlan]:
        return plan_layers(self.fact, self.patches, self.layers)

    @cached_property
    def kept_plan(self) -> list[LayerPlan]:
        return list(self.plan())


def _chunks(
    model: LanguageModel, fact: PromptPair, patches: Sequence[Patch], which: Sequence[int], budget: int
) -> list[_Chunk]:
    """Of about equal size. On a CPU they rather exceed the budget than leave a rest, which costs a whole pass."""
    tokens = np.array([len(fact.corrupted.inputs) - patches[index].token for index in which])
    rounded = math.floor if model.device.type == "cpu" else math.ceil
    count = max(rounded(tokens.sum() / budget), 1)
    chunk_of_patch = (tokens.cumsum() - 1) * count // tokens.sum()
    cuts = np.flatnonzero(np.diff(chunk_of_patch)) + 1
    return [
        _Chunk(fact, model.info.layers, indices.tolist(), [patches[index] for index in indices], int(sizes.sum()))
        for indices, sizes in zip(np.split(np.array(which), cuts), np.split(tokens, cuts), strict=True)
    ]


def restore_all[T](
    model: LanguageModel, setup: Setup, patches: Sequence[Patch], result: Callable[[EffectAccumulator], T]
) -> Job[T]:
    """Run each restoration on each noise sample. `result` of the sums so far gives the partial results too."""
    fact = setup.fact
    noise = setup.noise
    accumulator = EffectAccumulator(len(patches))

    def fill(budget: int) -> Job[None]:
        """Run what the accumulator still lacks, so that a retry with a smaller budget loses nothing."""
        chunks: list[_Chunk] = []
        while (first := accumulator.samples_done) < len(noise):
            which = np.flatnonzero(accumulator.count == first).tolist()
            if which != [index for chunk in chunks for index in chunk.which]:
                chunks = _chunks(model, fact, patches, which, budget)
            work = sum(chunk.tokens for chunk in chunks)
            # The first sample goes alone, to give a picture early.
            batch_size = max(budget // work, 1) if first else 1
            batch = noise[first : first + batch_size]
            message = "Tracing" if setup.swap else f"Tracing, noise sample {first + len(batch)} of {len(noise)}"
            done = first / len(noise)
            for chunk in chunks:
                if partial_pass_works(model):
                    plans = chunk.kept_plan if len(chunks) <= MAX_KEPT_PLANS else chunk.plan()
                    steps = planned_pass(model, fact, plans, batch)
                else:
                    steps = plain_pass(model, fact, chunk.patches, batch)
                share = len(batch) / len(noise) * chunk.tokens / work
                readings = yield from labelled(steps, message, done, share)
                accumulator.add(chunk.which, first, readings)
                done += share
                yield Progress(message, done, result(accumulator))

    # Each chunk repeats the clean and the corrupted run, which must stay a small part of it.
    length = len(fact.corrupted.context)
    budget = max(hardware.chunk_tokens(model.device, model.info.width), 32 * length)
    yield from hardware.shrinking(fill, budget, model.device, smallest=length)
    return result(accumulator)
