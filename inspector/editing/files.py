"""Edit files: a few vectors in safetensors, with the name of their model. docs/formats.md has the layout."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from inspector.editing import added_neurons  # noqa: F401 - importing a kind of intervention makes it known
from inspector.editing.edit import Edit
from inspector.editing.interventions import Arrays, MatrixUpdate, decode, encode, split_by_kind
from inspector.errors import InspectorError
from inspector.facts.fact import Fact
from inspector.models.info import ModelInfo
from inspector.storage.files import check_destination, require_size, write_atomically
from inspector.storage.serialization import MISSHAPEN, plain, typed
from inspector.storage.versions import refuse_newer
from inspector.text.prompt_format import PLAIN, PromptFormat

FORMAT = "lm-inspector-edits"
VERSION = 4
MAX_MB = 2000

type Record = dict[str, Any]


def _version_for(edit: Edit) -> int:
    """The oldest that can hold it, so that earlier releases open all that they can apply."""
    updates, others = split_by_kind(edit.interventions)
    if others or not updates or edit.format != PLAIN:
        return 4
    return 3 if any(update.part for update in updates) else 2


def _description(edit: Edit) -> Record:
    updates, others = split_by_kind(edit.interventions)
    record = {
        "method": edit.method,
        "on": edit.on,
        "layers": [update.layer for update in updates],
        "facts": plain(edit.facts),
        "title": edit.title,
        "settings": edit.settings,
        "prompt_format": plain(edit.format),
    }
    if any(update.part for update in updates):
        record["parts"] = [update.part for update in updates]
    if others:
        record["interventions"] = [intervention.description for intervention in others]
    return record


def describe(edits: Sequence[Edit]) -> str:
    """All that a file says of its edits, beside their tensors."""
    return json.dumps(list(map(_description, edits)))


def _name(index: int, layer: int, part: int) -> str:
    return f"{index}.{layer}.in{part}" if part else f"{index}.{layer}"


def tensors_of(edits: Sequence[Edit]) -> Arrays:
    tensors: Arrays = {}
    for index, edit in enumerate(edits):
        updates, others = split_by_kind(edit.interventions)
        for update in updates:
            tensors |= {f"{_name(index, *update.site)}.{side}": array for side, array in update.arrays.items()}
        _, arrays = encode(others, f"{index}.other")
        tensors |= arrays
    return tensors


def edits_from(records: Sequence[Record], tensors: Arrays) -> list[Edit]:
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
        "version": str(max(map(_version_for, edits))),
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
            records = json.loads(metadata["edits"])
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
            if int(metadata["version"]) == 1:
                records, tensors = _from_version_1(records, tensors)
            return edits_from(records, tensors)
    except OSError as error:
        raise InspectorError(f"Cannot read {path}: {error}.") from error
    except (SafetensorError, *MISSHAPEN) as error:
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
    refuse_newer(path, int(metadata["version"]), VERSION)
    if metadata["model_identity"] != model.identity:
        raise InspectorError(
            f"{path.name} was made for {metadata['model']} (weights {metadata['model_identity'][:8]}), "
            f"but the open model is {model.name} (weights {model.identity[:8]})."
        )


def _from_version_1(records: list[Record], tensors: Arrays) -> tuple[list[Record], Arrays]:
    """There, an edit was one fact and one update."""
    new_records = []
    new_tensors = {}
    for index, record in enumerate(records):
        fact = {name: record[name] for name in ("prompt", "subject", "target")}
        new_records.append({"method": record["method"], "on": True, "layers": [record["layer"]], "facts": [fact]})
        for side in "left", "right":
            new_tensors[f"{index}.{record['layer']}.{side}"] = tensors[f"{index}.{side}"]
    return new_records, new_tensors


def _expect(kind: type, *values: object) -> None:
    if any(type(value) is not kind for value in values):
        raise ValueError("not an edit")


def _fact(record: Record) -> Fact:
    fact = typed(record, Fact)
    if fact.subject is None:
        raise ValueError("no subject")
    if fact.subject_at is not None and not fact.prompt.startswith(fact.subject, fact.subject_at):
        raise ValueError("the subject is not in its place")
    return fact


def _update(name: str, layer: int, part: int, tensors: Arrays) -> MatrixUpdate:
    left = tensors.get(f"{name}.left")
    right = tensors[f"{name}.right"]
    if right.ndim != 2 or (left is not None and left.shape[1:] != right.shape[:1]):
        raise ValueError("not an update")
    return MatrixUpdate(layer, None if left is None else left.astype(np.float32), right.astype(np.float32), part)


def _edit(index: int, record: Record, tensors: Arrays) -> Edit:
    layers = record["layers"]
    parts = record.get("parts", [0] * len(layers))
    _expect(bool, record["on"])
    _expect(int, *layers, *parts)
    updates = [_update(_name(index, *site), *site, tensors) for site in zip(layers, parts, strict=True)]
    others = decode(record.get("interventions", ()), tensors, f"{index}.other")
    _expect(int, *(intervention.layer for intervention in others))
    if any(isinstance(intervention, MatrixUpdate) for intervention in others):
        raise ValueError("an update out of its place")
    may_change_nothing = "prompt_format" in record  # since version 4
    if not record["facts"] or not (updates or others or may_change_nothing):
        raise ValueError("an empty edit")
    return Edit(
        tuple(map(_fact, record["facts"])),
        typed(record["method"], str),
        (*updates, *others),
        record["on"],
        typed(record.get("settings", {}), dict[str, bool | int | float | str | None]),
        typed(record.get("prompt_format", {}), PromptFormat),
        typed(record.get("title", ""), str),
    )
