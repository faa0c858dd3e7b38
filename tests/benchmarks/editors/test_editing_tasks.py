"""CounterFact, zsRE and the sweep."""

import csv
import json
import math
import sqlite3
import statistics
import zipfile
from contextlib import closing
from dataclasses import astuple, replace

import numpy as np
import pytest
import torch

from inspector import Fact, InspectorError, Ledger, stats
from inspector.benchmarks.editors.table import editor_tables
from inspector.benchmarks.runners import editors as runner
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks import edit_records as edit_data
from inspector.benchmarks.tasks.edit_records import Consistency
from inspector.benchmarks.tasks.registry import Hub
from inspector.editing.evaluation.fluency import entropy
from inspector.editing.methods.finetune import FineTuning
from inspector.engine.requests.benchmarks import BenchRequest
from inspector.facts.readers import read_facts
from tests import oracles, tiny
from tests.conftest import RELEASED, shared
from tests.support.editing import FACT, plain, plain_twin
from tests.support.records import KNOWEDIT, ORIGINAL, ZSRE

RECORDS = [
    {
        "prompt": f"So {subject} is in",
        "subject": subject,
        "target": target,
        "true": "Paris",
        "paraphrases": [f"The {subject} was in", f"In 1990, {subject} played in"][: 1 + number % 2],
        "neighbours": ["The old bridge is in", "The team played in", "Parisians say"],
        "references": [f"{target} is old", "the bridge of the world"],
    }
    for number, (subject, target) in enumerate(
        [("Michael Jordan", "Asia"), ("New York", "Rome"), ("France", "New York"), ("Tuesday", "golf")]
    )
]


@pytest.fixture
def data(tmp_path):
    (path := tmp_path / "records.json").write_text(json.dumps(RECORDS))
    return path


def plain_scores(lm, networks, task):
    """The scores as the paper defines them, from whole passes: one network for each record."""

    def measure(network, prompt, wanted, rival):
        if task == "zsre":
            context, answer = lm.model.tokenizer.encode(prompt), lm.model.tokenizer.encode(f" {wanted}")
            best = network(torch.tensor([context + answer])).logits[0, len(context) - 1 : -1].argmax(dim=1)
            return np.mean(best.numpy() == answer), 0
        one, other = (plain(lm, network, prompt, answer).mean() for answer in (wanted, rival))
        return one > other, math.exp(one) - math.exp(other)

    scores = {}
    for name, field in ("efficacy", None), ("paraphrase", "paraphrases"), ("neighborhood", "neighbours"):
        by_record = []
        for network, record in zip(networks, RECORDS, strict=True):
            answers = (record["target"], record["true"])[:: -1 if field == "neighbours" else 1]
            prompts = record[field] if field else [record["prompt"]]
            by_record.append(np.mean([measure(network, prompt, *answers) for prompt in prompts], axis=0))
        rate, magnitude = np.mean(by_record, axis=0)
        if task == "zsre":
            scores[name.replace("neighborhood", "specificity")] = rate
        else:
            scores |= {name: rate, f"{name}_magnitude": magnitude}
    rates = [float(value) for name, value in scores.items() if "_" not in name]
    return scores | {"score": statistics.harmonic_mean(rates)}


def assert_same_estimates(one, other):
    """Exactly. A missing interval is NaN, and dataclasses compare field by field, so == would call two unequal."""
    np.testing.assert_equal(*({name: astuple(estimate) for name, estimate in side.items()} for side in (one, other)))


def values(metrics, names):
    return {name: metrics[name].value for name in names}


@pytest.mark.parametrize(("task", "method"), [("counterfact", "rome"), ("counterfact", "ft+l"), ("zsre", "ft")])
def test_each_record_is_scored_on_its_own_edit(lm, data, task, method):
    before = tiny.weights(lm.model)
    result = lm.bench(task, data, method=method, generations=0)
    assert not tiny.changed(lm.model, before)
    networks, changes = [], []
    for fact in read_facts([data]).facts:
        changes.append(lm.edit(fact, method=method, keep_harmful=True).perplexity_change)
        networks.append(plain_twin(lm))
        lm.undo()
    for metrics, each in (result.metrics, networks), (result.unedited, [tiny.network()] * 4):
        expected = plain_scores(lm, each, task)
        assert values(metrics, expected) == pytest.approx(expected, abs=1e-4)
    assert result.metrics["worst_perplexity_change"].value == pytest.approx(max(changes), abs=1e-5)
    assert result.metrics["efficacy"].value > result.unedited["efficacy"].value
    assert_same_estimates(lm.bench(task, data, method="none", generations=0).metrics, result.unedited)


