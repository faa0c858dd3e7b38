"""Several models on several tasks, as one job. What fails is reported, and the rest goes on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from inspector.benchmarks.editors.data import EditData
from inspector.benchmarks.editors.results import EditingResult
from inspector.benchmarks.editors.runner import benchmark_editor
from inspector.benchmarks.items import Dataset
from inspector.benchmarks.results import Result
from inspector.benchmarks.runner import benchmark
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.loading import load_data
from inspector.editing.results import Edit
from inspector.editing.stack import EditStack
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, in_background, mapped
from inspector.models import loading


@dataclass(frozen=True)
class QueuedModel:
    """A model, and the sets of edits to score it with. One given by name is opened only when its turn comes."""

    model: EditStack | str
    variants: Sequence[Sequence[Edit]] = ((),)
    device: str | None = None


def read_data(selection: TaskSpec) -> Job[Dataset | EditData]:
    return in_background(partial(load_data, selection), lambda: Progress("Reading the data"))


def run_task(
    stack: EditStack, edits: Sequence[Edit], selection: TaskSpec, data: Dataset | EditData, reuse: bool = False
) -> Job[Result | EditingResult]:
    if isinstance(data, EditData):
        return benchmark_editor(stack, edits, selection, data, reuse)
    return benchmark(stack, edits, selection, data, reuse)


def _reported[T](job: Job[T]) -> Job[T | None]:
    try:
        return (yield from job)
    except InspectorError as error:
        problem = str(error)
    yield Progress("Going on", partial=problem)
    return None


def _prefixed[T](job: Job[T], words: str) -> Job[T]:
    return mapped(job, lambda step: replace(step, message=words + step.message))


def _score_entry(entry: QueuedModel, data: dict[TaskSpec, Dataset | EditData], first: int, total: int) -> Job[None]:
    stack = (
        EditStack((yield from loading.load(entry.model, entry.device))) if isinstance(entry.model, str) else entry.model
    )
    runs = [(edits, selection) for selection in data for edits in entry.variants]
    for number, (edits, selection) in enumerate(runs, first):
        place = f"{number} of {total}. " * (total > 1)
        job = run_task(stack, edits, selection, data[selection], reuse=True)
        result = yield from _reported(_prefixed(job, place))
        if result:
            yield Progress(f"{place}Done", 1, result)


def run_queue(entries: Sequence[QueuedModel], selections: Sequence[TaskSpec]) -> Job[None]:
    """Partial results are results, and messages about what could not be run. Finished runs are not run again."""
    data = {}
    for selection in selections:
        if dataset := (yield from _reported(read_data(selection))):
            data[selection] = dataset
    counts = [len(entry.variants) * len(data) for entry in entries]
    for index, entry in enumerate(entries if data else ()):
        yield from _reported(_score_entry(entry, data, 1 + sum(counts[:index]), sum(counts)))
