"""A workspace's file: SQLite, so that each change is saved whole and at once. See docs/formats.md."""

import json
import re
import sqlite3
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.numpy
from safetensors import SafetensorError

from inspector.editing import files
from inspector.editing.edit import Edit
from inspector.engine.requests import Request
from inspector.errors import InspectorError
from inspector.storage.files import draft_path, require_size
from inspector.storage.paths import PathLike
from inspector.storage.serialization import MISSHAPEN, plain, typed
from inspector.storage.versions import refuse_newer
from inspector.workspace import version_1
from inspector.workspace.entries import Entry
from inspector.workspace.state import WindowState

SUFFIX = ".lmspace"
APPLICATION = 0x4C4D5753  # "LMWS"
VERSION = 2
MAX_MB = 10_000
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE entries (key TEXT PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE edits (digest TEXT PRIMARY KEY, description TEXT NOT NULL, tensors BLOB NOT NULL);
CREATE TABLE desk (one INTEGER PRIMARY KEY, desk TEXT NOT NULL);
"""
# Searching the text also finds the edits of an entry that is too damaged to be parsed.
_DELETE_UNUSED_EDITS = """
DELETE FROM edits
WHERE NOT EXISTS (SELECT 1 FROM entries WHERE instr(entry, digest))
AND NOT EXISTS (SELECT 1 FROM desk WHERE instr(desk, digest))
"""
_BAD_ROW = (SafetensorError, InspectorError, *MISSHAPEN)
_DAMAGE = (sqlite3.DatabaseError, *_BAD_ROW)
_STATE = "The window's saved fields"


@dataclass
class Contents:
    entries: dict[str, Entry] = field(default_factory=dict)  # by key, oldest first
    state: WindowState = field(default_factory=WindowState)
    damaged: list[str] = field(default_factory=list)  # the names of what could not be read; it stays in the file


def _dumps(value: Entry | WindowState) -> str:
    return json.dumps(plain(value), default=int)


def _readable_request(saved: dict[str, Any]) -> Any:
    """An entry is still worth showing if it cannot be made again, as when its editor is gone."""
    try:
        request = saved.get("request")
        if saved.get("call"):
            request = version_1.request_of_call(saved["call"], saved["weights"]["edits"])
        if request is not None:
            typed(request, Request)
    except _BAD_ROW:
        return None
    return request


def _entry(text: bytes) -> Entry | None:
    """None if it is damaged. What cannot be shown is found now, not when it is clicked."""
    try:
        saved = json.loads(text)
        entry = typed(saved | {"request": _readable_request(saved)}, Entry)
        for heatmap in entry.figures:
            fits_its_labels = heatmap.values.shape == (len(heatmap.rows), len(heatmap.columns))
            if not (fits_its_labels and heatmap.colours(heatmap.values).size):
                return None
        return entry if entry.when else None
    except _BAD_ROW:
        return None


def _name(number: int, key: bytes | None, text: bytes | None) -> str:
    """Of a damaged entry, with its title if that is still there."""
    if (key or b"").startswith(_STATE.encode()):
        return _STATE
    with suppress(*_BAD_ROW):
        if title := re.search(rb'"title": ("(?:[^"\\]|\\.)*")', text or b""):
            return f"Entry {number} (“{typed(json.loads(title[1]), str)[:60]}”)"
    return f"Entry {number}"


def _state(database: sqlite3.Connection) -> tuple[WindowState, bool]:
    """The state, and whether it is whole. Each part is read alone, so that a bad setting costs no edits."""
    state = WindowState()
    row = database.execute("SELECT CAST(desk AS BLOB) FROM desk").fetchone()
    if row is None:
        return state, True
    try:
        saved = dict(json.loads(row[0]))
    except _BAD_ROW:
        return state, False
    if "weights" in saved:  # also in a file that is version 2 already, until the state is next saved
        saved = version_1.upgraded_state(saved)
    is_whole = True
    for name, value in saved.items():
        try:
            state = replace(state, **{name: getattr(typed({name: value}, WindowState), name)})
        except _BAD_ROW:
            is_whole = False
    return state, is_whole


def _entry_rows(database: sqlite3.Connection) -> list[tuple[int, bytes, bytes]]:
    """As bytes, since damaged text need not be UTF-8."""
    query = "SELECT rowid, CAST(key AS BLOB), CAST(entry AS BLOB) FROM entries ORDER BY rowid"
    return database.execute(query).fetchall()


def _damaged_rows(database: sqlite3.Connection) -> list[tuple[int, bytes, bytes]]:
    return [(rowid, key, text) for rowid, key, text in _entry_rows(database) if _entry(text) is None]


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    require_size(path, MAX_MB)
    refusal = f"{path.name} is damaged, or is not a workspace. It was left as it is."
    try:
        # Opened for writing where it can be, only so that a change that was cut off by a kill is rolled back.
        # By its path, since SQLite rejects the URI of a file on a network drive.
        with closing(sqlite3.connect(path.absolute())) as database:
            (application,) = database.execute("PRAGMA application_id").fetchone()
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if application == APPLICATION and version <= VERSION:
                yield database
                return
    except sqlite3.OperationalError as error:
        raise InspectorError(f"Cannot read {path}: {error}.") from error
    except _DAMAGE as error:
        raise InspectorError(refusal) from error
    if application == APPLICATION:
        refuse_newer(path, version, VERSION)
    raise InspectorError(refusal)


def read_workspace(path: PathLike) -> Contents:
    with _reading(Path(path).expanduser()) as database:
        if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise ValueError(path)
        contents = Contents()
        for number, (_, key, text) in enumerate(_entry_rows(database), 1):
            if entry := _entry(text):
                contents.entries[entry.key] = entry
            else:
                contents.damaged.append(_name(number, key, text))
        contents.state, is_whole = _state(database)
        if not is_whole:
            contents.damaged.append(_STATE)
        return contents


def readable_edits(path: Path, digests: Sequence[str]) -> list[Edit]:
    """Leaves out those that are damaged or missing."""
    if not digests:
        return []
    edits = []
    with _reading(path) as database:
        for digest in digests:
            query = "SELECT CAST(description AS BLOB), tensors FROM edits WHERE digest = ?"
            with suppress(*_BAD_ROW):
                description, tensors = database.execute(query, (digest,)).fetchone()
                (edit,) = files.edits_from(json.loads(description), safetensors.numpy.load(tensors))
                if edit.digest == digest:
                    edits.append(edit)
    return edits


def read_edits(path: Path, digests: Sequence[str]) -> list[Edit]:
    edits = readable_edits(path, digests)
    if len(edits) < len(digests):
        raise InspectorError(f"An edit that this needs is damaged in {path.name}. It was left as it is.")
    return edits


@contextmanager
def _writing(path: Path, create: bool) -> Iterator[sqlite3.Connection]:
    try:
        if not path.exists():
            if not create:  # a new file would hold this change and nothing else
                raise InspectorError(f"{path} has been moved or deleted.")
            with draft_path(path) as draft, closing(sqlite3.connect(draft)) as new:
                new.executescript(_SCHEMA)
        with closing(sqlite3.connect(path, timeout=10)) as database, database:
            database.execute("PRAGMA secure_delete = ON")  # what is deleted or replaced is overwritten with zeros
            if database.execute("PRAGMA user_version").fetchone()[0] < VERSION:
                database.execute(f"PRAGMA user_version = {VERSION}")  # an older release would drop the new fields
            yield database
    except (sqlite3.Error, OverflowError) as error:
        raise InspectorError(f"Cannot write {path}: {error}.") from error


def write(
    path: Path,
    entries: Sequence[Entry] = (),
    state: WindowState | None = None,
    edits: Sequence[Edit] = (),
    removed: Sequence[str] = (),
    create: bool = True,
) -> None:
    """One change, whole or not at all."""
    with _writing(path, create) as database:
        database.executemany("DELETE FROM entries WHERE key = ?", [(key,) for key in removed])
        database.executemany(
            "INSERT INTO entries VALUES (?, ?) ON CONFLICT DO UPDATE SET entry = excluded.entry",
            [(entry.key, _dumps(entry)) for entry in entries],
        )
        for edit in edits:
            row = files.describe([edit]), edit.digest
            if not database.execute("UPDATE edits SET description = ? WHERE digest = ?", row).rowcount:
                tensors = safetensors.numpy.save(files.tensors_of([edit]))
                database.execute("INSERT INTO edits (description, digest, tensors) VALUES (?, ?, ?)", (*row, tensors))
        if state:
            database.execute("INSERT OR REPLACE INTO desk VALUES (1, ?)", (_dumps(state),))


def purge(path: Path) -> None:
    """Drop the edits that nothing uses, and rebuild the file, so that its bytes hold nothing that was deleted."""
    with _writing(path, create=False) as database:
        database.execute(_DELETE_UNUSED_EDITS)
        database.commit()
        database.execute("VACUUM")


def set_damaged_aside(path: Path) -> None:
    """Give what is damaged a key of its own, so that doing the same work again does not write over it."""
    with _writing(path, create=False) as database:
        for rowid, _, _ in _damaged_rows(database):
            database.execute("UPDATE entries SET key = key || ? WHERE rowid = ?", (f" {uuid.uuid4().hex[:8]}", rowid))
        state, is_whole = _state(database)
        if not is_whole:
            database.execute("INSERT INTO entries SELECT ?, desk FROM desk", (f"{_STATE} {uuid.uuid4().hex[:8]}",))
            database.execute("UPDATE desk SET desk = ?", (_dumps(state),))


def delete_damaged(path: Path) -> None:
    with _writing(path, create=False) as database:
        database.executemany("DELETE FROM entries WHERE rowid = ?", [row[:1] for row in _damaged_rows(database)])


def _copy_unparsed(source: Path, path: Path, with_damaged: bool) -> None:
    """The edits and the damaged entries, as they are."""
    with _writing(path, create=False) as new:
        with _reading(source) as old:
            damaged = _damaged_rows(old) if with_damaged else []
        new.executemany("INSERT INTO entries VALUES (CAST(? AS TEXT), CAST(? AS TEXT))", [row[1:] for row in damaged])
        new.commit()
        new.execute("ATTACH ? AS old", (str(source.absolute()),))
        new.execute("INSERT INTO edits SELECT * FROM old.edits")


def copy(source: Path | None, path: Path, contents: Contents, edits: Sequence[Edit]) -> None:
    """A new file with `contents` and the edits that they need. It replaces only a workspace."""
    if path.exists() and path.stat().st_size:
        try:
            read_workspace(path)
        except InspectorError as error:
            raise InspectorError(
                f"{path.name} is not a workspace that can be replaced. Choose another name."
            ) from error
    with draft_path(path) as draft:
        write(draft, list(contents.entries.values()), contents.state)
        if source:
            _copy_unparsed(source, draft, with_damaged=bool(contents.damaged))
        write(draft, edits=edits)
        purge(draft)
