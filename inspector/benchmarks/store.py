"""Results item by item, so that a run that was stopped or killed can go on."""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import takewhile

from inspector.benchmarks import database as files
from inspector.benchmarks.database import transaction
from inspector.benchmarks.edit_results import AnyResult, EditingResult, Outcome
from inspector.benchmarks.items import Dataset, Item, random_order
from inspector.benchmarks.results import Result, Run, Scored
from inspector.benchmarks.summaries import Summary, summarise
from inspector.storage.typed import typed

Pieces = list[tuple[str, float]]  # a text's tokens, each with its log-probability
Contents = tuple[tuple[Item, ...], dict[str, list[str]]]  # a data set's items and examples


def fair_sample(scores: dict[int, Scored], order: Sequence[int]) -> tuple[Scored, ...]:
    """The scores up to the first gap in the random order. Those beyond it are not a random choice, and wait."""
    return tuple(scores[position] for position in sorted(takewhile(scores.__contains__, order)))


def check_scores(dataset: Dataset, scores: Iterable[Scored]) -> None:
    """Raises one of `MISSHAPEN` unless these could have been made from this data."""
    for score in scores:
        item, merits = dataset.items[score.position], score.merits
        if len(merits) != len(item.choices) or not (
            item.answer < len(merits) and all(item.choices) and all(map(math.isfinite, merits))
        ):
            raise ValueError(score)


class Store:
    """Each call is one transaction."""

    def __init__(self) -> None:
        self.path = files.path()
        self._contents: dict[str, Contents] = {}  # by digest, so that results on the same data share their items

    def begin(self, run: Run, dataset: Dataset, redo: bool) -> tuple[Run, dict[int, Scored]]:
        """Record a run. Returns its earlier provenance and scores, unless it is finished and to be redone."""
        with transaction(write=True) as database:
            _add_dataset(database, dataset)
            scores = _scores(database, run)
            if redo and len(scores) == len(dataset.items):
                scores = {}
            return _record(database, run, continued=bool(scores)), scores

    def begin_editing(self, run: Run, redo: bool) -> tuple[Run, dict[int, Outcome]]:
        """As `begin`, for an editing task."""
        with transaction(write=True) as database:
            outcomes = {each.position: each for each in _outcomes(database, run) if not each.awaits_texts}
            if redo and len(outcomes) == run.protocol["records"]:
                database.execute("DELETE FROM outcomes WHERE run = ?", (run.key,))
                _add_outcomes(database, run, ())
                outcomes = {}
            return _record(database, run, continued=bool(outcomes)), outcomes

    def add_outcomes(self, run: Run, outcomes: Sequence[Outcome]) -> None:
        with transaction(write=True) as database:
            _add_outcomes(database, run, outcomes)

    def add(self, run: Run, scored: Sequence[tuple[Scored, Pieces]]) -> None:
        with transaction(write=True) as database:
            _add_scores(database, run, scored)

    def finish(self, result: AnyResult) -> None:
        summary = summarise(result)
        with transaction(write=True) as database:
            _add_summary(database, summary)

    def put(self, result: AnyResult, pieces: Sequence[Pieces] = ()) -> Summary:
        """Store a result that was made elsewhere, in place of any under its key."""
        run, summary = result.run, summarise(result)
        with transaction(write=True) as database:
            database.execute("DELETE FROM runs WHERE key = ?", (run.key,))
            _record(database, run, continued=False)
            if isinstance(result, Result):
                _add_dataset(database, result.dataset)
                _add_scores(database, run, zip(result.scores, pieces or [[]] * len(result.scores), strict=True))
            else:
                _add_outcomes(database, run, result.scores)
            _add_summary(database, summary)
        return summary

    @property
    def stamp(self) -> int:
        """Changes whenever any process writes."""
        return self.path.stat().st_mtime_ns if self.path.exists() else 0

    def listing(self) -> tuple[list[Summary], list[Run]]:
        """The summaries that are stored, and the runs that have scores but no summary yet; both oldest first."""
        if not self.path.exists():
            return [], []
        with transaction() as database:
            rows = database.execute(
                """SELECT key, description, summary FROM runs LEFT JOIN summaries ON run = key
                WHERE summary IS NOT NULL OR EXISTS (SELECT 1 FROM scores WHERE scores.run = key)
                OR EXISTS (SELECT 1 FROM outcomes WHERE outcomes.run = key)"""
            ).fetchall()
            runs = ((json.loads(run) | {"key": key}, text) for key, run, text in rows)
            listed = [Summary.loads(json.dumps(run), text) if text else typed(run, Run) for run, text in runs]
        return (
            sorted((each for each in listed if isinstance(each, Summary)), key=lambda each: each.run.started),
            sorted((each for each in listed if isinstance(each, Run)), key=lambda run: run.started),
        )

    def summarise(self, run: Run) -> Summary | None:
        """Work a summary out from the items, and keep it until more are scored."""
        with transaction(write=True) as database:
            if result := self._result(database, run):
                _add_summary(database, summary := summarise(result))
                return summary
        return None

    def summaries(self) -> list[Summary]:
        """Of every run that has scored something, oldest first."""
        stored, others = self.listing()
        return sorted([*stored, *filter(None, map(self.summarise, others))], key=lambda each: each.run.started)

    def runs(self) -> list[Run]:
        """Those that have scored something, oldest first."""
        stored, others = self.listing()
        return sorted([*(each.run for each in stored), *others], key=lambda run: run.started)

    def result(self, run: Run) -> AnyResult | None:
        with transaction() as database:
            return self._result(database, run)

    def results(self) -> Iterator[Result]:
        found = (self.result(run) for run in self.runs() if run.about.kind != "edits")
        return (result for result in found if isinstance(result, Result))

    def pieces(self, run: Run, positions: Iterable[int]) -> list[Pieces]:
        query = "SELECT pieces FROM scores WHERE run = ? AND position = ?"
        with transaction() as database:
            rows = [database.execute(query, (run.key, position)).fetchone() or ("[]",) for position in positions]
        return [[tuple(piece) for piece in json.loads(text)] for (text,) in rows]

    def delete(self, run: Run) -> None:
        with transaction(write=True) as database:
            database.execute("DELETE FROM runs WHERE key = ?", (run.key,))
            database.execute("DELETE FROM items WHERE dataset NOT IN (SELECT dataset FROM runs)")
            database.execute("DELETE FROM datasets WHERE digest NOT IN (SELECT dataset FROM runs)")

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

    def _result(self, database: sqlite3.Connection, run: Run) -> AnyResult | None:
        if run.about.kind == "edits":
            return EditingResult(run, outcomes) if (outcomes := _outcomes(database, run)) else None
        if not (scores := _scores(database, run)):
            return None
        if run.data_digest not in self._contents:
            self._contents[run.data_digest] = _read_contents(database, run.data_digest)
        dataset = Dataset(run.about, *self._contents[run.data_digest])
        check_scores(dataset, scores.values())
        whole = len(scores) == len(dataset.items)
        sample = fair_sample(scores, range(len(scores)) if whole else random_order(dataset.items, run.selection.seed))
        return Result(run, dataset, sample) if sample else None


