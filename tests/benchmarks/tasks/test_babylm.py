import json
import shutil

import datasets
import huggingface_hub
import pytest

from inspector import InspectorError
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.benchmarks.tasks.loading import load_dataset
from inspector.benchmarks.tasks.registry import SIX_AXES
from inspector.benchmarks.tasks.sources import tasks_in
from tests import tiny
from tests.conftest import shared
from tests.support import evaluation
from tests.support.evaluation import write_rows


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return evaluation.write(tmp_path_factory.mktemp("evaluation_data"))


def read(task, *paths, **options):
    return load_dataset(TaskSpec(task, tuple(map(str, paths)), **options))


def test_each_task_follows_its_own_rule_also_when_read_back(lm, root):
    expected = evaluation.expected(tiny.network(), root)
    assert {task: lm.bench(task, root).metrics["accuracy"].value for task in SIX_AXES} == pytest.approx(expected)
    assert {each.about.task: each.metrics["accuracy"].value for each in Store().results()} == pytest.approx(expected)
    assert len(set(expected.values())) > 3


def test_any_level_of_the_folder_gives_the_same_items(root, tmp_path):
    renamed = shutil.copytree(root / "full_eval/comps", tmp_path / "mine")
    assert (
        len({read("comps", path).digest for path in (root, root / "full_eval", root / "full_eval/comps", renamed)}) == 1
    )
    assert read("blimp", root / "fast_eval").about.source.endswith("fast_eval")
    for year in "2025", "2026":
        shutil.copytree(root, tmp_path / "both" / year)
    for task, words in ("comps", "several evaluations"), ("piqa", "not PIQA"):
        with pytest.raises(InspectorError, match=words):
            read(task, tmp_path / "both")
    assert tasks_in(root) == [*SIX_AXES, "boolq"]
    assert read("boolq", root).items[0].context == "Cats sleep.\nQuestion: do cats sleep?\nAnswer:"
    for task, path, words in (
        ("comps", root / "fast_eval", "not COMPS"),
        ("blimp", root / "full_eval/supplement_filtered", "not BLiMP"),
    ):
        with pytest.raises(InspectorError, match=words):
            read(task, path)


def test_ewok_counts_each_swap_once_whether_or_not_the_file_holds_it(tmp_path):
    row = {"Domain": "d", "Context1": "A.", "Context2": "B.", "Target1": "X.", "Target2": "Y."}
    swapped = row | {"Context1": "B.", "Context2": "A.", "Target1": "Y.", "Target2": "X."}
    for rows in [row], [row, swapped]:
        items = read("ewok", write_rows(tmp_path / "d.jsonl", rows)).items
        assert [(item.context, item.choices) for item in items] == [("X.", ("A.", "B.")), ("Y.", ("B.", "A."))]
    assert len(read("ewok", write_rows(tmp_path / "d.jsonl", [row, swapped, row | {"Target1": "Z."}])).items) == 4


def test_entity_tracking_adds_no_space_and_counts_what_it_skips(lm, root, tmp_path):
    assert "“nothing”: 3." in " ".join(lm.bench("entity-tracking", root).notes)
    rows = [{"input_prefix": "hello wor", "options": ["ld", " ld"], "numops": 0}]
    (score,) = lm.bench("entity-tracking", write_rows(tmp_path / "regular.jsonl", rows)).scores
    assert score.tokens == len(tiny.tokenizer()("ld")["input_ids"])
    assert score.log_likelihoods[0] != score.log_likelihoods[1]


def test_global_piqa_takes_one_language_and_pairs_only_the_parallel_set(tmp_path):
    for code, prompt in ("eng_latn", "It is in the"), ("deu_latn", "Es ist in der"), ("fra_latn", "Dans la"):
        row = {"prompt": prompt, "solution0": "a", "solution1": "b", "label": 1, "example_id": f"ex0_{code}"}
        write_rows(tmp_path / f"global_piqa_nonparallel/{code}.jsonl", [row])
        write_rows(tmp_path / f"global_piqa_parallel/{code}.jsonl", [row | {"solution2": "c", "solution3": "d"}])
    english, german = read("global-piqa", tmp_path), read("global-piqa", tmp_path, language="de")
    assert [(item.context, len(item.choices)) for item in german.items] == [("Es ist in der", 2), ("Es ist in der", 4)]
    assert (english.about.task, german.about.task) == ("global-piqa", "global-piqa-de")
    assert {item.key for item in english.items} & {item.key for item in german.items} == {"parallel/ex0"}


