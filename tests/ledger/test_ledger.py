import json
import shutil
import sqlite3
import statistics
import tempfile
import zipfile
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, Ledger
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.registry import FIVE_AXES, SIX_AXES, TASKS
from inspector.ledger import discovery, merging, views
from inspector.ledger.checkpoints import parse_words, words
from tests import tiny
from tests.conftest import RELEASED
from tests.support import evaluation
from tests.support.made_up import checkpoint, result, scored


@pytest.fixture
def ledger():
    return Ledger()


def texts(view):
    return [[figure.text for figure in row] for row in view.rows]


def test_three_seeds_are_trained_scored_and_compared(run, tmp_path):
    root = evaluation.write(tmp_path / "evaluation_data")
    saved = {seed: evaluation.train(tmp_path / f"runs/small/seed{seed}", seed) for seed in (1, 2, 3)}
    axes = {
        (seed, age): evaluation.expected(transformers.AutoModelForCausalLM.from_pretrained(folder), root)
        for seed, folders in saved.items()
        for age, folder in folders.items()
    }
    assert len(run("ledger", "add", tmp_path / "runs", "--json")["checkpoints"]) == 9
    assert "Scored 9" in run("ledger", "score", "--data", root)
    for measure, tasks in ("five-axis", FIVE_AXES), ("six-axis", SIX_AXES):
        score = {place: statistics.mean(each[task] for task in tasks) for place, each in axes.items()}
        assert len(set(score.values())) == 9
        peaks = run("ledger", "peaks", "--measure", measure, "--json")["cohorts"]["main"]
        best = {seed: max(saved[seed], key=lambda age: score[seed, age]) for seed in saved}
        assert [(each["seed"], each["exposure"], each["scored"]) for each in peaks] == [
            (*each, 3) for each in best.items()
        ]
        for peak, place in zip(peaks, best.items(), strict=True):
            assert peak["score"] == pytest.approx(score[place])
            assert peak["axes"] == pytest.approx({task: axes[place][task] for task in tasks})
        means = run("ledger", "means", "--measure", measure, "--json")["cohorts"]["main"]
        assert [(each["recipe"], each["exposure"], each["n"]) for each in means] == [
            ("small", age, 3) for age in saved[1]
        ]
        for each in means:
            values = [score[seed, each["exposure"]] for seed in saved]
            assert (each["mean"], each["sd"]) == pytest.approx((statistics.mean(values), statistics.stdev(values)))
    assert all("small/seed2" in run("ledger", view) for view in ("scores", "curves", "peaks", "list"))
    assert "seeds 1, 2, 3" in run("ledger", "means")
    assert Store().runs()[0].data_digest in run("ledger", "evidence", "small/seed1")


def test_three_checkpoints_are_never_three_seeds(ledger):
    for age in 1, 2, 3:
        scored(f"w{age}", "run", 1, age, age)
    assert [(len(each.points), each.spread) for each in ledger.standings().means()] == [(1, None)] * 3
    with pytest.raises(InspectorError, match="one at a time"):
        ledger.label("run", exposure=5)
    for each in ledger.checkpoints():
        ledger.label(each.id, exposure=5)
    assert ledger.standings().means() == []
    for seed, each in enumerate(ledger.checkpoints()):  # a seed is the whole run's
        ledger.label([each], seed=seed)
    assert {each.seed for each in ledger.checkpoints()} == {2}
    for number, each in enumerate(ledger.checkpoints()):  # nor do three runs with one seed count
        ledger.label([each], run=f"run {number}")
    assert "same seed" in views.means(ledger.standings()).notes[0]


def test_a_copy_is_neither_another_seed_nor_another_chance(ledger):
    scored("w", "one", 1, 5, 3)
    checkpoint("w", "one", 1, None)
    assert texts(views.peaks(ledger.standings()))[0][:4] == ["one", "30.0", "5", "1 of 1, 5"]
    checkpoint("w", "two", 2, 5)
    assert ledger.standings().means() == []


def test_a_peak_is_one_checkpoint_and_never_a_sum_of_maxima(ledger):
    scored("early", "run", 1, 10, (9, 9, 1, 1, 1))
    scored("late", "run", 1, 20, (1, 1, 7, 7, 7))
    scored("unfinished", "run", 1, 30, (10, 10, 10, 10))
    for weights, right in ("early", 10), ("late", 0):
        Store().put(result(weights, "global-piqa", right))
    assert texts(views.peaks(ledger.standings())) == [
        ["run", "46.0", "20", "2 of 3, 10–20", "10.0", "10.0", *["70.0"] * 3]
    ]
    assert ledger.standings("six-axis").curves[0].peak.entrant.exposure == 10


