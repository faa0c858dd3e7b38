"""A copy of the window's edits on disk, so that closing it or switching models loses none."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from inspector.editing.edit_files import describe, load_edits, save_edits
from inspector.editing.results import Edit
from inspector.errors import InspectorError
from inspector.models.info import ModelInfo
from inspector.storage.paths import data_folder

MAX_OFFERED = 30


@dataclass(frozen=True)
class Kept:
    path: Path
    description: str
    digests: frozenset[str]


class Recovery:
    """Files are named by their edits, and only its own are ever removed, so earlier work is safe and never doubled."""

    def __init__(self, model: ModelInfo) -> None:
        self._model = model
        self._folder = data_folder() / "edits" / model.identity
        self._own: Path | None = None
        self._found: list[Kept] = []
        dated = sorted(((path.stat().st_mtime, path) for path in self._folder.glob("*.safetensors")), reverse=True)
        for time, path in dated[:MAX_OFFERED]:
            with suppress(InspectorError, IndexError):
                edits = load_edits(path, model)
                more = f" and {len(edits) - 1} more" * (len(edits) > 1)
                description = f"{datetime.fromtimestamp(time):%d %b %H:%M}   {edits[-1]}{more}"
                self._found.append(Kept(path, description, frozenset(edit.digest for edit in edits)))

    def earlier(self, applied: Sequence[Edit]) -> tuple[Kept, ...]:
        """Newest first, leaving out those that are applied."""
        return tuple(kept for kept in self._found if not kept.digests <= {edit.digest for edit in applied})

    def keep(self, edits: Sequence[Edit]) -> None:
        name = hashlib.sha256("".join([describe(edits), *(edit.digest for edit in edits)]).encode()).hexdigest()[:16]
        path = self._folder / f"{name}.safetensors"
        is_new = bool(edits) and not path.exists()
        if is_new:
            save_edits(path, self._model.name, self._model.identity, edits)
        if path != self._own:
            if self._own:
                self._own.unlink(missing_ok=True)
            self._own = path if is_new else None
