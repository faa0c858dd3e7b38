"""A workspace's file: SQLite, so that each change is saved whole and at once. See docs/formats.md."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.numpy
from safetensors import SafetensorError

from inspector.editing import edit_files
from inspector.editing.results import Edit
from inspector.errors import InspectorError
from inspector.storage.files import draft_path, require_size
from inspector.storage.paths import PathLike
from inspector.storage.typed import MISSHAPEN, plain, typed
from inspector.workspace.entries import Desk, Entry

SUFFIX = ".lmspace"
APPLICATION, VERSION = 0x4C4D5753, 1  # "LMWS"
MAX_MB = 10_000
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE entries (key TEXT PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE edits (digest TEXT PRIMARY KEY, description TEXT NOT NULL, tensors BLOB NOT NULL);
CREATE TABLE desk (one INTEGER PRIMARY KEY, desk TEXT NOT NULL);
"""
_DAMAGE = (sqlite3.DatabaseError, SafetensorError, InspectorError, *MISSHAPEN)


def _dumps(value: Entry | Desk) -> str:
    return json.dumps(plain(value), default=int)


@dataclass
class Contents:
    entries: dict[str, Entry] = field(default_factory=dict)  # by key, oldest first
    desk: Desk = field(default_factory=Desk)


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    require_size(path, MAX_MB)
    refusal = f"{path.name} is damaged, or is not a workspace. It was left as it is."
    try:
        # Opened for writing where it can be, only so that a change that was cut off by a kill is rolled back.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as database:
            kind, version = (
                database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
            if kind == APPLICATION and version <= VERSION:
                yield database
                return
            if kind == APPLICATION:
                refusal = f"{path.name} was saved by a newer LM Inspector. Upgrade to open it."
    except sqlite3.OperationalError as error:
        raise InspectorError(f"Cannot read {path}: {error}.") from error
    except _DAMAGE as error:
        raise InspectorError(refusal) from error
    raise InspectorError(refusal)


def read_workspace(path: PathLike) -> Contents:
    with _reading(Path(path).expanduser()) as database:
        if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise ValueError(path)
        rows = database.execute("SELECT entry FROM entries ORDER BY rowid")
        entries = [typed(json.loads(text), Entry) for (text,) in rows]
        for entry in entries:  # what cannot be shown is refused now, not when it is clicked
            if not entry.when or any(
                each.values.shape != (len(each.rows), len(each.columns)) or not each.colours(each.values).size
                for each in entry.figures
            ):
                raise ValueError(entry.key)
        desks = [typed(json.loads(text), Desk) for (text,) in database.execute("SELECT desk FROM desk")]
        return Contents({entry.key: entry for entry in entries}, *desks)


def read_edits(path: Path, digests: Sequence[str]) -> list[Edit]:
    if not digests:
        return []
    edits = []
    with _reading(path) as database:
        for digest in digests:
            description, tensors = database.execute(
                "SELECT description, tensors FROM edits WHERE digest = ?", (digest,)
            ).fetchone()
            edits += edit_files.edits_from(json.loads(description), safetensors.numpy.load(tensors))
            if edits[-1].digest != digest:
                raise ValueError(digest)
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
            yield database
    except (sqlite3.Error, OverflowError) as error:
        raise InspectorError(f"Cannot write {path}: {error}.") from error


def write(
    path: Path,
    entries: Sequence[Entry] = (),
    desk: Desk | None = None,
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
            row = edit_files.describe([edit]), edit.digest
            if not database.execute("UPDATE edits SET description = ? WHERE digest = ?", row).rowcount:
                tensors = safetensors.numpy.save(edit_files.tensors_of([edit]))
                database.execute("INSERT INTO edits (description, digest, tensors) VALUES (?, ?, ?)", (*row, tensors))
        if desk:
            database.execute("INSERT OR REPLACE INTO desk VALUES (1, ?)", (_dumps(desk),))


def copy(source: Path | None, path: Path, contents: Contents, edits: Sequence[Edit]) -> None:
    """A new file with only what `contents` needs, so that nothing deleted lingers. It replaces only a workspace."""
    if path.exists() and path.stat().st_size:
        try:
            read_workspace(path)
        except InspectorError as error:
            raise InspectorError(
                f"{path.name} is not a workspace that can be replaced. Choose another name."
            ) from error
    held = {edit.digest: edit for edit in edits}
    needed = {
        *contents.desk.weights.edits,
        *(digest for each in contents.entries.values() for digest in each.weights.edits),
    }
    with draft_path(path) as draft:
        write(draft, list(contents.entries.values()), contents.desk)
        for digest in needed:
            write(draft, edits=[held[digest]] if digest in held else read_edits(source, [digest]) if source else [])