@pytest.mark.parametrize(
    "other", [{"data": "z"}, {"version": 2}, {"precision": "bf16"}, {"context": 32}, {"adds_start": True}]
)
def test_other_data_and_protocols_are_never_pooled(ledger, other):
    for seed in 1, 2:
        scored(f"w{seed}", f"run{seed}", seed, 10, seed, source=f"folder {seed}")  # where the files lay does not matter
    assert [each.value for each in ledger.standings().means()] == pytest.approx([0.15])
    scored("w3", "run3", 3, 10, 9, **other)
    register = ledger.register()
    choices = [(), *([each.id] for stored in register.editions.values() for each in stored)]
    for measure in "five-axis", "comps":
        for data in choices:
            for mean in (standings := register.standings(measure, data=data)).means():
                assert {point.entrant.seed for point in mean.points} in ({1, 2}, {3})
            assert standings.means([1, 2, 3]) == []


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"done": 39}, "39 of 40"),
        ({"subtasks": 3}, "3 subtasks, not 4"),
        ({"subtasks": 5}, "not 4"),
        ({"fast": True}, "fast"),
        (None, "not scored"),
    ],
)
def test_a_missing_or_partial_axis_means_no_aggregate(ledger, options, reason):
    scored("w", "run", 1, 10, (5, 5, 5, 5))
    if options:
        Store().put(result("w", "comps", 5, **options))
    (row,) = views.scores(ledger.standings()).rows
    assert (row[2].value, row[3].value, ledger.standings().curves) == (None, 0.5, [])
    assert reason in row[2].tip


def test_a_sample_is_a_partial_axis(ledger, lm, tmp_path):
    root = evaluation.write(tmp_path)
    for task in FIVE_AXES:
        lm.bench(task, root, sample=10 if task == "comps" else 1000)
    standings = ledger.standings()
    assert views.lacks(standings, standings.entrants[0]) == ["COMPS: only 10 of its items"]
    lm.bench("comps", root)
    assert len(ledger.standings().points) == 1


def test_means_are_over_the_same_seeds_at_every_age_and_in_every_recipe(ledger):
    for recipe, seed, age in [
        *(("a", seed, age) for seed in (1, 2, 3) for age in (10, 20, 30)),
        ("a", 1, 40),
        ("b", 2, 10),
    ]:
        scored(f"{recipe}{seed}{age}", f"{recipe}{seed}", seed, age, seed, recipe)
    standings = ledger.standings()
    assert texts(views.means(standings))[::3] == [
        ["10", "20.0 ± 10.0 (n = 3)", "lacks seed 1, 3"],
        ["40", "lacks seed 2, 3", "–"],
    ]
    assert texts(views.means(standings, [2]))[0] == ["10", "20.0 (one seed)", "20.0 (one seed)"]


def test_cohorts_and_edited_models_stand_apart(ledger):
    scored("w1", "one", 1, 10, 1)
    scored("w2", "two", 2, 10, 5, cohort="more data")
    for task in FIVE_AXES:
        Store().put(result("w1", task, 9, edits=("Rome is in → Asia",)))
        Store().put(result("stranger", task, 7))
    values = {
        cohort: [point.value for point in ledger.standings(cohort=cohort).points]
        for cohort in ledger.register().cohorts
    }
    assert values == {
        name: pytest.approx([value])
        for name, value in {"main": 0.1, "main, edited": 0.9, "more data": 0.5, "unlisted models": 0.7}.items()
    }
    ledger.label(ledger.checkpoints("two"), cohort="main, edited")
    assert all(len(ledger.standings(cohort=cohort).points) == 1 for cohort in ledger.register().cohorts)


@pytest.mark.parametrize(
    ("name", "recipe", "seed", "exposure"),
    [
        ("/x/base/seed42/chck_10M", "base", 42, 10**7),
        ("/x/base_s2/checkpoints/ckpt-1.5M", "base", 2, 1_500_000),
        ("/x/base-seed_3-80Mwords", "base", 3, 8 * 10**7),
        ("/x/seed7/base/checkpoint-500", "base", 7, None),
        ("/s3/x/base/final", "base", None, None),
        ("/x/base/tokens_80M", "base", None, None),
        ("/x/base/checkpoint-10k", "base", None, None),
        ("/x/base/words_2_500_000", "base", None, 2_500_000),
        ("/x/base/words_1,5M", "base", None, None),
        ("/x/gpt_10M_words_seed1_step500", "gpt_10M_words", 1, None),
        ("/x/seed1/base_s128", "base_s128", 1, None),
        ("/x/base_seed1_epoch3", "base", 1, None),
        ("/x/base/chck_10M/huggingface", "base", None, 10**7),
        *((f"/x/base/{stage}", "base", None, None) for stage in ("checkpoint-best", "step_10k", "500", "10M_tokens")),
        ("someone/pythia-160m@step1000", "pythia-160m", None, None),
        ("someone/base-seed1@chck_100M", "base", 1, 10**8),
    ],
)
def test_labels_are_read_only_where_a_name_states_them(name, recipe, seed, exposure):
    (added,) = discovery.add([name])
    assert (added.recipe, added.seed, added.exposure) == (recipe, seed, exposure)


