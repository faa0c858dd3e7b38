"""A copy of the window's edits on disk, so that closing it or switching models loses none."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError, safe_open

from inspector.editing.edit import Edit
from inspector.editing.files import describe, edits_from, load_edits, save_edits
from inspector.errors import InspectorError
from inspector.models.info import ModelInfo
from inspector.storage.hashing import sha256
from inspector.storage.paths import data_folder
from inspector.storage.serialization import MISSHAPEN

MAX_OFFERED = 30


@dataclass(frozen=True)
class RecoveryCopy:
    path: Path
    description: str
    digests: frozenset[str]


def _folder(identity: str) -> Path:
    return data_folder() / "edits" / identity


def _path_for(identity: str, edits: Sequence[Edit]) -> Path:
    name = sha256(describe(edits) + "".join(edit.digest for edit in edits))[:16]
    return _folder(identity) / f"{name}.safetensors"


def forget(identity: str, digests: Collection[str]) -> None:
    """Take these edits out of a model's copies. The other edits in the same files stay."""
    if not digests or not identity.isalnum():  # it comes from a workspace, and must not lead out of the folder
        return
    for path in list(_folder(identity).glob("*.safetensors")):
        try:
            with safe_open(path, "numpy") as file:
                metadata = file.metadata()
            model = metadata["model"]
            edits = edits_from(json.loads(metadata["edits"]), safetensors.numpy.load_file(path))
        except (OSError, SafetensorError, InspectorError, *MISSHAPEN):
            continue  # what cannot be read may be someone's only copy of other edits
        others = [edit for edit in edits if edit.digest not in digests]
        if len(others) == len(edits):
            continue
        if others and not _path_for(identity, others).exists():
            save_edits(_path_for(identity, others), model, identity, others)
        path.unlink(missing_ok=True)


class Recovery:
    """Files are named by their edits, and only its own are ever removed, so earlier work is safe and never doubled."""

    def __init__(self, model: ModelInfo) -> None:
        self._model = model
        self._own: Path | None = None
        self._found: list[RecoveryCopy] = []
        dated = []
        for path in _folder(model.identity).glob("*.safetensors"):
            with suppress(OSError):  # another window may just have removed it
                dated.append((path.stat().st_mtime, path))
        for time, path in sorted(dated, reverse=True)[:MAX_OFFERED]:
            with suppress(InspectorError, IndexError):
                edits = load_edits(path, model)
                more = f" and {len(edits) - 1} more" if len(edits) > 1 else ""
                description = f"{datetime.fromtimestamp(time):%d %b %H:%M}   {edits[-1]}{more}"
                self._found.append(RecoveryCopy(path, description, frozenset(edit.digest for edit in edits)))

    def earlier(self, applied: Sequence[Edit]) -> tuple[RecoveryCopy, ...]:
        """Newest first, leaving out those that are applied or were deleted."""
        digests = {edit.digest for edit in applied}
        return tuple(kept for kept in self._found if not kept.digests <= digests and kept.path.exists())

    def keep(self, edits: Sequence[Edit]) -> None:
        path = _path_for(self._model.identity, edits)
        is_new = bool(edits) and not path.exists()
        if is_new:
            save_edits(path, self._model.name, self._model.identity, edits)
        if path != self._own:
            if self._own:
                self._own.unlink(missing_ok=True)
            self._own = path if is_new else None
