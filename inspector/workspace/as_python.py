"""An entry as a Python script. Only known methods and plain values are written, whatever a file says."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspector.engine.provenance import Weights
from inspector.errors import InspectorError
from inspector.workspace.entries import Call, Entry
from inspector.workspace.from_results import edit_key

WIDTH = 100
# Each method, with the name of its result and how that is shown.
_SHOWN = {
    "predict": ("predictions", "print(predictions)"),
    "trace": ("trace", "print(inspector.summarise(trace).sentence)"),
    "severed": ("severed", "print({path: grid.effect for path, grid in severed.paths.items()})"),
    "lens": ("lens", "print(lens.sayings['hidden'].words[:, :, 0])"),
    "heads": ("heads", "print(heads.effects.effect)"),
    "trace_edits": ("difference", "print(difference.effects)"),
    "trace_average": ("average", "print(average.sentence)"),
    "edit": ("result", "print(result.summary)"),
    "edit_many": ("result", "print(result.summary)"),
    "compare": (
        "comparisons",
        "for each in comparisons:\n    print(each.prompt.text, each.before, each.after, sep=' | ')",
    ),
}


def _called(name: str, arguments: Mapping[str, Any], indent: str = "") -> str:
    if not all(map(str.isidentifier, arguments)):
        raise InspectorError("This entry is damaged, so it cannot be written as Python.")
    parts = [f"{key}={_value(key, value, indent + '    ')}" for key, value in arguments.items()]
    if len(line := f"{name}({', '.join(parts)})") + len(indent) < WIDTH and "\n" not in line:
        return line
    return f"{name}(\n" + "".join(f"{indent}    {part},\n" for part in parts) + f"{indent})"


def _lines(name: str, items: Sequence[Mapping[str, Any]], indent: str) -> str:
    """One call a line, to stand between brackets."""
    inner = indent + "    "
    return "\n" + "".join(f"{inner}{_called(name, arguments, inner)},\n" for arguments in items) + indent


def _value(key: str, value: Any, indent: str) -> str:
    if key == "facts" and isinstance(value, list):
        return f"[{_lines('inspector.Fact', value, indent)}]"
    if key == "probes" and isinstance(value, list):
        return f"({_lines('inspector.Probe', value, indent)})"
    if key == "prompt" and isinstance(value, dict):
        return _called("inspector.Fact", value, indent)
    if key == "answer" and isinstance(value, dict):
        return f"inspector.Answer({value['text']!r}, {tuple(value['ids'])!r})"
    return _called("inspector.Decoding", value) if key == "decoding" else repr(value)


def _statement(call: Call) -> str:
    name = _SHOWN[call.method][0]
    if call.method not in ("severed", "lens", "heads"):
        return f"{name} = {_called(f'lm.{call.method}', call.arguments)}"
    place = {key: call.arguments[key] for key in ("token", "layer") if key in call.arguments}
    traced = Call("trace", {key: value for key, value in call.arguments.items() if key not in place})
    where = "".join(f", {key}={at!r}" for key, at in place.items())
    return f"{_statement(traced)}\n{name} = lm.{call.method}(trace{where})"


def as_python(
    entry: Entry, entries: Mapping[str, Entry], save_edits: Callable[[Weights], Path], device: str | None
) -> str:
    """Edits in force are made again if `entries` say how. If not, they come from the file that `save_edits` writes."""
    if entry.call is None or entry.call.method not in _SHOWN:
        raise InspectorError("This cannot be copied as Python. A single trace or edit can.")
    weights = replace(entry.weights, edits=entry.weights.edits[:-1]) if entry.kind == "edit" else entry.weights
    makers = [
        entries.get(edit_key(replace(weights, edits=weights.edits[: at + 1]))) for at in range(len(weights.edits))
    ]
    calls = [each.call for each in makers if each and each.call and each.call.method in ("edit", "edit_many")]
    edits = [_called(f"lm.{call.method}", call.arguments) for call in calls]
    if len(calls) < len(makers):
        edits = [f"lm.load_edits({str(save_edits(weights))!r})"]
    lines = (
        "import inspector\n",
        f"lm = inspector.load({weights.model!r}{f', device={device!r}' * bool(device)})",
        *edits,
        _statement(entry.call),
        _SHOWN[entry.call.method][1],
    )
    return "\n".join(lines) + "\n"