def test_like_names_in_other_folders_are_other_recipes(ledger, tmp_path):
    discovery.add(["/small/base/seed1/chck_1M", "/large/base/seed2/chck_1M", "/small/base/seed2/checkpoint-30"])
    assert [(each.recipe, each.seed) for each in ledger.checkpoints()] == [
        ("large/base", 2),
        ("small/base", 1),
        ("small/base", 2),
    ]
    ledger.label(ledger.checkpoints(), words_per_step=2.5)
    assert [each.exposure for each in ledger.checkpoints()] == [10**6, 10**6, 75]
    for name, layers in ("70M", 1), ("160M", 2):
        tiny.save(tmp_path / "sizes" / name, num_hidden_layers=layers)
    assert [each.exposure for each in ledger.add(tmp_path / "sizes")] == [None, None]
    assert ledger.add(tmp_path / "sizes") == []
    assert len(ledger.checkpoints(tmp_path / "sizes")) == 2


@given(st.integers(0, 10**15) | st.integers(0, 9999).map(lambda number: number * 10**5))
def test_an_exposure_reads_back_exactly(number):
    assert parse_words(words(number)) == number


@pytest.mark.parametrize("text", ["1,5M", "1.500", "80M tokens", "-3", "1e6", "1,500M", "0.0001K"])
def test_an_unclear_exposure_is_refused(text):
    with pytest.raises(InspectorError, match="80M"):
        parse_words(text)


def test_replaced_weights_do_not_inherit_labels_or_results(ledger, tmp_path):
    folder = tiny.save(tmp_path / "seed1/chck_1M")
    ledger.add(folder)
    assert ledger.score("pairs", limit=4) == []
    tiny.save(folder, seed=1)
    assert "other weights" in ledger.score("pairs", limit=4)[0]
    old, new = ledger.checkpoints()
    assert (old.seed, old.here, new.seed, new.exposure, new.here) == (1, False, None, None, True)
    assert len(ledger.standings().curves) == 2


def test_hub_revisions_are_checkpoints(ledger, hub, tmp_path):
    for age in 1, 2:
        hub.repositories[f"someone/tiny@chck_{age}M"] = tiny.save(tmp_path / str(age), seed=age)
    assert [each.exposure for each in ledger.add("someone/tiny@chck_*")] == [10**6, 2 * 10**6]
    ledger.add("someone/tiny@nowhere")
    assert ledger.score("pairs", limit=4) == ["someone/tiny has no branch, tag or commit “nowhere”."]
    assert [each.identity for each in ledger.checkpoints("*chck*")] == [
        tiny.inspector(seed=age).info.identity for age in (1, 2)
    ]


def test_ledgers_from_several_computers_merge_without_duplicates(ledger, lm, tmp_path, monkeypatch):
    def move_to(name):
        monkeypatch.setenv("LM_INSPECTOR_HOME", str(tmp_path / name))

    scored("w1", "output", 1, 10, 1)
    scored("w2", "other", 3, 10, 3)
    made = [lm.bench("perplexity", limit=2), lm.bench("edit-records", method="none", limit=1, generations=0)]
    pieces = Store().pieces(made[0].run, [0, 1])
    ledger.export(file := tmp_path / "a.lmledger")
    assert b"sentence" not in file.read_bytes()
    move_to("b")
    scored("w3", "output", 2, 10, 2)  # the same name, but another run
    checkpoint("w2", "other", 3, 10)
    Store().put(result("w2", "blimp", 3, source="elsewhere"))
    Store().put(result("w2", "comps", 3, source="elsewhere", done=5))
    assert "Imported 11 results and 1 checkpoint " in ledger.merge(file)
    assert "Imported 0 results and 0 checkpoints" in ledger.merge(file)
    assert (len(Store().runs()), [each.run for each in ledger.checkpoints()]) == (17, ["other", "output", "output (2)"])
    (mean,) = ledger.standings().means()
    assert (mean.value, len(mean.points)) == (pytest.approx(0.2), 3)
    assert [Store().result(each.run).scores for each in made] == [each.scores for each in made]
    assert Store().pieces(made[0].run, [0, 1]) == pieces
    assert not ledger.checkpoints("output (2)")[0].here