@pytest.mark.parametrize("method", ["memit", "ft"])
def test_in_sequence_all_records_are_scored_on_one_model(lm, data, method):
    result = lm.bench("counterfact", data, method=method, sequential=True, generations=0)
    lm.edit_many(data, method=method, keep_harmful=True)
    expected = plain_scores(lm, [plain_twin(lm)] * 4, "counterfact")
    assert values(result.metrics, expected) == pytest.approx(expected, abs=1e-4)


def test_texts_are_the_same_in_any_batch_and_come_from_each_records_edit(lm, data, monkeypatch):
    together = lm.bench("counterfact", data, method="ft", generations=3)
    monkeypatch.setattr(runner, "GROUP_ROWS", 1)
    alone, unedited = (lm.bench("counterfact", data, method=each, generations=3) for each in ("ft", "none"))
    assert [each.texts for each in together.scores] == [each.texts for each in alone.scores]
    texts = [each.texts[0] for each in together.scores if each.texts]
    assert not set(texts) & {text for each in unedited.scores for text in each.texts}
    assert together.metrics["fluency"].value == pytest.approx(np.mean(list(map(entropy, texts))))
    assert "consistency" in together.metrics
    assert together.notes == ["Text was generated for a random 3 of the records."]


def test_consistency_by_hand():
    both, rare, unseen = 1, 1 + math.log(3 / 2), 1 + math.log(3)
    cosine = (2 * both**2 + rare**2) / math.hypot(2 * both, rare, unseen) / math.hypot(both, rare)
    consistency = Consistency(["old Rome", "old Paris"])
    assert consistency(["Old, old Rome", "a cat"], ["old Rome"]) == pytest.approx(cosine)
    assert consistency(["?"], ["old Rome"]) == 0


def test_the_authors_reference_texts_go_by_relation_and_target(lm, tmp_path, data):
    (original := tmp_path / "original.json").write_text(json.dumps([ORIGINAL]))
    entries = [("P17", "Q419", "Lima is in Peru"), ("P17", "Q36", "wrong"), ("P19", "Q419", "wrong")]
    (snippets := tmp_path / "snippets.json").write_text(
        json.dumps([{"relation_id": r, "target_id": t, "samples": [{"name": "x", "text": x}]} for r, t, x in entries])
    )
    (outcome,) = lm.bench("counterfact", original, method="none", references=snippets).scores
    assert outcome.consistency == Consistency(["Lima is in Peru"])(outcome.texts, ["Lima is in Peru"]) > 0
    with pytest.raises(InspectorError, match="no texts for these records"):
        lm.bench("counterfact", data, references=snippets)


def test_the_scores_interval_is_near_the_bootstraps():
    random = np.random.RandomState(0)
    columns = (random.rand(3, 400) < [[0.95], [0.8], [0.6]]).astype(float)
    resampled = [statistics.harmonic_mean(columns[:, random.randint(400, size=400)].mean(axis=1)) for _ in range(2000)]
    estimate = stats.harmonic_mean(list(columns))
    assert (estimate.low, estimate.high) == pytest.approx(np.quantile(resampled, [0.025, 0.975]), abs=0.004)


def test_an_interrupted_run_goes_on_to_the_same_result(lm, data, monkeypatch):
    monkeypatch.setattr(runner, "REPORT_SECONDS", 0)

    def stop(progress):
        if progress.partial and len(progress.partial.scores) == 3:
            raise KeyboardInterrupt

    lm.on_progress = stop
    with pytest.raises(KeyboardInterrupt):
        lm.bench("counterfact", data, method="ft+l", generations=1)
    (stored,) = map(Store().result, Store().runs())
    assert (stored.partial, len(stored.scores)) == (True, 3)
    lm.on_progress = None
    resumed, again = (lm.bench("counterfact", data, method="ft+l", generations=1) for _ in range(2))
    assert (resumed.resumed, again.resumed, resumed.partial) == (3, 0, False)
    assert [replace(each, seconds=0, before=()) for each in resumed.scores] == [
        replace(each, seconds=0, before=()) for each in again.scores
    ]
    assert Store().result(Store().runs()[0]).scores == again.scores