def _record(database: sqlite3.Connection, run: Run, continued: bool) -> Run:
    if continued:
        (earlier,) = database.execute("SELECT description FROM runs WHERE key = ?", (run.key,)).fetchone()
        run = replace(run, environment=json.loads(earlier)["environment"])
    database.execute(
        "INSERT INTO runs VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET description = excluded.description",
        (run.key, run.data_digest, json.dumps(asdict(run), default=int)),
    )
    return run


def _add_dataset(database: sqlite3.Connection, dataset: Dataset) -> None:
    digest = dataset.digest
    if database.execute(
        "INSERT OR IGNORE INTO datasets VALUES (?, ?)", (digest, json.dumps(dataset.examples))
    ).rowcount:
        database.executemany(
            "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((digest, at, *item[:2], json.dumps(item.choices), *item[3:]) for at, item in enumerate(dataset.items)),
        )


def _add_scores(database: sqlite3.Connection, run: Run, scored: Iterable[tuple[Scored, Pieces]]) -> None:
    database.execute("DELETE FROM summaries WHERE run = ?", (run.key,))
    database.executemany(
        "INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (run.key, at, json.dumps(values), tokens, shots, cut, json.dumps(pieces), json.dumps(lengths))
            for (at, values, tokens, shots, cut, lengths), pieces in scored
        ),
    )


def _add_outcomes(database: sqlite3.Connection, run: Run, outcomes: Iterable[Outcome]) -> None:
    database.execute("DELETE FROM summaries WHERE run = ?", (run.key,))
    database.executemany(
        "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?)",
        ((run.key, outcome.position, json.dumps(vars(outcome))) for outcome in outcomes),
    )


def _add_summary(database: sqlite3.Connection, summary: Summary) -> None:
    database.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?)", (summary.run.key, summary.dumps()))


def _outcomes(database: sqlite3.Connection, run: Run) -> tuple[Outcome, ...]:
    rows = database.execute("SELECT outcome FROM outcomes WHERE run = ? ORDER BY position", (run.key,))
    return tuple(typed(json.loads(text), Outcome) for (text,) in rows)


def _scores(database: sqlite3.Connection, run: Run) -> dict[int, Scored]:
    query = "SELECT position, log_likelihoods, tokens, shots, cut, lengths FROM scores WHERE run = ?"
    return {
        at: Scored(at, tuple(map(float, json.loads(values))), tokens, shots, bool(cut), tuple(json.loads(lengths)))
        for at, values, tokens, shots, cut, lengths in database.execute(query, (run.key,))
    }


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
