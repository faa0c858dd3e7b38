"""The results database: its tables, their migrations, and transactions. See docs/formats.md."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from inspector.errors import InspectorError
from inspector.storage.paths import data_folder
from inspector.storage.typed import MISSHAPEN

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
)
VERSION = len(_STEPS)


def path() -> Path:
    return data_folder() / "results.sqlite"


def _version(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise InspectorError(f"{path()} was written by a newer LM Inspector. Upgrade to open it.")
    return version


def _migrate(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        for step in _STEPS[_version(database) :]:  # asked again, in case another process was first
            for statement in step.split(";"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {VERSION}")


@contextmanager
def transaction(write: bool = False) -> Iterator[sqlite3.Connection]:
    """On a connection of its own, so that threads and processes can share the file."""
    try:
        path().parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path(), timeout=30)) as database:
            if _version(database) < VERSION:
                _migrate(database)
            database.execute("PRAGMA foreign_keys = ON")
            with database:
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
    except (sqlite3.Error, OSError) as error:
        raise InspectorError(f"The results in {path()} cannot be read or written: {error}.") from error
    except MISSHAPEN as error:
        raise InspectorError(f"The results in {path()} are damaged. Move that file away to start anew.") from error
