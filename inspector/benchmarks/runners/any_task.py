"""Scoring any kind of task."""

from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.items import Dataset
from inspector.benchmarks.runners.editors import benchmark_editor
from inspector.benchmarks.runners.items import benchmark
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.edit_records import EditData
from inspector.editing.edited_model import EditedModel
from inspector.jobs import Job


def run_task(edited: EditedModel, spec: TaskSpec, data: Dataset | EditData, reuse: bool = False) -> Job[AnyResult]:
    if isinstance(data, EditData):
        return benchmark_editor(edited, spec, data, reuse)
    return benchmark(edited, spec, data, reuse)
