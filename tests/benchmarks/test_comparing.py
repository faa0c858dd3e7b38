import csv
import itertools
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from inspector import InspectorError
from inspector import stats as intervals
from inspector.benchmarks import wording
from inspector.benchmarks.comparisons import panels
from inspector.benchmarks.export import export
from inspector.benchmarks.store.store import Store
from inspector.storage.paths import resource
from tests import tiny
from tests.conftest import RELEASED
from tests.support.editing import edit


@pytest.mark.parametrize(("hits", "n"), [(0, 5), (19, 100), (100, 100)])
def test_wilsons_interval(hits, n):
    estimate = intervals.proportion(np.arange(n) < hits)
    assert (estimate.low, estimate.high) == pytest.approx(
        stats.binomtest(hits, n).proportion_ci(method="wilson"), abs=1e-12
    )


@pytest.mark.parametrize("n", [6, 21, 200])
def test_the_medians_interval(n):
    values = np.random.RandomState(0).lognormal(size=n)
    estimate = intervals.median(values)
    assert (estimate.low, estimate.high) == tuple(stats.quantile_test(values).confidence_interval())


def test_intervals_cover_the_truth_95_times_in_100():
    random, covered = np.random.RandomState(0), []
    for _ in range(1000):
        tokens = random.randint(5, 40, 80).astype(float)
        loss = tokens * random.gamma(16, 0.25, 80)
        worse = loss + tokens * random.normal(0.1, 0.2, 80)
        before = random.rand(80) < 0.5
        after = np.where(before, random.rand(80) < 0.8, random.rand(80) < 0.1)
        estimates = (
            (intervals.ratio(loss, tokens), 4),
            (intervals.ratio_difference((loss, tokens), (worse, tokens), paired=True), 0.1),
            (intervals.ratio_difference((loss[:40], tokens[:40]), (worse[40:], tokens[40:]), paired=False), 0.1),
            (intervals.paired_proportions(before, after), -0.05),
        )
        covered.append([estimate.low <= truth <= estimate.high for estimate, truth in estimates])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.025)


def test_languages_and_adapted_models_are_compared_on_shared_items():
    base, adapted = tiny.inspector(), tiny.inspector(seed=1)
    adapted.mark_adapted(base.info.name)
    results = {}
    for lm, language in itertools.product((base, adapted), ("en", "de")):
        result = lm.bench("choices", language=language)
        results[lm.info.name, language] = replace(result, scores=result.scores[: 25 if language == "de" else None])
    accuracy = {key: result.columns.correct[:25].mean() for key, result in results.items()}
    (panel,) = panels(results.values(), Store().adaptations())
    assert [(bar.estimate.value, bar.n) for bar in panel.bars] == [(value, 25) for value in accuracy.values()]
    assert sorted(each.kind for each in panel.differences) == ["adapted", "adapted", "language", "language"]
    for each in panel.differences:
        before, after = (accuracy[side.run.contestant.name, side.about.language] for side in (each.before, each.after))
        assert (each.estimate.value, each.n) == (pytest.approx(after - before), 25)


def test_texts_that_are_not_parallel_are_not_paired(lm):
    english = lm.bench("perplexity", text="The sun is up. It is warm. The day is long.")
    german = lm.bench("perplexity", text="Das ist der Tag. Die Nacht ist kalt. Er geht.")
    (difference,) = panels([english, german], {})[0].differences
    assert difference.keys is None
    assert difference.estimate.value == pytest.approx(
        german.metrics["bits_per_byte"].value - english.metrics["bits_per_byte"].value
    )


@pytest.mark.parametrize(("shift", "paired"), [(0, True), (30, False)])
def test_a_users_files_are_paired_only_if_they_look_like_translations(lm, tmp_path, shift, paired):
    for language, start in ("en", 0), ("de", shift):
        lines = resource(f"starter/sentences.{language}.txt").read_text(encoding="utf-8").splitlines()
        (tmp_path / f"{language}.txt").write_text("\n".join(lines[start:][:15]), encoding="utf-8")
        lm.bench("perplexity", tmp_path / f"{language}.txt")
    (difference,) = panels(Store().results(), {})[0].differences
    assert (difference.keys is not None) == paired


