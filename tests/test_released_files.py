"""Files that release 0.1.0 wrote with the tiny model open whole. `expected.json` has what it read from them."""

import json
import sqlite3
from contextlib import closing

import pytest

import inspector
from inspector.benchmarks.export import summary_record
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.bank import open_bank
from tests import tiny
from tests.conftest import RELEASED

EXPECTED = json.loads((RELEASED / "expected.json").read_bytes())


def stored_runs():
    store = Store()
    results = [store.result(run) for run in store.runs()]
    assert not store.damaged
    return [(result.run.title, summary_record(result)["metrics"], result.notes) for result in results]


def expected_runs():
    return [(run["title"], pytest.approx(run["metrics"]), run["notes"]) for run in EXPECTED["runs"]]


def test_edits(lm):
    lm.load_edits(RELEASED / "edits.safetensors")
    assert [edit.digest for edit in lm.edits] == EXPECTED["digests"]
    assert lm.generate(tiny.PROMPT, 8) == EXPECTED["text"]


def test_results():
    Store().path.parent.mkdir()
    with closing(sqlite3.connect(Store().path)) as database:
        database.executescript((RELEASED / "results_v3.sql").read_text(encoding="utf-8"))
    assert stored_runs() == expected_runs()
    assert [run.key for run in Store().runs()] == [run["key"] for run in EXPECTED["runs"]]
    (point,) = inspector.Ledger().standings("pairs").points
    assert (point.entrant.seed, point.entrant.exposure) == (1, 10**6)


def test_an_exported_ledger():
    assert "Imported 5 results and 1 checkpoint" in inspector.Ledger().merge(RELEASED / "results.lmledger")
    assert stored_runs() == expected_runs()
    assert "Imported 0 results" in inspector.Ledger().merge(RELEASED / "results.lmledger")


def test_a_bank():
    assert open_bank(RELEASED / "pairs.lmbank").hash == EXPECTED["bank"]
