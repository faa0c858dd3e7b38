"""Reading a lesson. docs/teaching.md describes the format."""

import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import cattrs

from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.registry import TASKS
from inspector.editing.methods.registry import EDITORS
from inspector.errors import InspectorError
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, Probe
from inspector.lessons.claims import check_names
from inspector.storage.paths import data_folder, resource
from inspector.storage.text import read_text
from inspector.storage.versions import refuse_newer
from inspector.text.subjects import find_subject

VERSION = 1
PAGES = ("grids", "severed", "lens", "compare", "generations", "editors", "benchmark")
CARRIED = ("show", "prompt", "subject", "answer", "target", "paraphrases", "neighbours", "edit", "editors", "tasks")


@dataclass(frozen=True)
class Step:
    """All that the window shows at one point. In the file, a step names only what differs from the one before."""

    text: str
    claims: tuple[str, ...] = ()
    show: str = "grids"
    prompt: str = ""
    subject: str = ""
    answer: str = ""
    target: str = ""
    paraphrases: tuple[str, ...] = ()
    neighbours: tuple[str, ...] = ()
    edit: str = ""  # the editor whose edit of this fact is in force
    editors: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()  # from the starter pack, each in English and in German

    @property
    def fact(self) -> Fact:
        probes = (
            *(Probe(PARAPHRASE, text) for text in self.paraphrases),
            *(Probe(NEIGHBOUR, text) for text in self.neighbours),
        )
        return Fact(self.prompt, self.target, self.subject, self.answer, probes or None)

    @property
    def selections(self) -> list[TaskSpec]:
        return [TaskSpec(task, language=language) for task in self.tasks for language in ("en", "de")]


@dataclass(frozen=True)
class Lesson:
    title: str
    steps: tuple[Step, ...]
    model: str = "gpt2"  # on which its claims were checked
    version: int = VERSION


def _check(step: Step) -> None:
    starters = [name for name, task in TASKS.items() if task.starter]
    for name, values, known in (
        ("show", [step.show], PAGES),
        ("edit", filter(None, [step.edit, *step.editors]), EDITORS),
        ("tasks", step.tasks, starters),
    ):
        if wrong := [value for value in values if value not in known]:
            raise InspectorError(f"“{wrong[0]}” is no choice for {name}. Choose from: {', '.join(known)}.")
    needs = {
        "prompt": step.show != "benchmark",
        "subject": step.prompt,
        "target": step.edit or step.show == "editors",
        "edit": step.show in ("compare", "generations"),
        "editors": step.show == "editors",
        "tasks": step.show == "benchmark",
    }
    if missing := [name for name, needed in needs.items() if needed and not getattr(step, name)]:
        raise InspectorError(f"It needs “{missing[0]}”.")
    if step.prompt:
        find_subject(step.prompt, step.subject)
    check_names(step.show, step.text, step.claims)


def _describe_fault(error: cattrs.BaseValidationError) -> str:
    """cattrs writes the place as in `@ $.steps[0]`."""
    problem = cattrs.transform_error(error)[0]
    problem = re.sub(r"\$\.steps\[(\d+)\]", lambda place: f"step {int(place[1]) + 1}", problem)
    return problem.replace(" @ $.", ": ").replace(" @ $", "").replace(" @", " in")


def read_lesson(path: Path) -> Lesson:
    converter = cattrs.Converter(forbid_extra_keys=True)
    converter.register_structure_hook_func(
        lambda kind: kind == tuple[str, ...],
        lambda value, _: (value,) if isinstance(value, str) else tuple(map(str, value)),
    )
    try:
        fields = tomllib.loads(read_text(path, 1))
        refuse_newer(path, int(fields.get("version", VERSION)), VERSION)
        steps: list[dict[str, object]] = []
        for step in fields.get("steps", ()):
            previous = steps[-1] if steps else {}
            steps.append({name: value for name, value in previous.items() if name in CARRIED} | step)
        lesson = converter.structure(fields | {"steps": steps}, Lesson)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InspectorError(f"{path.name} is not a lesson in TOML: {error}.") from error
    except cattrs.BaseValidationError as error:
        raise InspectorError(f"{path.name}: {_describe_fault(error)}.") from error
    if not lesson.steps:
        raise InspectorError(f"{path.name} has no [[steps]].")
    for number, step in enumerate(lesson.steps, 1):
        try:
            _check(step)
        except InspectorError as error:
            raise InspectorError(f"{path.name}, step {number}: {error}") from error
    return replace(lesson, steps=tuple(replace(step, text=" ".join(step.text.split())) for step in lesson.steps))


def own_folder() -> Path:
    return data_folder() / "lessons"


def lessons() -> dict[Path, Lesson | str]:
    """The bundled ones and the user's own; for a file that cannot be read, the reason."""
    found: dict[Path, Lesson | str] = {}
    for path in (*sorted(resource("lessons").glob("*.toml")), *sorted(own_folder().glob("*.toml"))):
        try:
            found[path] = read_lesson(path)
        except InspectorError as error:
            found[path] = str(error)
    return found