def listed(weights, **labels):
    """Adds checkpoints by name, as if each had been opened with these weights."""
    for each in discovery.add(list(weights), **labels):
        merging.recognise(each.name, weights[each.name])
    return Ledger().checkpoints()


def elsewhere(weights, **labels):
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
        patch.setenv("LM_INSPECTOR_HOME", home)
        return [replace(each, here=False) for each in listed(weights, **labels)]


def runs(ledger):
    return Counter((each.recipe, each.seed, each.cohort) for each in ledger.checkpoints())


def test_an_imported_run_joins_the_recipe_whose_path_is_most_like_it(ledger):
    listed({"/x/adam/lr3/seed1/chck_1M": "a"})
    listed({"/x/muon/lr3/seed1/chck_1M": "b"})
    assert merging.merge(elsewhere({"/y/muon/lr3/seed2/chck_1M": "c"})).joined == ["muon/lr3"]
    assert set(runs(ledger)) == {("lr3", 1, "main"), ("muon/lr3", 1, "main"), ("muon/lr3", 2, "main")}


@pytest.mark.parametrize(("seed", "cohort", "recipe"), [(2, None, "base"), (1, "frozen", "base"), (1, None, "muon")])
def test_runs_that_share_their_start_stay_apart_in_a_merge(ledger, seed, cohort, recipe):
    listed({"/x/base/seed1/chck_1M": "start", "/x/base/seed1/chck_3M": "a"})
    other = elsewhere(
        {f"/y/{recipe}/seed{seed}/chck_1M": "start", f"/y/{recipe}/seed{seed}/chck_2M": "b"}, cohort=cohort
    )
    assert [merging.merge(other).added for _ in range(2)] == [2, 0]
    assert runs(ledger) == {("base", 1, "main"): 2, (recipe, seed, cohort or "main"): 2}


def test_folders_added_after_an_import_join_its_runs_and_recipes(ledger):
    merging.merge(elsewhere({"/y/base/seed2/chck_1M": "a", "/y/muon/seed1/chck_0M": "start"}))
    listed({"/x/base/seed2/chck_1M": "a", "/x/base/seed2/chck_2M": "b", "/x/base/seed1/chck_0M": "start"})
    assert runs(ledger) == {("base", 2, "main"): 2, ("base", 1, "main"): 1, ("muon", 1, "main"): 1}
    assert len({each.run for each in ledger.checkpoints()}) == 3


def test_a_moved_folder_keeps_its_labels(ledger, tmp_path):
    ledger.label(listed({f"{tmp_path}/old/seed1/chck_1M": "a"}), cohort="mine")
    listed({f"{tmp_path}/new/seed1/chck_1M": "a", f"{tmp_path}/new/seed1/chck_2M": "b"})
    assert runs(ledger) == {("old", 1, "mine"): 2}


def test_a_damaged_or_newer_ledger_is_refused(ledger, tmp_path, home):
    scored("w", "run", 1, 10, (1,))
    ledger.export(good := tmp_path / "good.lmledger")
    shutil.rmtree(home / "data")
    with zipfile.ZipFile(good) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new, message in (
        (b'"version": 2, "runs"', b'"version": 9, "runs"', "newer"),
        (b'["a"', b'["x"', "damaged"),
        (b"-2.0", b"NaN", "damaged"),
    ):
        with zipfile.ZipFile(bad := tmp_path / "bad.lmledger", "w") as archive:
            for name, content in parts.items():
                archive.writestr(name, content.replace(old, new))
        with pytest.raises(InspectorError, match=message):
            ledger.merge(bad)
    for content in b"", good.read_bytes()[:-30], json.dumps({}).encode():
        bad.write_bytes(content)
        with pytest.raises(InspectorError, match="damaged"):
            ledger.merge(bad)
    assert (Store().runs(), ledger.checkpoints()) == ([], [])


def test_a_version_2_database_opens_with_its_results(lm, ledger):
    (store := Store()).path.parent.mkdir()
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript((RELEASED / "results_v2.sql").read_text(encoding="utf-8"))
    pairs, zsre = store.summaries()
    assert (pairs.done, pairs.metrics["accuracy"].value, zsre.metrics["efficacy"].value) == (2, 0, 1)
    assert len(ledger.standings().points) == 1
    # Nothing says which tokenizer made the old result, so it is kept but not built on.
    assert lm.bench("pairs", limit=2).run.key != pairs.run.key
    assert (len(store.runs()), len(ledger.standings().points)) == (3, 1)


def test_only_babylms_filtered_sets_make_an_aggregate(ledger, monkeypatch):
    scored("w", "run", 1, 10, 7)
    assert len(ledger.standings("five-axis").points) == 1
    monkeypatch.setitem(TASKS, "ewok", replace(TASKS["ewok"], filtered=100))
    assert not ledger.standings("five-axis").points