def test_a_changed_setting_is_not_served_a_stored_result(lm, data):
    def run(**settings):
        spec = TaskSpec(
            "counterfact", (str(data),), method="ft", limit=1, generations=0, settings=tuple(settings.items())
        )
        return lm.run(BenchRequest(spec=spec, reuse=True))

    first, again, changed = run(steps=3), run(steps=3), run(steps=1)
    assert (first.resumed, again.resumed, changed.resumed) == (0, 1, 0)
    assert changed.scores[0].after != first.scores[0].after
    assert [json.loads(stored.protocol["settings"]) for stored in Store().runs()] == [
        FineTuning(steps=steps).settings for steps in (3, 1)
    ]


def test_a_changed_default_or_text_for_statistics_is_another_run(lm, data, tmp_path, monkeypatch):
    def key(**options):
        return lm.bench("counterfact", data, limit=1, generations=0, **options).run.key

    before = key(method="ft")
    monkeypatch.setitem(FineTuning.__init__.__kwdefaults__, "steps", 1)
    assert key(method="ft") != before
    keys = set()
    for sentence in "The old bridge is in Rome. ", "The team played in Paris. ":
        (tmp_path / "corpus.txt").write_text("".join(f"{sentence}{number}\n" for number in range(3000)))
        keys.add(key(settings={"statistics": str(tmp_path / "corpus.txt"), "steps": 1}))
    assert len(keys) == 2
    monkeypatch.chdir(tmp_path)
    key(settings={"statistics": f"../{tmp_path.name}/corpus.txt", "steps": 2})
    Ledger().export(exported := tmp_path / "all.lmledger")
    with zipfile.ZipFile(exported) as archive:
        assert tmp_path.name.encode() not in archive.read("ledger.json")


def test_records_that_cannot_be_used_are_named(lm, tmp_path):
    bad = {"subject": "Nobody"}, {"true": ""}, {"paraphrases": ["word " * 300]}
    (path := tmp_path / "records.json").write_text(json.dumps([RECORDS[0], *(RECORDS[1] | each for each in bad)]))
    result = lm.bench("counterfact", path, method="ft", generations=0)
    notes = " ".join(result.notes)
    assert all(words in notes for words in ("item 2: The subject “Nobody”", "has no true answer", "the limit is"))
    assert result.metrics["efficacy"] == stats.proportion(np.array([result.scores[0].success("prompt") == 1]))


@pytest.mark.parametrize("hub", [False, True])
def test_counterfact_without_data_is_the_public_set(lm, tmp_path, monkeypatch, hub):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy" / "test.jsonl").write_text(json.dumps(ORIGINAL))
    monkeypatch.setattr(edit_data, "COUNTERFACT", Hub(str(tmp_path / "copy")))
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    (outcome,) = lm.bench("counterfact", method="none", hub=hub, generations=0).scores
    assert (outcome.prompt, outcome.target, len(outcome.after)) == ("So Łódź is in", "Peru", 3)


def test_zsre_without_data_is_the_public_set(lm, tmp_path, monkeypatch):
    (path := tmp_path / "public.json").write_text(json.dumps([KNOWEDIT]))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: str(path))
    result = lm.bench("zsre", method="none", generations=0)
    assert [outcome.subject for outcome in result.scores] == ["Łódź"]
    assert (result.about.source, result.about.starter) == ("zjunlp/KnowEdit", False)
    assert "KnowEdit's zsRE" in result.notes[0]


@pytest.mark.parametrize("task", ["counterfact", "zsre"])
def test_a_public_set_that_cannot_be_loaded_is_not_replaced(lm, monkeypatch, task):
    def offline(*_, **__):
        raise ConnectionError("offline")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("datasets.load_dataset", offline)
    with pytest.raises(InspectorError, match="could not be loaded"):
        lm.bench(task, method="none", limit=1, generations=0)


def test_the_starter_records_have_their_own_task_which_scores_as_counterfact_does(lm, data):
    starter = lm.bench("edit-records", method="none", limit=1, generations=0)
    assert (starter.about.starter, starter.scores[0].subject) == (True, "Michael Jordan")
    own, public = (lm.bench(task, data, method="none", generations=0) for task in ("edit-records", "counterfact"))
    assert_same_estimates(own.metrics, public.metrics)


def test_the_result_says_which_of_zsres_answers_it_edits_to(lm, tmp_path):
    (path := tmp_path / "zsre.json").write_text(json.dumps([ZSRE]))
    result = lm.bench("zsre", path, method="none", generations=0)
    assert result.scores[0].target == "Oslo"
    assert "--target-column alt" in Store().result(Store().runs()[0]).notes[0]
    (case,) = edit_data.load_edit_data(TaskSpec("zsre", (str(path),), target_column="alt")).items
    assert case.fact.target == "Rome"


