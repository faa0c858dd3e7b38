"""Doing ahead of time all that is slow in the lessons, or that needs the network."""

from inspector.benchmarks.queue import read_data, run_task
from inspector.editing.methods.base import warm_up
from inspector.editing.methods.registry import EditSettings
from inspector.editing.stack import EditStack
from inspector.formatting import counted
from inspector.jobs import Job, retold
from inspector.lessons.lesson import Lesson, lessons
from inspector.models import loading


def _for_model(name: str, chosen: list[Lesson], device: str | None) -> Job[None]:
    stack = EditStack((yield from loading.load(name, device)))
    steps = [step for lesson in chosen for step in lesson.steps]
    for method in dict.fromkeys(filter(None, (method for step in steps for method in (step.edit, *step.editors)))):
        yield from warm_up(stack, EditSettings(method))
    selections = list(dict.fromkeys(each for step in steps for each in step.selections))
    for done, selection in enumerate(selections):
        job = run_task(stack, (), selection, (yield from read_data(selection)), reuse=True)
        yield from retold(job, "Preparing", done / len(selections))


def prepare(device: str | None = None) -> Job[str]:
    """Models, key statistics and benchmark results. Traces and edits are quick, and are left to be watched."""
    found = lessons().values()
    usable = [each for each in found if isinstance(each, Lesson)]
    for name in dict.fromkeys(lesson.model for lesson in usable):
        yield from _for_model(name, [lesson for lesson in usable if lesson.model == name], device)
    return " ".join(
        [f"Ready to give {counted(len(usable), 'lesson')} offline.", *(each for each in found if isinstance(each, str))]
    )
