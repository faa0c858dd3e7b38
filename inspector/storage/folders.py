"""The data files in a folder, and what is passed over."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from inspector.errors import InspectorError
from inspector.storage.tables import some_of

MAX_FILES = 100_000


_ABOUT_DATA = re.compile(
    r"readme([-_.].*)?|(licen[cs]e|copying)(\.\w+)?|(dataset_infos?|dataset_dict|state)\.json", re.IGNORECASE
)


def _is_hidden(file: Path, root: Path) -> bool:
    """Also the lock files of Word and Excel."""
    return any(part.startswith((".", "~$")) for part in file.relative_to(root).parts)


def _entries(folder: Path) -> list[Path]:
    entries = list(islice(folder.rglob("*"), MAX_FILES + 1))
    if len(entries) > MAX_FILES:
        raise InspectorError(f"{folder} holds more than {MAX_FILES:,} files. Choose a folder inside it.")
    return sorted(entry for entry in entries if entry.is_file() or entry.is_symlink())


def _names(files: Iterable[Path], root: Path) -> str:
    return some_of(file.relative_to(root).as_posix() for file in files)


def _is_data(file: Path, root: Path, suffixes: Sequence[str]) -> bool:
    is_about_data = _ABOUT_DATA.fullmatch(file.name)
    return file.suffix.lower() in suffixes and file.is_file() and not is_about_data and not _is_hidden(file, root)


def files_in(path: Path, suffixes: Sequence[str]) -> list[Path]:
    """The file itself, or the data files under a folder."""
    if not path.is_dir():
        return [path]
    entries = _entries(path)
    files = [file for file in entries if _is_data(file, path, suffixes)]
    if not files:
        found = f" It has {_names(entries, path)}." if entries else ""
        raise InspectorError(f"{path} holds no {', '.join(suffixes)} files.{found}")
    return files


def left_out(paths: Sequence[Path], suffixes: Sequence[str]) -> list[str]:
    """Notes that name what `files_in` passes over. Of hidden files, only those that could be data are named."""
    notes = []
    for folder in filter(Path.is_dir, paths):
        visible = (file for file in _entries(folder) if file.suffix.lower() in suffixes or not _is_hidden(file, folder))
        if unread := [file for file in visible if not _is_data(file, folder, suffixes)]:
            notes.append(f"Left out of {folder.name}: {_names(unread, folder)}.")
    return notes


def name_of(paths: Sequence[Path]) -> str:
    if not paths:
        return ""
    return paths[0].name if len(paths) == 1 else f"{paths[0].name} and {len(paths) - 1} more"
