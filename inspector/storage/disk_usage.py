"""What the program keeps on disk, and clearing what can be had again."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from inspector.errors import InspectorError
from inspector.storage.paths import cache_folder, data_folder, log_path
from inspector.storage.scratch import folders_in_use


@dataclass(frozen=True)
class Use:
    name: str
    path: Path
    size: int
    after: str = ""  # what clearing it costs; nothing if it is the user's work, and so cannot be cleared


def _size(path: Path) -> int:
    return sum(file.lstat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def uses() -> list[Use]:
    from huggingface_hub import constants

    own = {
        "Key statistics and other caches": (cache_folder(), "They are computed again when they are needed."),
        "Benchmark results": (data_folder() / "results.sqlite", ""),
        "Untitled workspaces": (data_folder() / "workspaces", ""),
        "Copies of edits": (data_folder() / "edits", ""),
        "Trained editors": (data_folder() / "editors", ""),
        "Log": (log_path().parent, ""),
    }
    found = [Use(name, path, _size(path), after) for name, (path, after) in own.items()]
    shared = "It is downloaded again when it is needed, also by other programs that use it."
    # Not by the hub's `scan_cache_dir`, which leaves out damaged repositories and unfinished downloads.
    for path in sorted(Path(constants.HF_HUB_CACHE).glob("*s--*")):
        kind, *name = path.name.split("--")
        found.append(Use(f"{kind.removesuffix('s').capitalize()} {'/'.join(name)}", path, _size(path), shared))
    return found


def clear(use: Use) -> None:
    """What a model that runs from disk needs is left alone."""
    if not use.after:
        raise InspectorError(f"“{use.name}” is your work, not a cache.")
    busy = folders_in_use()
    if any(folder.is_relative_to(use.path.resolve() / "snapshots") for folder in busy):
        raise InspectorError(f"{use.name} is running from these files, so they are left alone. Close it first.")
    try:
        for entry in use.path.iterdir() if use.path.is_dir() else ():  # the folder itself may be a link
            if entry.is_symlink() or not entry.is_dir():
                entry.unlink()
            elif entry not in busy:
                shutil.rmtree(entry)
    except OSError as error:
        raise InspectorError(f"Cannot clear {use.path}: {error.strerror}.") from error
