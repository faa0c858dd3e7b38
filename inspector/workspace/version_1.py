"""Reading what version 1 of a workspace stored otherwise."""

from dataclasses import fields
from typing import Any

from inspector.editing.methods.registry import chosen_editor
from inspector.facts.fact import Fact
from inspector.storage.serialization import plain
from inspector.text.subjects import occurrences
from inspector.tracing.settings import TraceSettings


def upgraded_state(saved: dict[str, Any]) -> dict[str, Any]:
    """There, the state was one model's stack, beside `typed`."""
    stack = {name: saved.pop(name) for name in ("weights", "switched_off", "showing_edited") if name in saved}
    return saved | {"stacks": [stack]}


def _take(arguments: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: arguments.pop(name) for name in names if name in arguments}


def _take_fact(arguments: dict[str, Any]) -> Any:
    prompt = arguments.pop("prompt")
    if isinstance(prompt, dict):
        return prompt
    subject = arguments.pop("subject", None)
    places = occurrences(prompt, subject) if subject else []
    occurrence = arguments.pop("occurrence", 1)
    start = places[occurrence - 1][0] if places else None
    return plain(Fact(prompt, arguments.pop("target"), subject, subject_at=start))


def request_of_call(call: dict[str, Any], edits: list[str]) -> dict[str, Any]:
    """There, an entry named a method of the Python API, with flat arguments. Each has a request of the same name."""
    method = call["method"]
    arguments = dict(call["arguments"])
    if method in ("edit", "edit_many"):
        options = _take(arguments, "layer", "steps", "statistics")
        editor = chosen_editor(arguments.pop("method", "rome"), **options)
        request = {"editor": plain(editor)}
        if method == "edit":
            request["fact"] = _take_fact(arguments)
    else:
        request = {"edits": edits}
        if settings := _take(arguments, *(field.name for field in fields(TraceSettings))):
            request["settings"] = settings
    return {"kind": method, **request, **arguments}
