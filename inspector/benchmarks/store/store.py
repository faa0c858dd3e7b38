"""Results item by item, so that a run that was stopped or killed can go on."""

import json
import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import takewhile

from inspector.benchmarks.editors.results import AnyResult, EditingResult, RecordOutcome
from inspector.benchmarks.items import Dataset, Item, random_order
from inspector.benchmarks.results import Result, Scored, result_of
from inspector.benchmarks.runs import Run, stored_run
from inspector.benchmarks.store import database as files
from inspector.benchmarks.store.database import ReadOnlyError, transaction
from inspector.benchmarks.store.summaries import RunSummary, summarise
from inspector.benchmarks.tasks.registry import TASKS
from inspector.errors import InspectorError
from inspector.storage.serialization import MISSHAPEN, plain, typed

Pieces = list[tuple[str, float]]  # a text's tokens, each with its log-probability
Contents = tuple[tuple[Item, ...], dict[str, list[str]]]  # a data set's items and examples

REDO = " redo"  # ends the key under which a finished run is scored again
_DAMAGE = (*MISSHAPEN, ArithmeticError, InspectorError, sqlite3.DatabaseError)


def fair_sample(scores: dict[int, Scored], order: Sequence[int]) -> tuple[Scored, ...]:
    """The scores up to the first gap in the random order. Those beyond it are not a random choice, and wait."""
    return tuple(scores[position] for position in sorted(takewhile(scores.__contains__, order)))


def check_scores(dataset: Dataset, scores: Iterable[Scored]) -> None:
    """Raises one of `MISSHAPEN` unless these could have been made from this data."""
    for score in scores:
        item = dataset.items[score.position]
        merits = score.merits
        fits = item.answer < len(merits) == len(item.choices)
        if not (fits and all(item.choices) and all(map(math.isfinite, merits))):
            raise ValueError(score)


