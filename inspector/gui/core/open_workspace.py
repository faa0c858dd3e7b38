"""The open workspace. Every change is written to its file at once, off the window's thread."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from inspector.editing.edit import Edit
from inspector.editing.files import save_edits
from inspector.engine.provenance import Weights
from inspector.errors import InspectorError, first_line
from inspector.ledger.checkpoints import unused
from inspector.storage.paths import data_folder
from inspector.workspace import copies, files, from_results
from inspector.workspace.as_python import as_python
from inspector.workspace.entries import Entry, EntryKind
from inspector.workspace.lock import WorkspaceLock
from inspector.workspace.state import WindowState

log = logging.getLogger(__name__)

TYPING_SECONDS = 30


def untitled(title: str = "Untitled") -> Path:
    folder = data_folder() / "workspaces"
    time = f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}"[:-3]  # to the millisecond
    name = unused(f"{title} {time}", {path.stem for path in folder.glob("*")})
    return folder / f"{name}{files.SUFFIX}"


@dataclass
class Place:
    """Where a workspace is, also after it has been given a name, or left."""

    path: Path


def _was_unfinished(old: Entry, new: Entry) -> bool:
    """A prompt that was traced at a pause in typing, and then typed on."""
    if new.kind is EntryKind.EDIT or old.kind not in (EntryKind.PROMPT, new.kind) or old.weights != new.weights:
        return False
    pause = datetime.fromisoformat(new.time) - datetime.fromisoformat(old.time)
    start = old.typed.prompt
    is_longer = bool(start) and new.typed.prompt != start and new.typed.prompt.startswith(start)
    return is_longer and pause.total_seconds() < TYPING_SECONDS


class OpenWorkspace(QObject):
    changed = Signal()
    replaced = Signal()  # by another workspace, or given another name
    copies_deleted = Signal()  # of edits, in the data folder
    failed = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.place = Place(untitled())
        self.contents = files.Contents()
        self._lock = WorkspaceLock(self.path)
        self._on_disk = False  # whether its file has ever been there
        self._writer = ThreadPoolExecutor(1, "workspace")
        self._waiting: list[Callable[[], None]] = []  # writes, of which the first may have failed
        self._edits: dict[str, Edit] = {}  # that were given to be kept, by digest
        self._written: dict[str, Edit] = {}  # those of them that the file holds
        self._deleted: set[Weights] = set()  # of deleted entries, until nothing uses their edits

    @property
    def path(self) -> Path:
        return self.place.path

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
        self.place = Place(path)
        self.contents = contents
        self._edits = {}
        self._written = {}
        self._deleted = set()
        if contents.damaged:
            self._queue(partial(files.set_damaged_aside, path))
        self.replaced.emit()
        self.changed.emit()

    def save_as(self, path: Path) -> None:
        """Go on in a file of the user's. An untitled one moves there."""
        self.flush()
        old = self.path
        moves = self.is_untitled
        lock = self._lock_for(path)
        files.copy(old if old.exists() else None, path, self.contents, list(self._edits.values()))
        self._take(path, lock)
        self.place.path = path
        self._written = {}  # the copy has only those that are used
        if moves and old.resolve() != path.resolve():
            old.unlink(missing_ok=True)
        self.replaced.emit()

    def add(self, entry: Entry) -> None:
        """The same work is listed once. A prompt alone gives way to what is done with it."""
        if entry.key in self.entries or (entry.kind is EntryKind.PROMPT and self._knows(entry)):
            return
        last = next(reversed(self.entries.values()), None)
        drafts = [
            self.entries.get(from_results.prompt_key(entry.weights, entry.typed.prompt)),
            last if last and _was_unfinished(last, entry) else None,
        ]
        removed = list({draft.key for draft in drafts if draft and not draft.note and not draft.pinned})
        for key in removed:
            del self.entries[key]
        self.entries[entry.key] = entry
        # A long job may end after its edits have left the stack, and so the file.
        self.keep_edits([self._edits[digest] for digest in entry.weights.edits if digest in self._edits])
        self._write(entries=[entry], removed=removed)
        self.changed.emit()

    def add_elsewhere(self, place: Place, entry: Entry, edits: Sequence[Edit]) -> None:
        """To a workspace that was left while the entry's job ran. A lesson's is gone by then."""

        def write() -> None:
            try:
                with closing(WorkspaceLock(place.path)):
                    if entry.key not in files.read_workspace(place.path).entries:  # or it would lose its note
                        files.write(place.path, [entry], edits=edits, create=False)
            except InspectorError as error:
                self.failed.emit(f"A result could not be added to the workspace in which it was started. {error}")

        if place.path.exists():
            self._writer.submit(write)

    def amend(self, key: str, **changes: Any) -> None:
        if (entry := self.entries.get(key)) and any(getattr(entry, name) != value for name, value in changes.items()):
            self.entries[key] = replace(entry, **changes)
            self._write(entries=[self.entries[key]])
            self.changed.emit()

    def remove(self, keys: Sequence[str]) -> None:
        """For good, with the edits and the copies of edits that only these entries needed."""
        for key in keys:
            if entry := self.entries.pop(key, None):
                self._deleted.add(entry.weights)
        self._write(removed=keys)
        self._purge()
        self.changed.emit()

    def remove_damaged(self) -> None:
        self.contents.damaged = []
        self._queue(partial(files.delete_damaged, self.path))
        self._purge()
        self.changed.emit()

    def keep_edits(self, edits: Sequence[Edit]) -> None:
        if new := {edit.digest: edit for edit in edits if self._written.get(edit.digest) is not edit}:
            self._edits |= new
            self._written |= new
            self._write(edits=list(new.values()))

    def keep_state(self, state: WindowState) -> None:
        if state != self.contents.state:
            dropped = self.contents.state.digests - state.digests
            self.contents.state = state
            self._write(state=state)
            if dropped - self._used_digests():
                self._purge()

    def edits(self, digests: Sequence[str]) -> Callable[[], list[Edit]]:
        """A reader of these edits, which any thread may call later."""
        return self._reader(digests, files.read_edits)

    def readable_edits(self, digests: Sequence[str]) -> Callable[[], list[Edit]]:
        """As `edits`, but it leaves damaged ones out."""
        return self._reader(digests, files.readable_edits)

    def as_python(self, entry: Entry, device: str | None) -> str:
        return as_python(entry, self.entries, self._save_edits, device)

    def flush(self) -> bool:
        """Wait for the file, and say whether it holds everything."""
        self._writer.submit(self._catch_up, self._waiting).result()
        return not self._waiting and (self.path.exists() or not self._on_disk)

    def close(self) -> None:
        self._lock.close()

    def _lock_for(self, path: Path) -> WorkspaceLock:
        return self._lock if path.resolve() == self.path.resolve() else WorkspaceLock(path)

    def _take(self, path: Path, lock: WorkspaceLock) -> None:
        if lock is not self._lock:
            self._lock.close()
        self._lock = lock
        self._waiting = []
        self._on_disk = path.exists()

    def _reader(
        self, digests: Sequence[str], read: Callable[[Path, Sequence[str]], list[Edit]]
    ) -> Callable[[], list[Edit]]:
        path = self.path
        held = dict(self._edits)

        def reader() -> list[Edit]:
            stored = read(path, [digest for digest in digests if digest not in held])
            found = held | {edit.digest: edit for edit in stored}
            return [found[digest] for digest in digests if digest in found]

        return reader

    def _used_digests(self) -> set[str]:
        in_entries = {digest for entry in self.entries.values() for digest in entry.weights.edits}
        return in_entries | self.contents.state.digests

    def _purge(self) -> None:
        used = self._used_digests()
        self._written = {digest: edit for digest, edit in self._written.items() if digest in used}
        self._queue(partial(files.purge, self.path))
        named = {from_results.edit_key(entry.weights) for entry in self.entries.values()}
        for weights in self._deleted:
            if weights.edits and from_results.edit_key(weights) not in named:
                self._queue(partial(copies.delete_copies, weights, set(weights.edits) - used))
        self._queue(self.copies_deleted.emit)
        self._deleted = {weights for weights in self._deleted if used.intersection(weights.edits)}

    def _knows(self, entry: Entry) -> bool:
        alike = (other for other in self.entries.values() if other.weights == entry.weights)
        return any(other.typed.prompt == entry.typed.prompt for other in alike)

    def _save_edits(self, weights: Weights) -> Path:
        path = copies.script_path(weights)
        read = self.edits(weights.edits)
        save_edits(path, weights.model, weights.identity, [edit.switched(True) for edit in read()])
        return path

    def _write(self, **change: Any) -> None:
        self._queue(partial(files.write, self.path, create=not self._on_disk, **change))
        self._on_disk = True

    def _queue(self, write: Callable[[], None]) -> None:
        self._waiting.append(write)
        self._writer.submit(self._catch_up, self._waiting)

    def _catch_up(self, waiting: list[Callable[[], None]]) -> None:
        try:
            while waiting:
                waiting[0]()
                del waiting[0]
        except InspectorError as error:
            self.failed.emit(f"{error} Use File › Save Workspace As to keep your work.")
        except Exception as error:  # it would be lost in this thread, and every later change with it
            log.exception("The workspace could not be written")
            self.failed.emit(f"The workspace could not be written: {first_line(error)}")
