"""What every command shares: its options, its progress display, and how it prints."""

import json
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as ProgressDisplay
from rich.segment import Segment
from rich.table import Table
from rich.text import Text
from typer import Argument, BadParameter, Option

from inspector.errors import InspectorError
from inspector.jobs import JobResult, Progress
from inspector.storage.paths import user_path
from inspector.storage.serialization import plain
lazy from inspector.api.inspector import Inspector, load
lazy from inspector.api.ledger import Ledger
lazy from inspector.engine.provenance import Response

LOG_SECONDS = 30  # between lines of progress where there is no terminal, so that a short command prints none
_CONTROL_CODES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"}


def path(given: str) -> Path:
    return user_path(given)


def existing_path(given: str) -> Path:
    if not os.path.exists(found := user_path(given)):  # noqa: PTH110 - unlike Path's, it never raises
        raise BadParameter(f"There is no file or folder {as_text(given)}.")
    return found


existing_path.__name__ = "path"  # which --help shows

PromptText = Annotated[str, Argument(metavar="PROMPT", help="The start of a sentence.", show_default=False)]
Model = Annotated[str | None, Option(help="A hub id or a folder. Default: a GPT-2 that suits the device.")]
Device = Annotated[str | None, Option(help="cuda, cuda:N, mps or cpu. Default: the first of these that exists.")]
Edits = Annotated[Path | None, Option(parser=existing_path, help="Apply a saved edit file first.")]
Replace = Annotated[bool, Option("--replace", help="Replace the file to be written, if it exists.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Sample = Annotated[int | None, Option(help="Use N random items of each task.")]
Evaluation = Annotated[
    Path | None, Option(parser=existing_path, help="A BabyLM evaluation folder, for tasks without a PATH.")
]
TargetColumn = Annotated[
    str | None, Option(help="The column of the answers to edit to, such as alt. Default: a guess.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="Change one of the editor's settings; may be repeated."),
]
Subject = Annotated[str | None, Option(help="The words that the fact is about. Default: a guess.")]
Occurrence = Annotated[int | None, Option(min=1, help="Which occurrence of the subject, counted from 1.")]
Target = Annotated[str, Option(help="The new answer.", show_default=False)]
TrueAnswer = Annotated[str, Option(help="The old answer, for the report card. Default: the model's own.")]
Paraphrases = Annotated[list[str] | None, Option(help="A probe that should give the new answer; may be repeated.")]
Neighbours = Annotated[list[str] | None, Option(help="A probe that should not; may be repeated.")]


def settings_from(assignments: Sequence[str] | None) -> dict[str, str]:
    settings = {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InspectorError(f"Give --set as NAME=VALUE, such as steps=40, not as “{assignment}”.")
        settings[name.strip().replace("-", "_")] = value.strip()
    return settings


def as_text(text: str) -> str:
    """With control codes, which a terminal would obey, written out."""
    return text.translate(_CONTROL_CODES)


class _Console(Console):
    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else Segment(as_text(segment.text), segment.style)


def console(stderr: bool = False) -> Console:
    """A console that prints users' text as text."""
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    lines = Table(*headers, box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for row in rows:
        lines.add_row(*(Text(as_text(cell)) for cell in row))
    return lines


@contextmanager
def watching() -> Iterator[Callable[[Progress], None]]:
    """Shows the progress of jobs on standard error."""
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn()
    with ProgressDisplay(*columns, console=errors, transient=True, disable=not errors.is_terminal) as display:
        task = display.add_task("Starting", total=None)
        last_logged = time.monotonic()

        def show(progress: Progress) -> None:
            nonlocal last_logged
            if progress.warning:
                errors.print(progress.warning)
            display.update(task, description=progress.message, total=1, completed=progress.fraction or 0)
            if not errors.is_terminal and time.monotonic() - last_logged > LOG_SECONDS:
                last_logged = time.monotonic()
                share = "" if progress.fraction is None else f" ({progress.fraction:.0%})"
                errors.print(progress.message + share)

        yield show


@contextmanager
def ledger() -> Iterator[Ledger]:
    with watching() as show:
        yield Ledger(show)


@contextmanager
def opened(model: str | None, device: str | None, edits: Path | None) -> Iterator[Inspector]:
    with watching() as show:
        inspector = load(model, device, on_progress=show)
        if edits:
            inspector.load_edits(edits)
        yield inspector


def say(message: str, as_json: bool) -> None:
    print(json.dumps({"message": message}) if as_json else as_text(message))


def timed[T](call: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def print_json(
    inspector: Inspector, seconds: float, result: JobResult | Response[Any] | None = None, /, **fields: Any
) -> None:
    """With a `result`, it also says which weights and which request made it."""
    info = inspector.info
    about = {"model": info.name, "device": info.device, "precision": info.precision, "seconds": seconds}
    if result and (made := result.provenance):
        about["provenance"] = {"weights": plain(made.weights), "request": plain(made.request)}
    print(json.dumps(fields | about, allow_nan=False))
