"""Stored results outlast interruptions and damage, and are really gone once deleted."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

import inspector
from inspector.benchmarks.runners import items as runner
from inspector.benchmarks.store.store import Store
from tests import tiny

SECRET = "Zorvia owes the harbour nine hundred crowns."
RECORDS = "prompt,subject,target,true\n" + "".join(
    f"So {name} is in,{name},Asia,Rome\n" for name in ("Paris", "France")
)


def execute(statement):
    with closing(sqlite3.connect(Store().path)) as database, database:
        return database.execute(statement).fetchall()


def stored():
    return [(summary.run.environment, summary.done, summary.metrics) for summary in Store().summaries()]


@pytest.mark.parametrize("task", ["choices", "counterfact"])
def test_a_finished_result_stays_until_its_repeat_is_whole(lm, tmp_path, monkeypatch, task):
    (tmp_path / "records.csv").write_text(RECORDS)
    editing = {"data": tmp_path / "records.csv", "method": "ft", "generations": 0}
    options = editing if task == "counterfact" else {"limit": 40}
    monkeypatch.setattr(runner, "CHARACTERS_PER_TOKEN", 0.2)
    lm.bench(task, **options)
    execute("UPDATE runs SET description = json_set(description, '$.environment.torch', 'old')")
    before = repr(stored())

    def interrupt(progress):
        if (progress.fraction or 0) >= 0.5 and ": " in progress.message and progress.partial is None:
            raise KeyboardInterrupt

    lm.on_progress = interrupt
    with pytest.raises(KeyboardInterrupt):
        lm.bench(task, **options)
    assert repr(stored()) == before
    lm.on_progress = None
    result = lm.bench(task, **options)
    ((environment, done, _),) = stored()
    assert 0 < result.resumed < done == result.total
    assert environment["torch"] != "old"
    assert execute("SELECT count(*) FROM runs") == [(1,)]


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("UPDATE summaries SET summary = '{' WHERE run = {key}", False),
        ("UPDATE summaries SET summary = CAST(x'ff' AS TEXT) WHERE run = {key}", False),
        ("UPDATE scores SET pieces = '7' WHERE run = {key}", False),
        ("UPDATE runs SET description = '[]' WHERE key = {key}", True),
        ("UPDATE runs SET description = json_set(description, '$.about.task', 'x') WHERE key = {key}", True),
        ("UPDATE scores SET log_likelihoods = '[1]' WHERE run = {key} AND position = 1", True),
        ("UPDATE items SET choices = 'null' WHERE dataset = (SELECT dataset FROM runs WHERE key = {key})", True),
    ],
)
def test_one_damaged_result_is_named_and_the_rest_opens(run, tmp_path, damage, named):
    key = run("bench", "pairs", "--limit", 3, "--json")["run"]["key"]
    run("bench", "choices", "--limit", 3)
    execute(damage.replace("{key}", f"'{key}'"))
    listed = run("results", "--json")
    assert (len(listed["runs"]), list(listed["damaged"])) == ((1, [key]) if named else (2, []))
    assert ("is damaged" in run("ledger", "export", tmp_path / "all.lmledger")) == named
    assert "Questions" in run("ledger", "scores", "--measure", "choices")
    run("bench", "pairs", "--limit", 3)
    assert len(run("results", "--json")["runs"]) == 2


def test_a_damaged_checkpoint_leaves_the_others_listed(folder, tmp_path, caplog):
    for name in "chck_1M", "chck_2M":
        shutil.copytree(folder, tmp_path / "run" / name)
    inspector.Ledger().add(tmp_path / "run")
    execute("UPDATE checkpoints SET seed = 'x' WHERE id = 1")
    assert [checkpoint.id for checkpoint in inspector.Ledger().checkpoints()] == [2]
    assert "checkpoint 1 has damaged labels" in caplog.text


def test_a_deleted_result_leaves_no_text_behind(lm, home):
    lm.bench("choices", limit=3)
    result = lm.bench("perplexity", text="\n".join(f"{SECRET} {number}" for number in range(300)), split="lines")
    # Free pages as an earlier release left them.
    with closing(sqlite3.connect(Store().path)) as database:
        database.executescript("PRAGMA secure_delete = OFF; CREATE TABLE old AS SELECT * FROM items; DROP TABLE old;")
    Store().delete(result.run)
    assert not [path for path in home.rglob("*") if path.is_file() and b"Zorvia" in path.read_bytes()]
    assert len(Store().runs()) == 1


def test_an_exported_ledger_holds_no_paths_and_says_what_it_holds(folder, tmp_path, monkeypatch):
    own = shutil.copytree(folder, tmp_path / "annabel/tiny_s1/chck_1M")
    (text := tmp_path / "annabel/diary.txt").write_text(SECRET)
    ledger = inspector.Ledger()
    ledger.add(own)
    ledger.score(["perplexity"], text, device="cpu")
    inspector.load(own, "cpu").mark_adapted(folder)
    message = ledger.export(path := tmp_path / "all.lmledger")
    assert "every text and question that was scored, your own too" in message
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist())).decode()
    assert not [part for part in ("annabel", tmp_path.name, tmp_path.parent.name) if part in content]
    assert "Imported 0 results and 0 checkpoints" in ledger.merge(path)
    monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / "other"))
    ledger.merge(path)
    (point,) = ledger.standings("perplexity").points
    assert (point.entrant.run, point.entrant.exposure, point.entrant.checkpoint.here) == ("tiny_s1", 10**6, False)


def test_a_result_that_cannot_be_stored_is_still_given(run, home):
    (home / "data").touch()  # unlike a folder's mode, it stops the superuser too
    result = run("bench", "choices", "--limit", 3, "--json")
    assert result["n"] == 3
    assert any(note.startswith("Not stored.") for note in result["notes"])


def test_escape_codes_in_data_are_shown_as_text(run, tmp_path):
    hostile = "\x1b]0;title\x07\x1b[2J\x9b31m"
    (tmp_path / "text.txt").write_text(f"The {hostile} dog barks.", encoding="utf-8")
    row = {"question": "Who?", "choices": ["a", "b"], "answer": hostile}
    (tmp_path / "quiz.json").write_text(json.dumps([row]))
    for output in (
        run("bench", "perplexity", "--data", tmp_path / "text.txt"),
        run("bench", "choices", "--data", tmp_path / "quiz.json"),
        run("generate", tiny.PROMPT + hostile, "--max-tokens", 1),
    ):
        assert "\\x1b" in output
        assert not set("\x1b\x07\x9b") & set(output)
