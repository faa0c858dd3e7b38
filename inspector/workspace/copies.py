"""The copies of a workspace's edits that lie in the data folder."""

from collections.abc import Collection
from pathlib import Path

from inspector.editing import recovery
from inspector.engine.provenance import Weights
from inspector.errors import InspectorError
from inspector.storage.paths import data_folder
from inspector.workspace.from_results import edit_key


def script_path(weights: Weights) -> Path:
    """Where a script that was copied as Python finds these edits."""
    return data_folder() / "edits" / "for scripts" / f"{edit_key(weights)}.safetensors"


def delete_copies(weights: Weights, unused: Collection[str]) -> None:
    """Of weights that no entry names any more. `unused` are the digests of those edits that nothing else needs."""
    try:
        script_path(weights).unlink(missing_ok=True)
        recovery.forget(weights.identity, unused)
    except OSError as error:
        raise InspectorError(f"Cannot delete {error.filename}: {error.strerror}.") from error
