"""The results database: its tables, their migrations, and transactions. See docs/formats.md."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from inspector.errors import InspectorError
from inspector.storage.paths import data_folder
from inspector.storage.serialization import MISSHAPEN
from inspector.storage.versions import refuse_newer

# Each step leads to the next version.
_STEPS = (
    """
    CREATE TABLE datasets (digest TEXT PRIMARY KEY, examples TEXT NOT NULL);
    CREATE TABLE items (
        dataset TEXT, position INTEGER, key TEXT, context TEXT, choices TEXT, answer INTEGER, subject TEXT,
        preamble TEXT, PRIMARY KEY (dataset, position)
    );
    CREATE TABLE runs (key TEXT PRIMARY KEY, dataset TEXT NOT NULL, description TEXT NOT NULL);
    CREATE TABLE scores (
        run TEXT REFERENCES runs ON DELETE CASCADE, position INTEGER, log_likelihoods TEXT, tokens INTEGER,
        shots INTEGER, cut INTEGER, pieces TEXT, PRIMARY KEY (run, position)
    );
    CREATE TABLE adaptations (model TEXT PRIMARY KEY, base TEXT NOT NULL)
    """,
    """
    CREATE TABLE outcomes (
        run TEXT REFERENCES runs ON DELETE CASCADE, position INTEGER, outcome TEXT, PRIMARY KEY (run, position)
    )
    """,
    """
    ALTER TABLE items ADD COLUMN rule TEXT NOT NULL DEFAULT '';
    ALTER TABLE scores ADD COLUMN lengths TEXT NOT NULL DEFAULT '[]';
    CREATE TABLE summaries (run TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, summary TEXT NOT NULL);
    CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, run TEXT NOT NULL, recipe TEXT NOT NULL, seed INTEGER,
        cohort TEXT NOT NULL, exposure INTEGER, identity TEXT NOT NULL, here INTEGER NOT NULL
    )
    """,
    "ALTER TABLE runs ADD COLUMN replaces TEXT REFERENCES runs ON DELETE CASCADE",
)
VERSION = len(_STEPS)


class ReadOnlyError(InspectorError):
    """The results, or their folder, may not be written."""


def path() -> Path:
    return data_folder() / "results.sqlite"


def _version(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    refuse_newer(path(), version, VERSION)
    return version


def _migrate(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        for step in _STEPS[_version(database) :]:  # asked again, in case another process was first
            for statement in step.split(";"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {VERSION}")


def _is_read_only(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR, errno.EEXIST)
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


@contextmanager
def _connection(write: bool) -> Iterator[sqlite3.Connection]:
    path().parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as opened:
        database = opened.enter_context(closing(sqlite3.connect(path(), timeout=30)))
        try:
            if _version(database) < VERSION:
                _migrate(database)
        except sqlite3.OperationalError as error:
            if write or not _is_read_only(error):
                raise
            # An older file that cannot be written still opens, as a migrated temporary copy.
            copy = opened.enter_context(closing(sqlite3.connect("")))
            database.backup(copy)
            _migrate(copy)
            database = copy
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("PRAGMA secure_delete = ON")
        yield database


@contextmanager
def transaction(write: bool = False) -> Iterator[sqlite3.Connection]:
    """On a connection of its own, so that threads and processes can share the file."""
    try:
        with _connection(write) as database, database:
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
    except (sqlite3.Error, OSError) as error:
        kind = ReadOnlyError if _is_read_only(error) else InspectorError
        reason = error.strerror if isinstance(error, OSError) else error
        raise kind(f"The results in {path()} cannot be {'written' if write else 'read'}: {reason}.") from error
    except MISSHAPEN as error:
        raise InspectorError(f"The results in {path()} are damaged. Move that file away to start anew.") from error


def compact() -> None:
    """Write the file anew, so that no trace of what was ever deleted stays in its free space."""
    with transaction() as database:
        database.commit()
        with suppress(sqlite3.OperationalError):  # for want of room; `secure_delete` has already blanked the rows
            database.execute("VACUUM")
