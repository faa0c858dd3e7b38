"""Every reader, on damaged bytes and on well-formed files with one value of the wrong kind."""

import csv
import gzip
import json
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing, suppress
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import inspector
from inspector import InspectorError
from inspector.benchmarks.export import export
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.bank import open_bank
from inspector.editing.methods.hypernetworks.recipes import editor_path, trained
from inspector.facts.readers import read_facts
from inspector.lessons.lesson import read_lesson
from inspector.storage.files import write_csv
from inspector.storage.paths import resource
from inspector.workspace import files
from inspector.workspace.html_report import write_report
from tests import tiny
from tests.conftest import RELEASED
from tests.stress.apart import only_linux
from tests.support.editing import edit

ODD = st.sampled_from(
    [None, True, -1, 10**30, 0.5, float("nan"), "", "text", "\ud800", [], [[]], ["a", 1], {}, {"a": 1}]
)
FACTS = [{"prompt": f"So Club {name} is in", "subject": f"Club {name}", "target": "Asia"} for name in "ABC"]
damaging = settings(max_examples=40, suppress_health_check=list(HealthCheck), phases=[Phase.generate])


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A folder with one sound file of each kind."""
    folder, lm = tmp_path_factory.mktemp("sound"), tiny.inspector()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LM_INSPECTOR_HOME", str(home := tmp_path_factory.mktemp("home")))
        ledger = inspector.Ledger()
        ledger.add(tiny.save(home / "run/step100"))
        ledger.score(["choices", "perplexity"], limit=2, device="cpu")
        lm.bench("edit-records", method="ft", limit=1, generations=0)
        ledger.export(folder / "all.lmledger")
        ledger.freeze_bank(folder / "bank.lmbank", "choices", limit=2)
        lm.train("mend", steps=1)
        shutil.copy(editor_path(lm.info.identity, "mend"), folder / "mend.safetensors")
        shutil.copy(home / "data/results.sqlite", folder)
        edit(lm, steps=1, statistics="none")
        lm.save_edits(folder / "edits.safetensors")
        ledger.export_candidates(folder / "bank.lmbank", folder / "verdicts.csv")
    with (folder / "verdicts.csv").open(encoding="utf-8-sig") as file:
        write_csv(folder / "verdicts.csv", [row | {"verdict": "keep"} for row in csv.DictReader(file)])
    with closing(sqlite3.connect(folder / "work.lmspace")) as database:
        database.executescript((RELEASED / "workspace_v1.sql").read_text())
    shutil.copy(resource("lessons/3-rewriting.toml"), folder / "lesson.toml")
    (folder / "facts.json").write_text(json.dumps(FACTS))
    (folder / "facts.csv").write_text("\n".join(map(",".join, [FACTS[0], *map(dict.values, FACTS)])))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(FACTS), folder / "facts.parquet")
    book = openpyxl.Workbook()
    for row in FACTS[0], *map(dict.values, FACTS):
        book.active.append(list(row))
    book.save(folder / "facts.xlsx")
    for name in "config.json", "generation_config.json", "tokenizer_config.json":
        shutil.copy(home / "run/step100" / name, folder)
    return folder


def show_results(path, _):
    ledger, store = inspector.Ledger(), Store()
    ledger.merge(path) if path.suffix == ".lmledger" else shutil.copy(path, path.parent / "home/data")
    export(path.with_name("runs.json"), list(filter(None, map(store.result, store.runs()))), items=True)
    ledger.standings("choices")


def show_workspace(path, _):
    contents = files.read_workspace(path)
    write_report(path.with_name("report.html"), "Report", list(contents.entries.values()), replace=True)
    files.read_edits(path, list(contents.state.digests))


def use_editor(path, lm):
    editor_path(lm.info.identity, "mend").parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, editor_path(lm.info.identity, "mend"))
    assert trained(lm.info.identity, "mend").summary
    lm.edit(tiny.PROMPT, "golf", method="mend", keep_harmful=True)


def use_edits(path, lm):
    lm.load_edits(path)
    assert all(str(each) and each.how for each in lm.edits)
    lm.recheck()


def open_model(path, _):
    shutil.copy(path, tiny.save(path.parent / "model"))
    inspector.load(path.parent / "model", "cpu").generate(tiny.PROMPT, 1)


def apply_verdicts(path, _):
    ledger, home = inspector.Ledger(), path.parent / "home"
    ledger.freeze_bank(home / "old.lmbank", "choices", limit=2)
    ledger.apply_verdicts(home / "old.lmbank", path, home / "new.lmbank", "keep")


READERS = {
    "all.lmledger": show_results,
    "results.sqlite": show_results,
    "bank.lmbank": lambda path, _: str(open_bank(path)),
    "verdicts.csv": apply_verdicts,
    "work.lmspace": show_workspace,
    "lesson.toml": lambda path, _: read_lesson(path),
    "mend.safetensors": use_editor,
    "edits.safetensors": use_edits,
    **{f"facts.{kind}": lambda path, _: read_facts([path]) for kind in ("json", "csv", "parquet", "xlsx")},
    **dict.fromkeys(["config.json", "generation_config.json", "tokenizer_config.json"], open_model),
}


def spoilt(value, draw):
    """With one part, at any depth, replaced or left out."""
    if not (value and isinstance(value, dict | list)) or draw(st.integers(0, 9)) == 9:
        return draw(ODD)
    place = draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    if draw(st.integers(0, 11)) == 11:
        del value[place]
    else:
        value[place] = spoilt(value[place], draw)
    return value


def spoil_values(path, draw):
    def text(content):
        return json.dumps(spoilt(json.loads(content), draw))

    if path.suffix == ".json":
        path.write_text(text(path.read_text()))
    elif path.suffix == ".lmbank":
        path.write_bytes(gzip.compress(text(gzip.decompress(path.read_bytes())).encode()))
    elif path.suffix == ".lmledger":
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        name = sorted(parts)[draw(st.integers(0, len(parts) - 1))] if draw(st.booleans()) else "ledger.json"
        with zipfile.ZipFile(path, "w") as archive:
            for each, content in (parts | {name: text(parts[name])}).items():
                archive.writestr(each, content)
    elif path.suffix == ".safetensors":
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata()
        name = "edits" if "edits" in metadata else "training"
        tensors = safetensors.numpy.load(path.read_bytes())
        path.write_bytes(safetensors.numpy.save(tensors, metadata | {name: text(metadata[name])}))
    else:
        columns = [("entries", "entry"), ("edits", "description"), ("desk", "desk")]
        if path.suffix == ".sqlite":
            columns = [("runs", "description"), ("scores", "log_likelihoods"), ("outcomes", "outcome")]
            columns += [("summaries", "summary"), ("items", "choices")]
        table, column = draw(st.sampled_from(columns))
        with closing(sqlite3.connect(path)) as database, database:
            rows = database.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
            row, content = rows[draw(st.integers(0, 20)) % len(rows)]
            database.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", (text(content), row))


def spoil_bytes(path, draw):
    content, junk = path.read_bytes(), draw(st.binary(min_size=1, max_size=6))
    at = int(draw(st.integers(0, 999)) / 1000 * (len(content) if draw(st.booleans()) else min(len(content), 3000)))
    rest = draw(st.sampled_from([at + len(junk), at, at + 40, len(content)]))
    path.write_bytes(content[:at] + junk + content[rest:])


FLAT = ".csv", ".toml", ".parquet", ".xlsx"
CASES = [(name, spoil_bytes) for name in READERS] + [
    (name, spoil_values) for name in READERS if not name.endswith(FLAT)
]


@pytest.mark.parametrize(("name", "spoil"), CASES)
def test_damage_gives_a_message_or_something_that_works(sound, lm, tmp_path, home, name, spoil):
    def fresh():
        shutil.rmtree(home)
        (home / "data").mkdir(parents=True)
        lm.stack.arrange((), afresh=True)
        return Path(shutil.copy(sound / name, tmp_path))

    @damaging
    @given(st.data())
    def survives(data):
        spoil(path := fresh(), data.draw)
        content = path.read_bytes()
        with suppress(InspectorError):
            READERS[name](path, lm)
        assert path.read_bytes() == content

    READERS[name](fresh(), lm)
    survives()


@only_linux
def test_a_file_name_that_is_not_utf_8_is_no_damage(lm, tmp_path):
    path = shutil.copy(resource("starter/questions.en.csv"), tmp_path / os.fsdecode(b"caf\xe9.csv"))
    result = lm.bench("choices", path, limit=2)
    assert Store().runs() == [result.run]
    for name in "items.json", "items.csv":
        export(tmp_path / name, [result], items=True)