class Store:
    """Each call is one transaction. A run that is damaged is left as it is, and named in `damaged`."""

    def __init__(self) -> None:
        self.path = files.path()
        self.damaged: dict[str, str] = {}  # a message for each key
        self._contents: dict[str, Contents] = {}  # by digest, so that results on the same data share their items
        self._writing_to: dict[str, str | None] = {}  # by key: its own row, that of its redo, or None for nowhere

    def begin(self, run: Run, dataset: Dataset, redo: bool) -> tuple[Run, dict[int, Scored]]:
        """Record a run, and give its earlier provenance and scores.

        With `redo`, a finished run starts anew under another key, and stays as it is until `finish`.
        """

        def scores(database: sqlite3.Connection, key: str) -> dict[int, Scored]:
            found = _scores(database, key)
            check_scores(dataset, found.values())
            return found

        return self._begin(run, scores, len(dataset.items), redo, dataset)

    def begin_editing(self, run: Run, redo: bool) -> tuple[Run, dict[int, RecordOutcome]]:
        """As `begin`, for an editing task."""

        def outcomes(database: sqlite3.Connection, key: str) -> dict[int, RecordOutcome]:
            return {outcome.position: outcome for outcome in _outcomes(database, key) if not outcome.awaits_texts}

        return self._begin(run, outcomes, int(run.protocol["records"]), redo)

    def _begin[T](
        self,
        run: Run,
        read: Callable[[sqlite3.Connection, str], dict[int, T]],
        total: int,
        redo: bool,
        dataset: Dataset | None = None,
    ) -> tuple[Run, dict[int, T]]:
        def earlier(database: sqlite3.Connection, key: str) -> tuple[Run, dict[int, T]]:
            try:
                if done := read(database, key):
                    return replace(run, environment=_described(database, key).environment), done
            except _DAMAGE:  # scoring it again is the repair
                database.execute("DELETE FROM runs WHERE key = ?", (key,))
            return run, {}

        try:
            with transaction(write=True) as database:
                key = run.key
                begun, done = earlier(database, key)
                if redo and len(done) == total:
                    key += REDO
                    begun, done = earlier(database, key)
                if dataset and not done:
                    _add_dataset(database, dataset)
                _record(database, begun, key)
        except ReadOnlyError as error:
            self._writing_to[run.key] = None
            return replace(run, about=replace(run.about, notes=(*run.about.notes, f"Not stored. {error}"))), {}
        self._writing_to[run.key] = key
        return begun, done

    def add_outcomes(self, run: Run, outcomes: Sequence[RecordOutcome]) -> None:
        if key := self._writing_to[run.key]:
            with transaction(write=True) as database:
                _add_outcomes(database, key, outcomes)

    def add(self, run: Run, scored: Sequence[tuple[Scored, Pieces]]) -> None:
        if key := self._writing_to[run.key]:
            with transaction(write=True) as database:
                _add_scores(database, key, scored)

    def finish(self, result: AnyResult) -> None:
        """A redone run now takes the place of the old one."""
        run = result.run
        summary = summarise(result)
        if not (key := self._writing_to[run.key]):
            return
        with transaction(write=True) as database:
            # Another process may have finished the same redo first.
            if key != run.key and database.execute("SELECT 1 FROM runs WHERE key = ?", (key,)).fetchone():
                for table in "scores", "outcomes":
                    database.execute(f"DELETE FROM {table} WHERE run = ?", (run.key,))
                    database.execute(f"UPDATE {table} SET run = ? WHERE run = ?", (run.key, key))
                database.execute("DELETE FROM runs WHERE key = ?", (key,))
                _record(database, run, run.key)
            _add_summary(database, summary)

    def put(self, result: AnyResult, pieces: Sequence[Pieces] = ()) -> RunSummary:
        """Store a result that was made elsewhere, in place of any under its key."""
        run = result.run
        summary = summarise(result)
        with transaction(write=True) as database:
            database.execute("DELETE FROM runs WHERE key = ?", (run.key,))
            _record(database, run, run.key)
            if isinstance(result, Result):
                _add_dataset(database, result.dataset)
                _add_scores(database, run.key, zip(result.scores, pieces or [[]] * len(result.scores), strict=True))
            else:
                _add_outcomes(database, run.key, result.scores)
            _add_summary(database, summary)
        return summary

    @property
    def stamp(self) -> int:
        """Changes whenever any process writes."""
        return self.path.stat().st_mtime_ns if self.path.exists() else 0

    def listing(self) -> tuple[list[RunSummary], list[Run]]:
        """The summaries that are stored, and the runs that have scores but no summary yet; both oldest first."""
        if not self.path.exists():
            return [], []
        stored = []
        others = []
        with transaction() as database:
            rows = database.execute(
                """SELECT key, CAST(description AS BLOB), CAST(summary AS BLOB)
                FROM runs LEFT JOIN summaries ON run = key WHERE replaces IS NULL AND (summary IS NOT NULL
                OR EXISTS (SELECT 1 FROM scores WHERE scores.run = key)
                OR EXISTS (SELECT 1 FROM outcomes WHERE outcomes.run = key))"""
            ).fetchall()
        for key, description, summary in rows:
            with self._unless_damaged(key):
                run = _run(key, description)
                try:
                    stored.append(RunSummary.loads(run, summary))
                except _DAMAGE:  # or missing; either way it follows from the scores
                    others.append(run)
        return sorted(stored, key=lambda summary: summary.run.started), sorted(others, key=lambda run: run.started)

    def summarise(self, run: Run) -> RunSummary | None:
        """Work a summary out from the items, and keep it until more are scored."""
        try:
            with transaction(write=True) as database:
                if result := self._result(database, run):
                    summary = summarise(result)
                    _add_summary(database, summary)
                    return summary
                return None
        except ReadOnlyError:
            return summarise(result) if (result := self.result(run)) else None

    def summaries(self) -> list[RunSummary]:
        """Of every run that has scored something, oldest first."""
        stored, others = self.listing()
        return sorted([*stored, *filter(None, map(self.summarise, others))], key=lambda summary: summary.run.started)

    def runs(self) -> list[Run]:
        """Those that have scored something, oldest first."""
        stored, others = self.listing()
        return sorted([*(summary.run for summary in stored), *others], key=lambda run: run.started)

    def result(self, run: Run) -> AnyResult | None:
        with transaction() as database:
            return self._result(database, run)

    def results(self) -> Iterator[Result]:
        found = (self.result(run) for run in self.runs() if not run.about.kind.makes_edits)
        return (result for result in found if isinstance(result, Result))

    def pieces(self, run: Run, positions: Iterable[int]) -> list[Pieces]:
        query = "SELECT CAST(pieces AS BLOB) FROM scores WHERE run = ? AND position = ?"
        with transaction() as database:
            return [_pieces(database.execute(query, (run.key, position)).fetchone()) for position in positions]

    def delete(self, *runs: Run) -> None:
        """For good: their texts are gone from the file's bytes, unless another run scored the same data."""
        with transaction(write=True) as database:
            database.executemany("DELETE FROM runs WHERE key = ?", [(run.key,) for run in runs])
            database.execute("DELETE FROM items WHERE dataset NOT IN (SELECT dataset FROM runs)")
            database.execute("DELETE FROM datasets WHERE digest NOT IN (SELECT dataset FROM runs)")
        files.compact()

    def adaptations(self) -> dict[str, str]:
        """The names of adapted models, each with its base model's."""
        if not self.path.exists():
            return {}
        with transaction() as database:
            return dict(database.execute("SELECT model, base FROM adaptations"))

    def mark_adapted(self, model: str, base: str | None) -> None:
        with transaction(write=True) as database:
            database.execute("DELETE FROM adaptations WHERE model = ?", (model,))
            if base:
                database.execute("INSERT INTO adaptations VALUES (?, ?)", (model, base))

    @contextmanager
    def _unless_damaged(self, key: str, name: str = "") -> Iterator[None]:
        try:
            yield
        except _DAMAGE:
            self.damaged[key] = f"The result {name or key} is damaged and is left out. Score it again to replace it."

    def _result(self, database: sqlite3.Connection, run: Run) -> AnyResult | None:
        with self._unless_damaged(run.key, f"of {run.contestant.label} on {run.title}"):
            result = self._read(database, run)
            _ = result and result.metrics  # what cannot be worked out is found now
            return result
        return None

    def _read(self, database: sqlite3.Connection, run: Run) -> AnyResult | None:
        if run.about.kind.makes_edits:
            return EditingResult(run, outcomes) if (outcomes := _outcomes(database, run.key)) else None
        if not (scores := _scores(database, run.key)):
            return None
        if run.data_digest not in self._contents:
            self._contents[run.data_digest] = _read_contents(database, run.data_digest)
        dataset = Dataset(run.about, *self._contents[run.data_digest])
        check_scores(dataset, scores.values())
        whole = len(scores) == len(dataset.items)
        sample = fair_sample(scores, range(len(scores)) if whole else random_order(dataset.items, run.selection.seed))
        return result_of(run, dataset, sample) if sample else None


