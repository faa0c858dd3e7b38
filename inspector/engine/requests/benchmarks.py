"""Requests that score models: one on one task, or several on several."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.items import Dataset
from inspector.benchmarks.runners.any_task import run_task
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.edit_records import EditData
from inspector.benchmarks.tasks.loading import load_data
from inspector.editing.edited_model import EditedModel
from inspector.engine.engine import Engine
from inspector.engine.requests.base import Command, Query, ReadsData
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, mapped
from inspector.ledger.merging import recognise
from inspector.models.runtime import hardware
from inspector.text.prompt_format import PLAIN

REPLACED = "{} now holds other weights. They are listed as another checkpoint, and the old ones keep their results."


@dataclass(frozen=True, kw_only=True)
class BenchRequest(ReadsData[Dataset | EditData], Query[AnyResult]):
    """Score one task, and store the result."""

    kind = "bench"
    script = "result", "print(result.metrics)"

    spec: TaskSpec
    reuse: bool = False  # a finished result; an interrupted run always goes on

    def read(self) -> Dataset | EditData:
        return load_data(self.spec)

    def run(self, edited: EditedModel) -> Job[AnyResult]:
        if edited.format != PLAIN:
            raise InspectorError("Benchmarks have prompts of their own, so give them no prompt format.")
        data = yield from self.data()
        info = edited.model.info
        if recognise(info.name, info.identity):
            yield Progress("Going on", warning=REPLACED.format(info.name))
        return (yield from run_task(edited, self.spec, data, self.reuse))


@dataclass(frozen=True)
class QueuedModel:
    name: str | None = None  # None is the open model. Any other is opened afresh when its turn comes
    # The sets of edits to score it with, by their digests. None is the open model's live ones, or another's none.
    variants: tuple[tuple[str, ...], ...] | None = None

    @property
    def count(self) -> int:
        """Of its versions that are scored."""
        return len(self.variants) if self.variants else 1


def _going_on[T](job: Job[T]) -> Job[T | None]:
    """A failure becomes a warning."""
    try:
        return (yield from job)
    except InspectorError as error:
        problem = str(error)
    yield Progress("Going on", warning=problem)
    return None


def _prefixed[T](job: Job[T], words: str) -> Job[T]:
    return mapped(job, lambda step: replace(step, message=words + step.message))


def _score(requests: Sequence[BenchRequest], versions: Sequence[EditedModel], done: int, total: int) -> Job[None]:
    for number, (request, edited) in enumerate(product(requests, versions), done + 1):
        place = f"{number} of {total}. " if total > 1 else ""
        job = hardware.within_memory(request.start_on(edited), edited.model.device)
        if response := (yield from _going_on(_prefixed(job, place))):
            yield Progress(f"{place}Done", 1, response.result)


@dataclass(frozen=True, kw_only=True)
class BenchQueueRequest(Command[None]):
    """Each result comes as a partial result. What fails is a warning, and what is finished is not run again."""

    kind = "bench_queue"
    changes_edits = False

    models: tuple[QueuedModel, ...]
    specs: tuple[TaskSpec, ...]
    device: str | None = None

    def run(self, engine: Engine) -> Job[None]:
        # The open model's versions are taken now, since the user may change it and its edits while this waits.
        taken = {}
        for model in self.models:
            if not model.name:
                taken[model] = yield from _going_on(self._versions(model, engine))
        requests = []
        for spec in dict.fromkeys(self.specs):
            request = BenchRequest(spec=spec, reuse=True)
            if data := (yield from _going_on(request.data())):
                requests.append(request.preloaded(data))
        if not requests:
            return
        total = len(requests) * sum(model.count for model in self.models)
        done = 0
        for model in self.models:
            versions = taken[model] if model in taken else (yield from _going_on(self._versions(model, engine)))
            yield from _score(requests, versions or [], done, total)
            done += len(requests) * model.count
            del versions  # so that this model's memory is free before the next one is opened

    def _versions(self, model: QueuedModel, engine: Engine) -> Job[list[EditedModel]]:
        if model.name:
            engine = Engine()
            yield from engine.open(model.name, self.device, download=True)
        if not model.variants:
            return [engine.stack.live]
        return [engine.stack.named(digests) for digests in model.variants]