def test_samples_and_outdated_files_do_not_mix_with_whole_runs(lm, tmp_path):
    lm.bench("choices"), lm.bench("choices", language="de", limit=9)
    assert [[bar.n for bar in panel.bars] for panel in panels(Store().results(), {})] == [[9], [100]]
    for text in "Rome is old. It is warm.", "Rome is old.":
        (tmp_path / "a.txt").write_text(text)
        lm.bench("perplexity", tmp_path / "a.txt")
    assert [bar.n for bar in panels(Store().results(), {})[0].bars] == [1]


def test_other_data_or_protocols_are_never_compared(lm):
    lm.bench("perplexity", text="One text."), lm.bench("choices", limit=5)
    edit(lm, steps=1)
    lm.bench("perplexity", text="Another text."), lm.bench("choices", limit=5, shots=1)
    assert [panel.differences for panel in panels(Store().results(), {})] == [[], [], []]


def test_original_against_edited_lists_what_flipped(lm):
    before = lm.bench("choices")
    edit(lm, "golf", "Question: What is in", "Question", statistics="none")
    after = lm.bench("choices")
    difference = lm.against_original(after)
    flips = dict(zip(after.columns.keys, after.columns.correct * 1.0 - before.columns.correct, strict=True))
    assert dict(difference.changes) == {key: change for key, change in flips.items() if change} != {}
    assert difference.estimate.value == pytest.approx(
        after.metrics["accuracy"].value - before.metrics["accuracy"].value
    )
    text = lm.against_original(lm.bench("perplexity", limit=20))
    assert text.perplexity_ratio.value == pytest.approx(
        text.after.metrics["perplexity"].value / text.before.metrics["perplexity"].value
    )


def test_a_model_far_above_the_others_is_pointed_out(lm):
    results = [each.bench("perplexity", limit=9) for each in (lm, tiny.inspector(seed=1))]
    assert not wording.warnings(panels(results, {})[0])
    results.append(tiny.inspector(seed=2, initializer_range=1.0).bench("perplexity", limit=9))
    (warning,) = wording.warnings(panels(results, {})[0])
    assert warning.startswith("tiny-gpt2-2 has")


def test_exports(lm, tmp_path):
    (source := tmp_path / "text.txt").write_text("=SUM(A1)\nGröße; <b>x</b>", encoding="utf-8")
    results = [lm.bench("perplexity", source), lm.bench("choices", limit=3)]
    for name, items in ("items.csv", True), ("runs.csv", False), ("all.json", False):
        export(tmp_path / name, results, items)
    items, runs = (
        list(csv.DictReader((tmp_path / name).read_text("utf-8-sig").splitlines(True)))
        for name in ("items.csv", "runs.csv")
    )
    assert [row["text"] for row in items[:2]] == ["'=SUM(A1)", "Größe; <b>x</b>"]
    assert float(items[0]["log_likelihood"]) == results[0].scores[0].log_likelihoods[0]
    assert (runs[1]["data"], float(runs[1]["accuracy_high"])) == (
        "model-written starter pack",
        results[1].metrics["accuracy"].high,
    )
    whole = json.loads((tmp_path / "all.json").read_bytes())
    assert (whole["version"], whole["runs"][0]["items"][0]["text"]) == (1, "=SUM(A1)")
    assert whole["runs"][0]["run"]["environment"].keys() >= {"torch", "transformers", "device"}
    selection = replace(results[1].run.selection, paths=(str(tmp_path / "runs.csv"),))
    with pytest.raises(InspectorError, match="the data that is scored"):
        export(tmp_path / "runs.csv", [replace(results[1], run=replace(results[1].run, selection=selection))], True)


def test_a_version_1_database_opens():
    store = Store()
    store.path.parent.mkdir()
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript((RELEASED / "results_v1.sql").read_text(encoding="utf-8"))
    text, questions = store.results()
    assert "".join(piece for piece, _ in store.pieces(text.run, [0])[0]) == text.items[0].title == "Rome is old."
    assert questions.dataset.prompt(questions.items[0], 1).count("Question:") == 2
    assert [len(score.log_likelihoods) for score in questions.scores] == [4, 4]
    assert store.adaptations() == {"tiny-gpt2-0": "base"}
