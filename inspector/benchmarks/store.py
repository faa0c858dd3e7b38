"""Results in SQLite, item by item, so that a run that was stopped or killed can go on. See docs/formats.md."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Any

from inspector.benchmarks.edit_results import EditingResult, Outcome, outcome_from
from inspector.benchmarks.items import About, Dataset, Item, Selection, random_order
from inspector.benchmarks.results import Contestant, Result, Run, Scored
from inspector.errors import InspectorError
from inspector.storage.paths import data_folder

VERSION = 2
Pieces = list[tuple[str, float]]  # a text's tokens, each with its log-probability

# Each version has only added tables, so this also brings an older file up to date.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS datasets (digest TEXT PRIMARY KEY, examples TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS items (
    dataset TEXT, position INTEGER, key TEXT, context TEXT, choices TEXT, answer INTEGER, subject TEXT, preamble TEXT,
    PRIMARY KEY (dataset, position)
);
CREATE TABLE IF NOT EXISTS runs (key TEXT PRIMARY KEY, dataset TEXT NOT NULL, description TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS scores (
    run TEXT REFERENCES runs ON DELETE CASCADE, position INTEGER, log_likelihoods TEXT, tokens INTEGER, shots INTEGER,
    cut INTEGER, pieces TEXT, PRIMARY KEY (run, position)
);
CREATE TABLE IF NOT EXISTS outcomes (
    run TEXT REFERENCES runs ON DELETE CASCADE, position INTEGER, outcome TEXT, PRIMARY KEY (run, position)
);
CREATE TABLE IF NOT EXISTS adaptations (model TEXT PRIMARY KEY, base TEXT NOT NULL);
PRAGMA user_version = {VERSION};
COMMIT;
"""


def fair_sample(scores: dict[int, Scored], order: Sequence[int]) -> tuple[Scored, ...]:
    """The scores up to the first gap in the random order. Those beyond it are not a random choice, and wait."""
    return tuple(scores[position] for position in sorted(takewhile(scores.__contains__, order)))


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def _run(description: str) -> Run:
    fields = json.loads(description)
    parts = {"contestant": Contestant, "selection": Selection, "about": About}
    return Run(**fields | {name: kind(**_frozen(fields[name])) for name, kind in parts.items()})


