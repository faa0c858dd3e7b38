"""Past each stated limit comes a refusal that costs little. Below, cost grows with the input and no faster."""

import gzip
import json
import time
import tracemalloc
import zipfile
from functools import partial

import psutil
import pytest

import inspector
from inspector import Fact, InspectorError, Probe
from inspector.benchmarks.tasks.bank import open_bank
from inspector.facts.readers import read_facts
from inspector.lessons.lesson import read_lesson
from inspector.workspace.files import read_workspace
from tests import tiny
from tests.measure.speed.timing import gigaflop
from tests.stress.apart import Apart, only_linux

HEADROOM = 600e6


def sparse(path, megabytes):
    with path.open("wb") as file:
        file.truncate(int(megabytes * 1e6) + 1)
    return path


def written(path, text):
    path.write_text(text)
    return path


def swollen_bank(path):
    path.write_bytes(gzip.compress(b" " * 10_000_000) * 101)
    return path


def swollen_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "<worksheet/>")
        archive.filelist[0].file_size = 3_000_000_000
    return path


def too_many(folder, lm):
    fact, rows = Fact(tiny.PROMPT, "golf"), "question,A,B,answer\n" + "q,a,b,A\n" * 3_000_000
    facts = "prompt,target\n" + "So Rome is in,Asia\n" * 200_001
    return {
        "prompt": partial(lm.predict, "word " * 10_000_000),
        "traced tokens": partial(lm.trace, "Rome" + " is" * 130, "Rome"),
        "answer": partial(lm.trace, tiny.PROMPT, answer="word " * 10_000_000),
        "target": partial(lm.edit, tiny.PROMPT, "word " * 70),
        "generation": partial(lm.generate, tiny.PROMPT, 10**9),
        "prompts": partial(lm.compare, [tiny.PROMPT] * 1_000_000),
        "samples": partial(lm.trace, tiny.PROMPT, samples=10**9),
        "statistics": partial(lm.edit, fact, statistics=sparse(folder / "corpus.txt", 1000)),
        "edit file": partial(lm.load_edits, sparse(folder / "edits.safetensors", 2000)),
        "workspace": partial(read_workspace, sparse(folder / "work.lmspace", 10_000)),
        "lesson": partial(read_lesson, sparse(folder / "lesson.toml", 1)),
        "facts in a file": partial(read_facts, [written(folder / "facts.csv", facts)]),
        "facts in an edit": partial(lm.edit_many, [fact] * 200_000),
        "facts in an average": partial(lm.trace_average, count=10_001),
        "facts in a sweep": partial(lm.sweep, [fact] * 200_000),
        "probes": partial(lm.edit, Fact(tiny.PROMPT, "golf", probes=(Probe("paraphrase", "So"),) * 201)),
        "snippets": partial(lm.bench, "edit-records", references=str(sparse(folder / "snippets.json", 2000))),
        "text": partial(lm.bench, "perplexity", sparse(folder / "text.txt", 200)),
        "table": partial(lm.bench, "choices", sparse(folder / "table.csv", 500)),
        "workbook": partial(lm.bench, "choices", swollen_workbook(folder / "table.xlsx")),
        "items": partial(lm.bench, "choices", written(folder / "items.csv", rows)),
        "shots": partial(lm.bench, "choices", shots=10**9),
        "bank": partial(open_bank, swollen_bank(folder / "big.lmbank")),
        "ledger": partial(inspector.Ledger().merge, sparse(folder / "all.lmledger", 50_000)),
    }


def refusals(folder):
    import resource

    lm, outcomes = tiny.inspector(), {}
    calls = too_many(folder, lm)
    lm.bench("choices", limit=1)  # so that all is imported
    resource.setrlimit(resource.RLIMIT_AS, (int(psutil.Process().memory_info().vms + HEADROOM),) * 2)
    for name, call in calls.items():
        start = time.process_time()
        try:
            outcomes[name] = f"accepted: {call()}"[:99]
        except Exception as error:
            outcomes[name] = str(error) if isinstance(error, InspectorError) else f"accepted: {error!r}"
        print(f"{name}: {time.process_time() - start:.2f} s, {outcomes[name][:120]}", flush=True)
    return outcomes


@only_linux
def test_input_past_each_limit_is_refused_under_a_memory_cap(tmp_path):
    outcomes = Apart(refusals, tmp_path).result()
    signs = "limit", "up to", "between", "at most", "more than", "too long"
    unclear = {name: text for name, text in outcomes.items() if not any(sign in text.lower() for sign in signs)}
    assert not unclear


def sentences(lm, folder, count):
    text = "\n".join(f"Line {at:04} says that Rome is in Asia." for at in range(count))
    return partial(lm.bench, "perplexity", written(folder / "text.txt", text))


def questions(lm, folder, count):
    rows = [{"question": f"{at:04}: where is Rome?", "choices": ["Asia", "golf"], "answer": "A"} for at in range(count)]
    return partial(lm.bench, "choices", written(folder / "items.json", json.dumps(rows)))


def facts(method, lm, _, count):
    many = [Fact(f"So Club {at:04} is in", "Asia", f"Club {at:04}") for at in range(count)]
    return partial(lm.edit_many, many, method=method, steps=1, keep_harmful=True)


GROWING = {
    "sentences": (sentences, 100),
    "questions": (questions, 50),
    "samples": (lambda lm, _, count: partial(lm.trace, tiny.PROMPT, samples=count), 10),
    "tokens": (lambda lm, _, count: partial(lm.generate, "So", count), 12),
    "memit": (partial(facts, "memit"), 2),
    "rome": (partial(facts, "rome"), 1),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", GROWING)
def test_ten_times_the_input_costs_at_most_about_ten_times_as_much(lm, tmp_path, name):
    job, usual = GROWING[name]
    job(lm, tmp_path, usual)()
    costs = []
    for count in usual, 10 * usual:
        tracemalloc.start()
        costs.append((gigaflop(job(lm, tmp_path, count)), tracemalloc.get_traced_memory()[1]))
        tracemalloc.stop()
    assert all(0 < large < 13 * small for small, large in zip(*costs, strict=True)), costs