def test_a_version_1_database_takes_editing_runs_and_keeps_its_own(lm, data):
    store = Store()
    store.path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript((RELEASED / "results_v1.sql").read_text(encoding="utf-8"))
        keys = {key for (key,) in database.execute("SELECT key FROM runs")}
    result = lm.bench("zsre", data, method="none", generations=0)
    assert {each.run.key for each in store.results()} == keys
    store.delete(result.run)
    assert (len(list(store.results())), len(store.runs())) == (2, 2)


def test_the_papers_row_stands_only_beside_its_own_model(lm, data):
    result = lm.bench("counterfact", data, method="ft+l", limit=1, generations=0)
    assert [line.name for line in editor_tables([result])[0].lines] == ["Unedited", "FT+L"]
    medium = replace(result.run.contestant, name="openai-community/gpt2-medium")
    (board,) = editor_tables([replace(result, run=replace(result.run, contestant=medium))])
    assert [line.value("neighborhood") for line in board.lines if line.kind == "paper"] == ["74.9", "51.3"]


def test_the_command_line(run, data, tmp_path):
    output = run("bench", "zsre", "--data", data, "--method", "FT", "--limit", 2, "--json")
    assert {"efficacy", "paraphrase", "specificity", "score", "fluency"} <= set(output["metrics"])
    assert [item["subject"] for item in output["items"]] == ["Michael Jordan", "New York"]
    text = run("bench", "edit-records", "--method", "none", "--limit", 2, "--export", tmp_path / "items.csv")
    assert all(words in text for words in ("NS", "RS", "model-written"))
    with (tmp_path / "items.csv").open(encoding="utf-8-sig") as file:
        assert [row["target"] for row in csv.DictReader(file)] == ["baseball", "Paris"]
    listed = run("results", "--export", tmp_path / "runs.csv")
    assert all(name in listed for name in ("zsRE", "Edit records"))
    assert "makes no edits" in run("bench", "choices", "--method", "rome")
    assert "no editing method" in run("bench", "zsre", "--method", "magic")


def test_a_sweep_holds_the_trace_and_the_scores_of_real_edits(lm):
    sweep, before = lm.sweep(FACT, layers=[2, 0]), tiny.weights(lm.model)
    trace = lm.trace(tiny.PROMPT, answer="baseball")
    start, end = trace.prompt.subject_span
    assert (sweep.layers, len(sweep.rows), sweep.complete) == ((0, 2), len(trace.prompt.ids) - start, True)
    assert not tiny.changed(lm.model, before)
    np.testing.assert_allclose(sweep.grids["mlp"], trace.grids["mlp"].effect[start:, [0, 2]])

    result = lm.edit(FACT, layer=2, keep_harmful=True)
    cell, card = (end - 1 - start, 1), lm.card()
    assert sweep.grids["efficacy"][cell] == pytest.approx(result.p_target_after, rel=1e-3)
    assert sweep.grids["paraphrase"][cell] == pytest.approx(np.mean([each.after for each in card.probes[:2]]), rel=1e-3)
    lm.undo()
    whole = lm.edit(tiny.PROMPT, "golf", "Michael Jordan played the sport of", layer=0, keep_harmful=True)
    assert sweep.grids["efficacy"][-1, 0] == pytest.approx(whole.p_target_after, rel=1e-3)
    assert f"{sweep.correlation('mlp'):+.2f} for MLPs" in sweep.sentence


def test_many_facts_are_averaged_by_role(lm):
    facts = [Fact("So New York is in", "Rome"), Fact("France is in", "Asia")]
    both = lm.sweep([*facts, Fact("the sky is", "red")], layers=[1])
    first, second = (lm.sweep(fact, layers=[1]).grids["efficacy"] for fact in facts)
    np.testing.assert_allclose(both.grids["efficacy"], (first[[0, 1, 2, 3]] + second[[0, 0, 1, 2]]) / 2)
    assert (both.facts, len(both.skipped)) == (2, 1)


@pytest.mark.real
def test_unedited_gpt2_equals_plain_passes_on_counterfact(real):
    lm, path = real(), shared("data/counterfact_flat/counterfact_first_2000.json")
    result = lm.bench("counterfact", path, method="none", limit=10, generations=0)
    for outcome, record in zip(result.scores, json.loads(path.read_bytes()), strict=False):
        encode = lm.model.tokenizer.encode
        expected = oracles.log_probabilities(
            lm.model.network, encode(record["rephrase_prompt"]), encode(f" {record['target_new']}")
        )
        assert outcome.after[1].wanted == pytest.approx(expected.mean(), abs=1e-3)
