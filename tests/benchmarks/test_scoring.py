import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import torch

from inspector import InspectorError
from inspector.benchmarks.items import random_order
from inspector.benchmarks.runners import items as runner
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.loading import load_dataset
from inspector.jobs import finish
from inspector.models import scorer
from inspector.models.likelihood import Completion
from inspector.models.packed import forward
from inspector.models.runtime import hardware
from tests import oracles, tiny
from tests.conftest import golden, shared
from tests.support.editing import edit

TEXT = "The council voted on Tuesday.\nShe poured the tea in Łódź.\nRome"


def plain_scores(result, network, tokenizer, start=()):
    """Each choice by its own whole forward pass, tokenized together with its context."""
    expected = []
    for item, score in zip(result.items, result.scores, strict=True):
        context = result.dataset.prompt(item, score.shots)
        ids = tokenizer.encode(context)
        endings = (tokenizer.encode(f"{context} {choice}")[len(ids) :] for choice in item.choices)
        expected.append([oracles.log_probabilities(network, [*start, *ids], each).sum() for each in endings])
    return np.array(expected)


def log_likelihoods(result):
    return np.array([score.log_likelihoods for score in result.scores])


@pytest.mark.parametrize("family", [*tiny.FAMILIES, "bloom"])
@pytest.mark.parametrize(("shots", "batch"), [(0, 2000), (0, 1), (2, 60)])
def test_choices_equal_plain_passes_whatever_the_batch(family, shots, batch, monkeypatch):
    monkeypatch.setattr(hardware, "chunk_tokens", lambda *_: batch)
    lm = tiny.inspector(family)
    result = lm.bench("choices", shots=shots, limit=12)
    expected = plain_scores(result, tiny.network(family), lm.model.tokenizer)
    np.testing.assert_allclose(log_likelihoods(result), expected, atol=1e-3)
    answers, lengths = [item.answer for item in result.items], [list(map(len, item.choices)) for item in result.items]
    assert result.metrics["accuracy"].value == np.mean(expected.argmax(axis=1) == answers)
    assert result.metrics["accuracy_norm"].value == np.mean((expected / lengths).argmax(axis=1) == answers)
    assert (result.chance, result.about.held_out) == (0.25, shots)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_a_kept_prefix_is_reused_as_far_as_it_matches(family):
    stem, twin = np.random.RandomState(0).randint(520, size=140).tolist(), tiny.network(family)
    one = scorer.Scorer(tiny.inspector(family).model)
    for context in stem[:50], stem[:50], stem, stem[:90], [*stem[:40], *stem[:60]]:
        requests = [Completion([*context, fork, 3], [fork, 9]) for fork in (1, 2)]
        for request, values in zip(requests, finish(one.score(requests)), strict=True):
            np.testing.assert_allclose(
                values, oracles.log_probabilities(twin, request.context, request.continuation), atol=1e-4
            )
        assert list(one._prefix.ids[:40]) == stem[:40]


@pytest.mark.parametrize("family", tiny.VARIANTS)
def test_whole_windows_stay_causal_and_keep_any_sliding_window(family, monkeypatch):
    monkeypatch.setattr(forward, "MANY_KEYS", 100)
    rows, twin = np.random.RandomState(0).randint(1, 520, size=(3, 150)).tolist(), tiny.network(family)
    twin.set_attn_implementation("eager")  # the fused kind has no soft cap
    model = tiny.inspector(family).model
    for texts in rows[:1], rows, [rows[0], rows[1][:120]], [rows[0], rows[0][:1] + rows[1][1:]]:
        requests = [Completion(ids[:20], ids[20:]) for ids in texts]
        for ids, values in zip(texts, finish(scorer.Scorer(model).score(requests)), strict=True):
            np.testing.assert_allclose(values, oracles.log_probabilities(twin, ids[:20], ids[20:]), atol=1e-3)