class Store:
    """Each call is one transaction on a connection of its own, so threads and processes can share the file."""

    def __init__(self) -> None:
        self.path = data_folder() / "results.sqlite"

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=30)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > VERSION:
                    raise InspectorError(f"{self.path} was written by a newer LM Inspector. Upgrade to open it.")
                if version < VERSION:
                    database.executescript(_SCHEMA)
                database.execute("PRAGMA foreign_keys = ON")
                with database:
                    yield database
        except (sqlite3.Error, OSError) as error:
            raise InspectorError(f"The results in {self.path} cannot be read or written: {error}.") from error

    def begin(self, run: Run, dataset: Dataset, redo: bool) -> tuple[Run, dict[int, Scored]]:
        """Record a run. Returns its earlier provenance and scores, unless it is finished and to be redone."""
        with self._transaction() as database:
            new = database.execute(
                "INSERT OR IGNORE INTO datasets VALUES (?, ?)", (dataset.digest, json.dumps(dataset.examples))
            )
            if new.rowcount:
                database.executemany(
                    "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        (dataset.digest, at, *item[:2], json.dumps(item.choices), *item[3:])
                        for at, item in enumerate(dataset.items)
                    ),
                )
            scores = self._scores(database, run)
            if redo and len(scores) == len(dataset.items):
                scores = {}
            return self._record(database, run, continued=bool(scores)), scores

    def begin_editing(self, run: Run, redo: bool) -> tuple[Run, dict[int, Outcome]]:
        """As `begin`, for an editing task."""
        with self._transaction() as database:
            outcomes = {each.position: each for each in self._outcomes(database, run) if not each.awaits_texts}
            if redo and len(outcomes) == run.protocol["records"]:
                database.execute("DELETE FROM outcomes WHERE run = ?", (run.key,))
                outcomes = {}
            return self._record(database, run, continued=bool(outcomes)), outcomes

    def add_outcomes(self, run: Run, outcomes: Sequence[Outcome]) -> None:
        with self._transaction() as database:
            database.executemany(
                "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)",
                ((run.key, outcome.position, json.dumps(vars(outcome))) for outcome in outcomes),
            )

    def add(self, run: Run, scored: Sequence[tuple[Scored, Pieces]]) -> None:
        with self._transaction() as database:
            database.executemany(
                "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    (run.key, score.position, json.dumps(score.log_likelihoods), *score[2:], json.dumps(pieces))
                    for score, pieces in scored
                ),
            )

    @property
    def stamp(self) -> int:
        """Changes whenever any process writes."""
        return self.path.stat().st_mtime_ns if self.path.exists() else 0

    def runs(self) -> list[Run]:
        """Oldest first."""
        if not self.path.exists():
            return []
        with self._transaction() as database:
            runs = [_run(description) for (description,) in database.execute("SELECT description FROM runs")]
        return sorted(runs, key=lambda run: run.started)

    def results(self) -> Iterator[Result]:
        """Every run that has scored something, oldest first."""
        contents: dict[str, tuple[tuple[Item, ...], dict[str, list[str]]]] = {}
        for run in self.runs():
            with self._transaction() as database:
                if not (scores := self._scores(database, run)):
                    continue
                if run.data_digest not in contents:
                    contents[run.data_digest] = self._contents(database, run.data_digest)
            dataset = Dataset(run.about, *contents[run.data_digest])
            if sample := fair_sample(scores, random_order(dataset.items, run.selection.seed)):
                yield Result(run, dataset, sample)

    def editing_results(self) -> Iterator[EditingResult]:
        """Every run of an editing task that has scored something, oldest first."""
        for run in self.runs():
            if run.about.kind == "edits":
                with self._transaction() as database:
                    outcomes = self._outcomes(database, run)
                if outcomes:
                    yield EditingResult(run, outcomes)

    def pieces(self, run: Run, position: int) -> Pieces:
        with self._transaction() as database:
            query = "SELECT pieces FROM scores WHERE run = ? AND position = ?"
            return [
                tuple(piece) for (text,) in database.execute(query, (run.key, position)) for piece in json.loads(text)
            ]

    def delete(self, run: Run) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM runs WHERE key = ?", (run.key,))
            database.execute("DELETE FROM items WHERE dataset NOT IN (SELECT dataset FROM runs)")
            database.execute("DELETE FROM datasets WHERE digest NOT IN (SELECT dataset FROM runs)")

    def adaptations(self) -> dict[str, str]:
        """The names of adapted models, each with its base model's."""
        if not self.path.exists():
            return {}
        with self._transaction() as database:
            return dict(database.execute("SELECT model, base FROM adaptations"))

    def mark_adapted(self, model: str, base: str | None) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM adaptations WHERE model = ?", (model,))
            if base:
                database.execute("INSERT INTO adaptations VALUES (?, ?)", (model, base))

    @staticmethod
    def _record(database: sqlite3.Connection, run: Run, continued: bool) -> Run:
        if continued:
            (earlier,) = database.execute("SELECT description FROM runs WHERE key = ?", (run.key,)).fetchone()
            run = replace(run, environment=_run(earlier).environment)
        database.execute(
            "INSERT INTO runs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET description = excluded.description",
            (run.key, run.data_digest, json.dumps(asdict(run), default=int)),
        )
        return run

    @staticmethod
    def _outcomes(database: sqlite3.Connection, run: Run) -> tuple[Outcome, ...]:
        rows = database.execute("SELECT outcome FROM outcomes WHERE run = ? ORDER BY position", (run.key,))
        return tuple(outcome_from(json.loads(text)) for (text,) in rows)

    @staticmethod
    def _scores(database: sqlite3.Connection, run: Run) -> dict[int, Scored]:
        rows = database.execute(
            "SELECT position, log_likelihoods, tokens, shots, cut FROM scores WHERE run = ?", (run.key,)
        )
        return {
            at: Scored(at, tuple(json.loads(values)), tokens, shots, bool(cut))
            for at, values, tokens, shots, cut in rows
        }

    @staticmethod
    def _contents(database: sqlite3.Connection, digest: str) -> tuple[tuple[Item, ...], dict[str, list[str]]]:
        query = "SELECT key, context, choices, answer, subject, preamble FROM items WHERE dataset = ? ORDER BY position"
        items = (
            Item(key, context, tuple(json.loads(choices)), *rest)
            for key, context, choices, *rest in database.execute(query, (digest,))
        )
        (examples,) = database.execute("SELECT examples FROM datasets WHERE digest = ?", (digest,)).fetchone()
        return tuple(items), json.loads(examples)
