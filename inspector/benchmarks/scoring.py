"""Scoring any kind of task."""

from inspector.benchmarks.editors.data import EditData
from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.editors.runner import benchmark_editor
from inspector.benchmarks.items import Dataset
from inspector.benchmarks.runner import benchmark
from inspector.benchmarks.spec import TaskSpec
from inspector.editing.edited_model import EditedModel
from inspector.jobs import Job


def run_task(edited: EditedModel, spec: TaskSpec, data: Dataset | EditData, reuse: bool = False) -> Job[AnyResult]:
    if isinstance(data, EditData):
        return benchmark_editor(edited, spec, data, reuse)
    return benchmark(edited, spec, data, reuse)
