"""An entry as a Python script, printed from its request. Only typed values are written, whatever a file says."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, Field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from inspector.editing.methods.editor import Editor
from inspector.engine.provenance import Weights
from inspector.engine.requests.base import Query, Request
from inspector.errors import InspectorError
from inspector.workspace.entries import Entry, EntryKind

WIDTH = 88
INDENT = "    "


def _bracketed(opening: str, parts: Sequence[str], closing: str) -> str:
    """On one line if that is short, or else with a line for each part."""
    line = opening + ", ".join(parts) + closing
    if len(line) <= WIDTH and "\n" not in line:
        return line
    lines = [INDENT + part.replace("\n", "\n" + INDENT) + ",\n" for part in parts]
    return f"{opening}\n{''.join(lines)}{closing.removeprefix(',')}"


def _default(field: Field[Any]) -> object:
    return field.default if field.default_factory is MISSING else field.default_factory()


def _keywords(values: Mapping[str, object]) -> list[str]:
    return [f"{name}={source(value)}" for name, value in values.items()]


def source(value: object) -> str:
    """An expression that gives `value` after `import inspector`. Defaults are left out."""
    if isinstance(value, Editor):
        return _bracketed("inspector.editor(", [repr(value.name), *_keywords(value.changed_settings)], ")")
    if is_dataclass(value):
        module = "inspector.requests" if isinstance(value, Request) else "inspector"
        changed = [field.name for field in fields(value) if getattr(value, field.name) != _default(field)]
        keywords = _keywords({name: getattr(value, name) for name in changed})
        return _bracketed(f"{module}.{type(value).__name__}(", keywords, ")")
    if isinstance(value, tuple):
        return _bracketed("(", list(map(source, value)), ",)" if len(value) == 1 else ")")
    return repr(value)


def _statements(request: Request[Any], result: str = "") -> list[str]:
    if isinstance(request, Query):
        request = replace(request, edits=None)  # an edit that is made again on another device has another digest
    call = "lm.run(request)"
    return [f"request = {source(request)}", f"{result} = {call}" if result else call]


def _edit_requests(weights: Weights, entries: Iterable[Entry]) -> list[Request[Any]] | None:
    """Those that made these edits, one after another. None unless all of them are known."""
    made = {
        entry.weights.edits: entry.request
        for entry in entries
        if entry.kind is EntryKind.EDIT and entry.request and entry.weights.identity == weights.identity
    }
    stages = [weights.edits[: count + 1] for count in range(len(weights.edits))]
    return [made[stage] for stage in stages] if made.keys() >= set(stages) else None


def as_python(
    entry: Entry, entries: Mapping[str, Entry], save_edits: Callable[[Weights], Path], device: str | None
) -> str:
    """Edits in force are made again if `entries` say how. If not, they come from the file that `save_edits` writes."""
    if entry.request is None:
        raise InspectorError("This cannot be copied as Python. A single trace or edit can.")
    weights = entry.weights
    if entry.kind is EntryKind.EDIT:
        weights = replace(weights, edits=weights.edits[:-1])
    on_device = f", device={device!r}" if device else ""
    lines = ["import inspector", "", f"lm = inspector.load({weights.model!r}{on_device})"]
    edit_requests = _edit_requests(weights, entries.values())
    if edit_requests is None:
        lines.append(f"lm.load_edits({str(save_edits(weights))!r})")
    for request in edit_requests or ():
        lines += _statements(request)
    name, shown = entry.request.script
    return "\n".join([*lines, *_statements(entry.request, name), shown, ""])
