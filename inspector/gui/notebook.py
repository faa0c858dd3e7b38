"""The open workspace. Every change is written to its file at once, off the window's thread."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QLockFile, QObject, Signal

from inspector.benchmarks.items import digest
from inspector.benchmarks.ledger.checkpoints import unused
from inspector.editing.edit_files import save_edits
from inspector.editing.results import Edit
from inspector.errors import InspectorError
from inspector.storage.paths import data_folder
from inspector.workspace import files, records
from inspector.workspace.code import as_python
from inspector.workspace.entries import Desk, Entry, Weights

TYPING_SECONDS = 30
LESSON = "Lesson"  # begins the name of a lesson's own workspace


def untitled(title: str = "Untitled") -> Path:
    folder = data_folder() / "workspaces"
    name = unused(f"{title} {datetime.now():%Y-%m-%d %H.%M.%S.%f}"[:-3], {each.stem for each in folder.glob("*")})
    return folder / f"{name}{files.SUFFIX}"


def _locked(path: Path) -> QLockFile:
    """Two windows on one workspace would write over each other's notes. A killed window's lock is taken over."""
    folder = data_folder() / "locks"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(folder / digest(str(path.resolve()))[:16]))
    lock.setStaleLockTime(0)
    if not lock.tryLock(0) and lock.error() == QLockFile.LockError.LockFailedError:
        raise InspectorError(f"{path.name} is open in another window.")
    return lock


def _was_unfinished(old: Entry, new: Entry) -> bool:
    """A prompt that was traced at a pause in typing, and then typed on."""
    quick = (datetime.fromisoformat(new.time) - datetime.fromisoformat(old.time)).total_seconds() < TYPING_SECONDS
    longer = new.typed.prompt != old.typed.prompt and new.typed.prompt.startswith(old.typed.prompt)
    return (
        quick
        and longer
        and old.kind in ("prompt", new.kind)
        and new.kind != "edit"
        and old.weights == new.weights
        and bool(old.typed.prompt)
    )


class Notebook(QObject):
    changed = Signal()
    replaced = Signal()  # by another workspace, or given another name
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.path, self.contents = untitled(), files.Contents()
        self._lock = _locked(self.path)
        self._on_disk = False  # whether its file has ever been there
        self._writer = ThreadPoolExecutor(1, "workspace")
        self._waiting: list[Callable[[], None]] = []  # writes, of which the first may have failed
        self._edits: dict[str, Edit] = {}  # that were given to be kept, by digest

    @property
    def entries(self) -> dict[str, Entry]:
        return self.contents.entries

    @property
    def is_untitled(self) -> bool:
        return self.path.parent == data_folder() / "workspaces"

    @property
    def has_notes(self) -> bool:
        return any(entry.note for entry in self.entries.values())

    def switch(self, path: Path, contents: files.Contents) -> None:
        self.flush()
        self._take(path, self._lock_for(path))
        self.contents, self._edits = contents, {}
        self.replaced.emit()
        self.changed.emit()

    def save_as(self, path: Path) -> None:
        """Go on in a file of the user's. An untitled one moves there."""
        self.flush()
        old, moves, lock = self.path, self.is_untitled, self._lock_for(path)
        files.copy(old if old.exists() else None, path, self.contents, list(self._edits.values()))
        self._take(path, lock)
        if moves and old.resolve() != path.resolve():
            old.unlink(missing_ok=True)
        self.replaced.emit()

    def add(self, entry: Entry) -> None:
        """The same work is listed once. A prompt alone gives way to what is done with it."""
        if entry.key in self.entries or (entry.kind == "prompt" and self._knows(entry)):
            return
        last = next(reversed(self.entries.values()), None)
        drafts = [
            self.entries.get(records.prompt_key(entry.weights, entry.typed.prompt)),
            last if last and _was_unfinished(last, entry) else None,
        ]
        removed = list({each.key for each in drafts if each and not each.note and not each.pinned})
        for key in removed:
            del self.entries[key]
        self.entries[entry.key] = entry
        self._write(entries=[entry], removed=removed)
        self.changed.emit()

    def amend(self, key: str, **changes: Any) -> None:
        if (entry := self.entries.get(key)) and any(getattr(entry, name) != value for name, value in changes.items()):
            self.entries[key] = replace(entry, **changes)
            self._write(entries=[self.entries[key]])
            self.changed.emit()

    def remove(self, keys: Sequence[str]) -> None:
        for key in keys:
            del self.entries[key]
        self._write(removed=keys)
        self.changed.emit()

    def keep_edits(self, edits: Sequence[Edit]) -> None:
        if new := [edit for edit in edits if self._edits.get(edit.digest) is not edit]:
            self._edits |= {edit.digest: edit for edit in new}
            self._write(edits=new)

    def keep_desk(self, desk: Desk) -> None:
        if desk != self.contents.desk:
            self.contents.desk = desk
            self._write(desk=desk)

    def edits(self, digests: Sequence[str]) -> Callable[[], list[Edit]]:
        """A reader of these edits, which any thread may call later."""
        path, held = self.path, dict(self._edits)
        return lambda: [held.get(each) or files.read_edits(path, [each])[0] for each in digests]

    def as_python(self, entry: Entry, device: str | None) -> str:
        return as_python(entry, self.entries, self._save_edits, device)

    def flush(self) -> bool:
        """Wait for the file, and say whether it holds everything."""
        self._writer.submit(self._catch_up, self._waiting).result()
        return not self._waiting and (self.path.exists() or not self._on_disk)

    def close(self) -> None:
        self._lock.unlock()

    def _lock_for(self, path: Path) -> QLockFile:
        return self._lock if path.resolve() == self.path.resolve() else _locked(path)

    def _take(self, path: Path, lock: QLockFile) -> None:
        if lock is not self._lock:
            self._lock.unlock()
        self.path, self._lock, self._waiting, self._on_disk = path, lock, [], path.exists()

    def _knows(self, entry: Entry) -> bool:
        return any(
            (each.typed.prompt, each.weights) == (entry.typed.prompt, entry.weights) for each in self.entries.values()
        )

    def _save_edits(self, weights: Weights) -> Path:
        path = data_folder() / "edits" / "for scripts" / f"{records.edit_key(weights)}.safetensors"
        save_edits(path, weights.model, weights.identity, [each.switched(True) for each in self.edits(weights.edits)()])
        return path

    def _write(self, **change: Any) -> None:
        self._waiting.append(partial(files.write, self.path, create=not self._on_disk, **change))
        self._on_disk = True
        self._writer.submit(self._catch_up, self._waiting)

    def _catch_up(self, waiting: list[Callable[[], None]]) -> None:
        try:
            while waiting:
                waiting[0]()
                del waiting[0]
        except InspectorError as error:
            self.failed.emit(f"{error} Use File › Save Workspace As to keep your work.")