def test_the_hub_is_asked_for_each_tasks_own_files(root, monkeypatch):
    asked = []

    def snapshot(repository, repo_type, allow_patterns):
        asked.append(allow_patterns)
        return root.parent / "hub"

    def rows(repository, config, split, cache_dir):
        asked.append((repository, config, split))
        file = root / f"full_eval/global_piqa_{repository.rpartition('-')[2]}/{config}.jsonl"
        return list(map(json.loads, file.read_text().splitlines()))

    shutil.copytree(root, root.parent / "hub/evaluation_data")
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    monkeypatch.setattr(datasets, "load_dataset", rows)
    for task in "comps", "entity-tracking", "blimp-supplement", "global-piqa":
        assert read(task).digest == read(task, root).digest
    assert asked[0] == "evaluation_data/full_eval/comps/*"
    assert ("mrlbenchmarks/global-piqa-parallel", "eng_latn", "test") in asked


SUPERVISED = {
    "qqp": ({"question1": "Why?", "question2": "How?", "label": 0}, "Question 1: Why?\nQuestion 2: How?\n", "no"),
    "mrpc": ({"sentence1": "A.", "sentence2": "B.", "label": 1.0}, "Sentence 1: A.\nSentence 2: B.\n", "yes"),
    "mnli": ({"premise": "A.", "hypothesis": "B", "label": 2}, "A.\nQuestion: B. True, False or Neither?", "False"),
    "rte": ({"sentence1": "A.", "sentence2": "B.", "label": "entailment"}, "A.\nQuestion: B. True or False?", "True"),
    "boolq": ({"passage": "A.", "question": "b", "answer": "No"}, "A.\nQuestion: b?\nAnswer:", "no"),
    "multirc": (
        {"paragraph": "A.", "question": "B?", "answer": "C", "label": 1},
        "A.\nQuestion: B?\nAnswer: C\n",
        "yes",
    ),
    "proofwriter": ({"theory": "A.", "question": "B.", "answer": "Unknown"}, "A.\nQuestion: B. True,", "Unknown"),
    "piqa": ({"goal": "A?", "sol1": "B", "sol2": "C", "label": 1}, "Question: A?\nAnswer:", "C"),
}


@pytest.mark.parametrize("task", SUPERVISED)
def test_supervised_tasks_become_questions(task, tmp_path):
    row, start, answer = SUPERVISED[task]
    (item,) = read(task, write_rows(tmp_path / "rows.jsonl", [row])).items
    assert item.context.startswith(start)
    assert item.choices[item.answer] == answer
    with pytest.raises(InspectorError, match="line 1"):
        read(task, write_rows(tmp_path / "rows.jsonl", [row | {"label" if "label" in row else "answer": -1}]))


def test_babi_chooses_among_its_tasks_answers(tmp_path):
    answers = [(1, "hall"), (1, "garden"), (6, "yes"), (6, "no"), (7, "one")]
    rows = [{"passage": "A.\n", "question": "B?", "answer": answer, "task": task} for task, answer in answers]
    dataset = read("babi", write_rows(tmp_path / "rows.jsonl", rows))
    assert [(item.choices, item.answer) for item in dataset.items[::2]] == [(("garden", "hall"), 1), (("no", "yes"), 1)]
    assert dataset.about.skipped == 1


def test_the_real_supplement_has_five_subtasks():
    dataset = read("blimp-supplement", shared("data/blimp_supplement"))
    assert (len(dataset.items), len({item.group for item in dataset.items})) == (5218, 5)
    assert len({item.group for item in read("blimp", shared("data")).items}) == 67