@pytest.mark.parametrize("adds_start", [False, True])
def test_sentences_stand_behind_exactly_one_start_token(adds_start):
    lm = tiny.inspector(adds_start=adds_start)
    result, lines = lm.bench("perplexity", text=TEXT), TEXT.split("\n")
    values = [oracles.log_probabilities(tiny.network(), [0], lm.model.tokenizer.encode(line)) for line in lines]
    assert {name: each.value for name, each in result.metrics.items()} == pytest.approx(
        {
            "median_perplexity": np.median([math.exp(-each.mean()) for each in values]),
            "perplexity": math.exp(-np.concatenate(values).mean()),
            "bits_per_byte": -np.concatenate(values).sum() / math.log(2) / len("".join(lines).encode()),
        },
        rel=1e-4,
    )
    pieces = Store().pieces(result.run, [1])[0]
    assert "".join(text for text, _ in pieces) == lines[1]
    assert sum(value for _, value in pieces) == pytest.approx(values[1].sum(), abs=0.02)
    questions = lm.bench("choices", limit=2)
    expected = plain_scores(questions, tiny.network(), lm.model.tokenizer, [0] * adds_start)
    np.testing.assert_allclose(log_likelihoods(questions), expected, atol=1e-3)


@pytest.mark.parametrize("stride", [None, 160, 37])
def test_a_sliding_window_scores_each_token_once(lm, stride):
    text = "北京 and Łódź. " * 5 + "The council voted on Tuesday to repair the old bridge. " * 25
    ids, twin, step = [0, *lm.model.tokenizer.encode(text)], tiny.network(), stride or 80
    ends = [*range(161, len(ids), step), len(ids)]
    expected = [
        oracles.log_probabilities(twin, ids[max(end - 161, 0) : start], ids[start:end]).sum()
        for start, end in zip([1, *ends], ends, strict=False)
    ]
    result = lm.bench("documents", text=text, stride=stride)
    np.testing.assert_allclose(log_likelihoods(result)[:, 0], expected, rtol=1e-5)
    assert result.columns.tokens.sum() == len(ids) - 1
    assert "".join(item.choices[0] for item in result.items) == text
    if stride is None:  # a sentence longer than the context is scored the same way
        assert lm.bench("perplexity", text=text + "x", split="lines").columns.loss[0] == pytest.approx(
            -sum(expected), rel=0.02
        )


def test_a_tie_is_not_correct(lm, tmp_path):
    (path := tmp_path / "pairs.csv").write_text("sentence_good,sentence_bad\nRome is.,Rome is.\n")
    result = lm.bench("pairs", path)
    assert result.metrics["accuracy"].value == 0
    assert list(result.metrics) == ["accuracy"]


def test_examples_go_first_when_a_question_is_too_long(lm, tmp_path):
    rows = ["Rome is?,in,on,A"] * 3 + [f"{'Rome ' * count}is?,in,on,B" for count in (1, 108, 400)]
    (path := tmp_path / "long.csv").write_text("\n".join(["question,A,B,answer", *rows]))
    result = lm.bench("choices", path, shots=3)
    assert [score.cut for score in result.scores] == [False, True, True]
    assert result.scores[0].shots > result.scores[1].shots > result.scores[2].shots == 0
    assert "cut to fit the model's context, examples first: 2." in " ".join(result.notes)
    encode = lm.model.tokenizer.encode
    ending = encode(" on")
    context = encode(result.items[2].context)[len(ending) - 161 :]
    assert result.scores[2].log_likelihoods[1] == pytest.approx(
        oracles.log_probabilities(tiny.network(), context, ending).sum(), abs=1e-3
    )


def test_out_of_memory_shrinks_the_batch(lm, monkeypatch):
    expected, packed = log_likelihoods(lm.bench("choices", limit=9)), scorer.packed_log_probabilities

    def cramped(model, requests, *rest):
        if len(requests) > 5:
            raise torch.OutOfMemoryError
        return packed(model, requests, *rest)

    monkeypatch.setattr(scorer, "packed_log_probabilities", cramped)
    np.testing.assert_allclose(log_likelihoods(lm.bench("choices", limit=9)), expected, atol=1e-4)


def stop_early(lm, selection, monkeypatch, items=10):
    monkeypatch.setattr(hardware, "chunk_tokens", lambda *_: 50)
    monkeypatch.setattr(runner, "REPORT_SECONDS", 0)
    with closing(runner.benchmark(lm.stack.live, selection, load_dataset(selection))) as job:
        return next(step.partial for step in job if step.partial and len(step.partial.scores) >= items)


