"""Edit files: a few vectors in safetensors, with the name of their model. docs/formats.md has the layout."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from inspector.editing.results import Edit, Update
from inspector.errors import InspectorError
from inspector.facts.fact import Fact, Probe
from inspector.models.info import ModelInfo
from inspector.storage.files import check_destination, require_size, write_atomically

FORMAT = "lm-inspector-edits"
VERSION = 3  # a file that changes only output projections is still written as version 2
MAX_MB = 2000

Record = dict[str, Any]
Tensors = dict[str, NDArray[Any]]


def _description(edit: Edit) -> Record:
    layers, parts = zip(*(update.site for update in edit.updates), strict=True)
    record = {"method": edit.method, "on": edit.on, "layers": layers, "facts": list(map(asdict, edit.facts))}
    return record | {"parts": parts} if any(parts) else record


def describe(edits: Sequence[Edit]) -> str:
    """All that a file says of its edits, beside their tensors."""
    return json.dumps(list(map(_description, edits)))


def _name(index: int, layer: int, part: int) -> str:
    return f"{index}.{layer}" + f".in{part}" * bool(part)


def tensors_of(edits: Sequence[Edit]) -> Tensors:
    return {
        f"{_name(index, *update.site)}.{side}": np.ascontiguousarray(array)
        for index, edit in enumerate(edits)
        for update in edit.updates
        for side, array in (("left", update.left), ("right", update.right))
        if array is not None
    }


def edits_from(records: Sequence[Record], tensors: Tensors) -> list[Edit]:
    return [_edit(index, record, tensors) for index, record in enumerate(records)]


def save_edits(path: Path, name: str, identity: str, edits: Sequence[Edit]) -> None:
    """It replaces an edit file, so the caller must know that this is wanted."""
    if not edits:
        raise InspectorError("There are no edits to save.")
    check_edit_destination(path, replace=True)
    tensors = tensors_of(edits)
    if sum(array.nbytes for array in tensors.values()) > 0.95 * MAX_MB * 1e6:
        raise InspectorError(f"These edits would pass the limit of {MAX_MB:,} MB for a file. Export the model instead.")
    metadata = {
        "format": FORMAT,
        "version": str(VERSION if any(update.part for edit in edits for update in edit.updates) else 2),
        "model": name,
        "model_identity": identity,
        "edits": describe(edits),
    }
    write_atomically(path, safetensors.numpy.save(tensors, metadata))


def check_edit_destination(path: Path, replace: bool) -> None:
    """Edit files share their ending with models' weights, which not even `replace` may overwrite."""
    if path.is_file() and path.stat().st_size > 0 and not _is_edit_file(path):
        raise InspectorError(f"{path.name} exists and is not an edit file, so it is left alone. Choose another name.")
    check_destination(path, replace)


def _is_edit_file(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return bool((file.metadata() or {}).get("format") == FORMAT)
    except (OSError, SafetensorError):
        return False


def load_edits(path: Path, model: ModelInfo) -> list[Edit]:
    require_size(path, MAX_MB)
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_header(path, metadata, model)
            names, records = file.keys(), json.loads(metadata["edits"])
            tensors = {name: file.get_tensor(name) for name in names}
            if int(metadata["version"]) == 1:
                records, tensors = _from_version_1(records, tensors)
            return edits_from(records, tensors)
    except OSError as error:
        raise InspectorError(f"Cannot read {path}: {error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InspectorError(f"{path.name} is damaged, or is not an edit file.") from error


def digests_in(path: Path, model: ModelInfo) -> set[str] | None:
    """None unless it is an edit file of this model."""
    try:
        return {edit.digest for edit in load_edits(path, model)}
    except InspectorError:
        return None


def _check_header(path: Path, metadata: dict[str, str], model: ModelInfo) -> None:
    if metadata.get("format") != FORMAT:
        raise InspectorError(f"{path.name} holds tensors, but is not an edit file.")
    if int(metadata["version"]) > VERSION:
        raise InspectorError(f"{path.name} was saved by a newer LM Inspector. Upgrade to open it.")
    if metadata["model_identity"] != model.identity:
        raise InspectorError(
            f"{path.name} was made for {metadata['model']} (weights {metadata['model_identity'][:8]}), "
            f"but the open model is {model.name} (weights {model.identity[:8]})."
        )


def _from_version_1(records: list[Record], tensors: Tensors) -> tuple[list[Record], Tensors]:
    """There, an edit was one fact and one update."""
    facts = ({name: record[name] for name in ("prompt", "subject", "target")} for record in records)
    return [
        {"method": record["method"], "on": True, "layers": [record["layer"]], "facts": [asdict(Fact(**fact))]}
        for record, fact in zip(records, facts, strict=True)
    ], {
        f"{index}.{record['layer']}.{side}": tensors[f"{index}.{side}"]
        for index, record in enumerate(records)
        for side in ("left", "right")
    }


def _expect(kind: type, *values: object) -> None:
    if any(type(value) is not kind for value in values):
        raise ValueError("not an edit")


def _fact(record: Record) -> Fact:
    probes = None if record["probes"] is None else tuple(Probe(**probe) for probe in record["probes"])
    fact = replace(Fact(**record), probes=probes)
    _expect(str, fact.prompt, fact.target, fact.subject, fact.true)
    _expect(str, *(text for probe in probes or () for text in (probe.prompt, probe.answer)))
    if fact.subject_at is not None and not fact.prompt.startswith(str(fact.subject), fact.subject_at):
        raise ValueError("the subject is not in its place")
    return fact


def _edit(index: int, record: Record, tensors: Tensors) -> Edit:
    _expect(str, record["method"])
    _expect(bool, record["on"])
    parts = record["parts"] if "parts" in record else [0] * len(record["layers"])
    _expect(int, *record["layers"], *parts)
    updates = []
    for layer, part in zip(record["layers"], parts, strict=True):
        left, right = tensors.get(f"{_name(index, layer, part)}.left"), tensors[f"{_name(index, layer, part)}.right"]
        if right.ndim != 2 or (left is not None and left.shape[1:] != right.shape[:1]):
            raise ValueError("not an update")
        updates.append(Update(layer, None if left is None else left.astype(np.float32), right.astype(np.float32), part))
    if not (updates and record["facts"]):
        raise ValueError("an empty edit")
    return Edit(tuple(map(_fact, record["facts"])), record["method"], tuple(updates), record["on"])
