"""Doing ahead of time all that is slow in the lessons, or that needs the network."""

from inspector.editing.methods.registry import editor_named
from inspector.engine.engine import Engine
from inspector.engine.requests.benchmarks import BenchRequest
from inspector.engine.requests.editing import WarmUpRequest
from inspector.formatting import counted
from inspector.jobs import Job, retold
from inspector.lessons.lesson import Lesson, lessons


def _for_model(name: str, chosen: list[Lesson], device: str | None) -> Job[None]:
    engine = Engine()
    yield from engine.open(name, device, download=True)
    steps = [step for lesson in chosen for step in lesson.steps]
    for method in dict.fromkeys(method for step in steps for method in (step.edit, *step.editors) if method):
        yield from engine.run(WarmUpRequest(editor=editor_named(method)))
    specs = list(dict.fromkeys(spec for step in steps for spec in step.selections))
    for done, spec in enumerate(specs):
        yield from retold(engine.run(BenchRequest(spec=spec, reuse=True)), "Preparing", done / len(specs))


def prepare(device: str | None = None) -> Job[str]:
    """Models, key statistics and benchmark results. Traces and edits are quick, and are left to be watched."""
    found = lessons().values()
    usable = [lesson for lesson in found if isinstance(lesson, Lesson)]
    faults = [fault for fault in found if isinstance(fault, str)]
    for name in dict.fromkeys(lesson.model for lesson in usable):
        yield from _for_model(name, [lesson for lesson in usable if lesson.model == name], device)
    return " ".join([f"Ready to give {counted(len(usable), 'lesson')} offline.", *faults])