def test_a_stopped_run_is_a_fair_sample_and_resumes(lm, monkeypatch):
    partial = stop_early(lm, TaskSpec("perplexity", seed=4), monkeypatch)
    order = random_order(partial.dataset.items, 4)
    assert partial.partial
    assert [score.position for score in partial.scores] == sorted(order[: len(partial.scores)])
    assert [stored.scores for stored in Store().results()] == [partial.scores]

    resumed, again = lm.bench("perplexity", seed=4), lm.bench("perplexity", seed=4)
    assert (resumed.partial, resumed.resumed, again.resumed) == (False, len(partial.scores), 0)
    np.testing.assert_allclose(log_likelihoods(resumed), log_likelihoods(again), atol=1e-3)
    assert len(Store().runs()) == 1


def test_regrouping_by_subject_keeps_the_sample_fair(lm, tmp_path, monkeypatch):
    for subject in "anatomy", "virology", "sociology":
        (tmp_path / f"{subject}_test.csv").write_text("".join(f"{number}?,a,b,c,d,A\n" for number in range(31)))
    partial = stop_early(lm, TaskSpec("mmlu", (str(tmp_path),), shots=1), monkeypatch, items=20)
    assert partial.partial
    assert {score.position for score in partial.scores} == set(
        random_order(partial.dataset.items, 1)[: len(partial.scores)]
    )


def test_nothing_resumes_across_models_edits_or_data(lm, monkeypatch):
    stop_early(lm, TaskSpec("perplexity"), monkeypatch)
    assert tiny.inspector(seed=1).bench("perplexity").resumed == 0
    assert lm.bench("perplexity", language="de").resumed == 0
    edit(lm, steps=1)
    assert lm.bench("perplexity").resumed == 0


def test_a_run_keeps_its_weights_while_the_user_edits(lm):
    expected, selection = log_likelihoods(lm.bench("choices", limit=5)), TaskSpec("choices", limit=5)
    job = runner.benchmark(lm.stack.live, selection, load_dataset(selection))
    next(job)
    edit(lm, layer=2)
    np.testing.assert_allclose(log_likelihoods(finish(job)), expected, atol=1e-5)


def test_a_random_sample_is_the_same_in_both_languages(lm):
    english, german = (lm.bench("choices", language=code, sample=7, seed=3).columns.keys for code in ("en", "de"))
    assert english == german != lm.bench("choices", limit=7).columns.keys
    assert len(english) == 7


@pytest.mark.parametrize("damage", ["newer", "garbage"])
def test_an_unreadable_database_is_left_alone(lm, damage):
    lm.bench("pairs", limit=2)
    path = Store().path
    if damage == "newer":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        path.write_text("not a database" * 100)
    content = path.read_bytes()
    with pytest.raises(InspectorError, match=r"results\.sqlite"):
        lm.bench("pairs", limit=2)
    assert path.read_bytes() == content


@pytest.mark.real
@pytest.mark.parametrize(
    ("name", "batch"),
    [
        ("arc", 1536),
        ("ntrex_en", 1536),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("arc", 100), ("hellaswag", 1536), ("mmlu", 700), ("ntrex_de", 300)]
        ),
    ],
)
def test_items_equal_lm_evaluation_harness(real, name, batch, monkeypatch):
    expected = golden("scores")["tasks"][name]
    monkeypatch.setattr(hardware, "chunk_tokens", lambda *_: batch)
    result = real().bench("perplexity" if "ntrex" in name else name, shared(expected["file"]), limit=100)
    for score, values in zip(result.scores, expected["log_likelihoods"], strict=True):
        np.testing.assert_allclose(score.log_likelihoods, values, rtol=0, atol=5e-3)
    names = {
        "acc": "accuracy",
        "acc_norm": "accuracy_norm",
        "median_perplexity": "median_perplexity",
        "bits_per_byte": "bits_per_byte",
    }
    for theirs in names.keys() & expected.keys():
        assert result.metrics[names[theirs]].value == pytest.approx(expected[theirs], rel=1e-4)
