"""Long texts are read and tokenized no further than a limit needs, and a piece at a time."""

import tracemalloc

import pytest

from inspector.benchmarks.runners.tokenize import windows
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.loading import load_dataset
from inspector.jobs import finish
from inspector.ledger.measures import dataset_versions
from inspector.storage.paths import resource

LINE = "The council approved the new bridge after a long debate.\n"


@pytest.fixture
def corpus(tmp_path):
    """Ten million words."""
    (path := tmp_path / "corpus.txt").write_text(LINE * 1_000_000)
    return path


@pytest.mark.parametrize("task", ["documents", "perplexity"])
def test_a_limit_reads_only_the_start(lm, corpus, task):
    start = lm.bench(task, text=LINE * 100, limit=2)
    tracemalloc.start()
    try:
        result = lm.bench(task, corpus, limit=2)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 30e6
    assert (result.items, result.scores) == (start.items, start.scores)
    assert [str(edition.shortfall) for edition in dataset_versions(Store().summaries())[task]] == [
        "only 2 of its items"
    ]


def test_ten_million_words_fit(corpus):
    assert len(load_dataset(TaskSpec("documents", (str(corpus),))).items[0].choices[0].split()) == 10_000_000


def test_long_sentences_are_read_to_their_end(tmp_path):
    line = "word " * 50_000 + "end"
    (path := tmp_path / "long.txt").write_text(f"{line}\n" * 9)
    dataset = load_dataset(TaskSpec("perplexity", (str(path),), limit=2, split="lines"))
    assert [item.choices[0] for item in dataset.items[:2]] == [line, line]


def test_pieces_give_the_tokens_of_the_whole_text(lm, monkeypatch):
    from inspector.benchmarks.runners import documents

    monkeypatch.setattr(documents, "PIECE", 500)
    monkeypatch.setattr(documents, "MARGIN", 20)
    text = resource("unrelated.txt").read_text(encoding="utf-8")[:4000] + "北京😀" * 400 + " " * 900 + LINE * 30
    tokenizer = lm.model.tokenizer
    dataset = load_dataset(TaskSpec("documents", text=text))
    _, cut = finish(documents.cut_documents(dataset, tokenizer, 50))
    expected = windows([tokenizer.start_id, *tokenizer.encode(text)], tokenizer.context, 50)
    assert [window.prepared().choices[0][0] for window in cut.values()] == list(expected)