def _run(key: str, description: bytes) -> Run:
    run = stored_run(json.loads(description), key)
    if run.about.task not in TASKS or not {"version", "context"} <= set(run.protocol):
        raise ValueError(key)
    return run


def _described(database: sqlite3.Connection, key: str) -> Run:
    return _run(key, *database.execute("SELECT description FROM runs WHERE key = ?", (key,)).fetchone())


def _record(database: sqlite3.Connection, run: Run, key: str) -> None:
    database.execute(
        "INSERT INTO runs VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET description = excluded.description",
        (key, run.data_digest, json.dumps(plain(run), default=int), None if key == run.key else run.key),
    )


def _add_dataset(database: sqlite3.Connection, dataset: Dataset) -> None:
    """It is written over any rows that are there, which repairs them."""
    digest = dataset.digest
    database.execute("INSERT OR REPLACE INTO datasets VALUES (?, ?)", (digest, json.dumps(dataset.examples)))
    database.executemany(
        "INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ((digest, at, *item[:2], json.dumps(item.choices), *item[3:]) for at, item in enumerate(dataset.items)),
    )


def _add_scores(database: sqlite3.Connection, key: str, scored: Iterable[tuple[Scored, Pieces]]) -> None:
    database.execute("DELETE FROM summaries WHERE run = ?", (key,))
    database.executemany(
        "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (key, at, json.dumps(values), tokens, shots, cut, json.dumps(pieces), json.dumps(lengths))
            for (at, values, tokens, shots, cut, lengths), pieces in scored
        ),
    )


def _add_outcomes(database: sqlite3.Connection, key: str, outcomes: Iterable[RecordOutcome]) -> None:
    database.execute("DELETE FROM summaries WHERE run = ?", (key,))
    database.executemany(
        "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)",
        ((key, outcome.position, json.dumps(plain(outcome))) for outcome in outcomes),
    )


def _add_summary(database: sqlite3.Connection, summary: RunSummary) -> None:
    database.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?)", (summary.run.key, summary.dumps()))


def _outcomes(database: sqlite3.Connection, key: str) -> tuple[RecordOutcome, ...]:
    rows = database.execute("SELECT outcome FROM outcomes WHERE run = ? ORDER BY position", (key,))
    return tuple(typed(json.loads(text), RecordOutcome) for (text,) in rows)


def _scores(database: sqlite3.Connection, key: str) -> dict[int, Scored]:
    query = "SELECT position, log_likelihoods, tokens, shots, cut, lengths FROM scores WHERE run = ?"
    return {
        at: Scored(at, tuple(map(float, json.loads(values))), tokens, shots, bool(cut), tuple(json.loads(lengths)))
        for at, values, tokens, shots, cut, lengths in database.execute(query, (key,))
    }


def _pieces(row: tuple[bytes]) -> Pieces:
    """They only colour a text, so missing or damaged ones cost nothing else."""
    try:
        return [(str(text), float(value)) for text, value in json.loads(row[0])]
    except MISSHAPEN:
        return []


def _read_contents(database: sqlite3.Connection, digest: str) -> Contents:
    query = (
        "SELECT key, context, choices, answer, subject, preamble, rule FROM items WHERE dataset = ? ORDER BY position"
    )
    items = (
        Item(key, context, typed(json.loads(choices), tuple[str, ...]), *rest)
        for key, context, choices, *rest in database.execute(query, (digest,))
    )
    (examples,) = database.execute("SELECT examples FROM datasets WHERE digest = ?", (digest,)).fetchone()
    return tuple(items), json.loads(examples)
