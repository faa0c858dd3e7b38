"""Rows written for these tests, in each public set's real schema and layout."""

import json

import datasets
import huggingface_hub
import pyarrow as pa
import pytest
from pyarrow import parquet

from inspector import InspectorError
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.harness import german_subjects
from inspector.benchmarks.tasks.loading import load_dataset
from inspector.benchmarks.tasks.registry import TASKS
from tests.support.evaluation import write_rows

ARC = {
    "id": "Q1",
    "question": "What melts?",
    "choices": {"text": ["ice", "rock", "air"], "label": ["1", "2", "3"]},
    "answerKey": "1",
}
SWAG = {
    "ind": 4,
    "source_id": "s",
    "activity_label": "Tea",
    "ctx_a": "[header] Make it [title] Boil.",
    "ctx_b": "then",
    "endings": ["pour [step] it.", "b", "c", "d"],
    "label": "0",
}
MMLU = {"question": "Which is a bone? ", "choices": ["rib", "lung", "skin", "eye"], "answer": 0}
OPTIONS = {"option_a": "Eis", "option_b": "Fels", "option_c": "Luft", "option_d": "Holz", "answer": "A"}
LETTERS = ("A", "B", "C", "D")
CASES = {  # the row, and the key, prompt and choices that it must give
    "arc": (ARC, "Q1", "Question: What melts?\nAnswer:", ("ice", "rock", "air")),
    "arc-de-leolm": (
        ARC
        | {"question_de": "Was schmilzt?", "choices_de": {"text": ["Eis", "Fels", "Luft"], "label": ["1", "2", "3"]}},
        "Q1",
        "Frage: Was schmilzt?\nAntwort:",
        ("Eis", "Fels", "Luft"),
    ),
    "arc-de-okapi": (
        OPTIONS | {"id": "ARC-Challenge/test/Q1", "instruction": "Was schmilzt?", "option_e": None},
        "Q1",
        "Question: Was schmilzt?\nAnswer:",
        ("Eis", "Fels", "Luft", "Holz"),
    ),
    "hellaswag": (SWAG, "s/4", "Tea: Make it. Boil. Then", ("pour it.", "b", "c", "d")),
    "hellaswag-de-leolm": (
        SWAG | {"activity_label_de": "Tee", "ctx_de": "Er kocht. Dann", "endings_de": list("wxyz")},
        "s/4",
        "Tee: Er kocht. Dann",
        tuple("wxyz"),
    ),
    "hellaswag-de-okapi": (
        SWAG | {"activity_label": "Tee", "ctx_a": "Das ist der Tee.", "endings": list("wxyz")},
        "s/4",
        "Tee: Das ist der Tee. Then",
        tuple("wxyz"),
    ),
    "mmlu": (
        MMLU | {"subject": "anatomy"},
        "anatomy/test/0",
        "The following are multiple choice questions (with answers) about anatomy.\n\n"
        "Which is a bone?\nA. rib\nB. lung\nC. skin\nD. eye\nAnswer:",
        LETTERS,
    ),
    "mmlu-de-leolm": (
        MMLU | {"question_de": "Was?", "choices_de": list("wxyz")},
        "anatomy/test/0",
        "Es folgen multiple-choice Fragen (mit Antworten) über das Thema Anatomie.\n\n"
        "Frage: Was?\nOptionen:\nA. w\nB. x\nC. y\nD. z\nAntwort:",
        tuple("wxyz"),
    ),
    "mmlu-de-okapi": (
        OPTIONS | {"id": "anatomy/test/0", "instruction": "Was?"},
        "anatomy/test/0",
        "Was?\nA. Eis\nB. Fels\nC. Luft\nD. Holz\nAnswer:",
        LETTERS,
    ),
    "blimp": (
        {"sentence_good": "Cats sleep.", "sentence_bad": "Cats sleeps.", "UID": "verbs"},
        "verbs/0",
        "",
        ("Cats sleep.", "Cats sleeps."),
    ),
}


def write_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.Table.from_pylist(rows), path)


def hub_copy(folder, name, rows):
    """A repository as the hub has it: Parquet shards, and a card that names them."""
    hub = TASKS[name].hub
    if hub.folders:
        for subfolder in hub.folders.values():
            write_parquet(folder / subfolder / "anatomy-00000-of-00001-ab.parquet", rows)
        (folder / "README.md").write_text("---\nconfigs:\n- config_name: default\n---\n")
        return folder
    config = hub.config or "default"
    card = f"---\nconfigs:\n- config_name: {config}\n  data_files:\n"
    for split in filter(None, (hub.split, hub.example_split)):
        write_parquet(folder / config / f"{split}-00000-of-00001.parquet", rows)
        card += f"  - split: {split}\n    path: {config}/{split}-*\n"
    (folder / "README.md").write_text(card + "---\n")
    return folder


@pytest.mark.parametrize("layout", ["hub", "hub without its card", "file"])
@pytest.mark.parametrize("name", CASES)
def test_each_set_gives_its_published_prompt(tmp_path, name, layout, monkeypatch):
    row, key, prompt, choices = CASES[name]
    for subject in set(german_subjects()) - {"anatomy"}:
        monkeypatch.delitem(german_subjects(), subject)
    if layout == "file":  # under the English name: the translation is recognised
        (path := tmp_path / "anatomy_test.jsonl").write_text(json.dumps(row))
        selection = TaskSpec(name.partition("-")[0], (str(path),))
    else:
        selection = TaskSpec(name, (str(hub_copy(tmp_path / "copy", name, [row])),))
        if layout != "hub":
            (tmp_path / "copy/README.md").unlink()
    dataset = load_dataset(selection)
    (item,) = dataset.items
    assert (dataset.about.task, dataset.about.language) == (name, "de" if "-de-" in name else "en")
    assert (item.key, dataset.prompt(item, 0), item.choices, item.answer) == (key, prompt, choices, 0)


def test_without_files_the_hub_is_asked_for_both_splits(tmp_path, monkeypatch):
    copy, real, asked = hub_copy(tmp_path / "copy", "arc", [ARC]), datasets.load_dataset, []

    def from_copy(repository, config, split, cache_dir):
        asked.append((repository, config, split))
        return real(str(copy), config, split=split, cache_dir=str(tmp_path / "cache"))

    monkeypatch.setattr(datasets, "load_dataset", from_copy)
    dataset = load_dataset(TaskSpec("arc", shots=1))
    assert asked == [("allenai/ai2_arc", "ARC-Challenge", split) for split in ("test", "validation")]
    assert dataset.prompt(dataset.items[0], 1) == "Question: What melts?\nAnswer: ice\n\nQuestion: What melts?\nAnswer:"


def test_a_hub_failure_never_falls_back_to_the_starter_pack(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(datasets, "load_dataset", offline)
    with pytest.raises(InspectorError, match=r"allenai/ai2_arc could not be loaded.*local copy"):
        load_dataset(TaskSpec("arc"))


def test_arcs_own_files_with_three_or_five_choices_and_digit_labels(tmp_path):
    def row(labels, answer):
        choices = [{"text": f"choice {label}", "label": label} for label in labels]
        return json.dumps({"id": labels, "question": {"stem": "Which?", "choices": choices}, "answerKey": answer})

    (tmp_path / "ARC-Challenge-Test.jsonl").write_text(
        "\n".join([row("ABC", "C"), row("ABCDE", "E"), row("1234", "2")])
    )
    (tmp_path / "ARC-Challenge-Dev.jsonl").write_text(row("AB", "B"))
    dataset = load_dataset(TaskSpec("arc", (str(tmp_path),), shots=1))
    assert [(len(item.choices), item.answer) for item in dataset.items] == [(3, 2), (5, 4), (4, 1)]
    assert dataset.examples == {"": ["Question: Which?\nAnswer: choice B\n\n"]}


def test_mmlus_own_files_take_examples_from_their_subject(tmp_path):
    for split in "test", "dev":
        (tmp_path / split).mkdir()
        for subject in "anatomy", "world_religions":
            (tmp_path / split / f"{subject}_{split}.csv").write_text(f"{subject} {split}?,None,NA,007,1.0,C\n")
    dataset = load_dataset(TaskSpec("mmlu", (str(tmp_path),), shots=1))
    assert [item.key for item in dataset.items] == ["anatomy/test/0", "world_religions/test/0"]
    options = "\nA. None\nB. NA\nC. 007\nD. 1.0\nAnswer:"
    assert dataset.prompt(dataset.items[1], 1).endswith(
        f"about world religions.\n\nworld_religions dev?{options} C\n\nworld_religions test?{options}"
    )
    with pytest.raises(InspectorError, match="only 1 few-shot"):
        load_dataset(TaskSpec("mmlu", (str(tmp_path),), shots=5))


def test_failed_translations_are_skipped_and_counted(tmp_path):
    good = CASES["mmlu-de-leolm"][0]
    rows = [
        good | {"question_de": ""},
        good | {"choices_de": ["w", "x"]},
        good | {"choices_de": ["w", "", "y", "z"]},
        good,
    ]
    (path := tmp_path / "anatomy_test.json").write_text(json.dumps(rows))
    dataset = load_dataset(TaskSpec("mmlu", (str(path),)))
    assert (dataset.about.skipped, [item.key for item in dataset.items]) == (3, ["anatomy/test/3"])


def test_another_sets_file_is_refused(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(json.dumps(SWAG))
    with pytest.raises(InspectorError, match=r"a\.jsonl, line 1: this is not ARC-Challenge"):
        load_dataset(TaskSpec("arc", (str(path),)))


def test_wikitext_is_the_same_from_the_hub_and_from_the_authors(tmp_path):
    (raw := tmp_path / "wiki.test.raw").write_text(" \n = Title = \n \n Some text . \n")
    copy = hub_copy(
        tmp_path / "copy", "wikitext", [{"text": text} for text in ("", " = Title = \n", "", " Some text . \n")]
    )
    for path in raw, copy:
        assert load_dataset(TaskSpec("wikitext", (str(path),))).items[0].choices == (
            "\n\n = Title = \n\n\n\n\n Some text . \n",
        )


@pytest.mark.parametrize(("task", "count"), [("perplexity", 200), ("choices", 100), ("pairs", 50)])
def test_the_starter_pack_is_parallel(task, count):
    english, german = (load_dataset(TaskSpec(task, language=language)) for language in ("en", "de"))
    assert len(english.items) == len(german.items) == count
    assert english.about.alignment == german.about.alignment
    assert [item.key for item in english.items] == [item.key for item in german.items]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ARC-Easy-Train.jsonl", r"another set than ARC-Challenge: .*ARC-Easy-Train\.jsonl"),
        ("ARC-Easy/test.jsonl", r"another set than ARC-Challenge: ARC-Easy/test\.jsonl"),
        ("ARC-Challenge-Train.jsonl", r"only the training split of ARC-Challenge: ARC-Challenge-Train\.jsonl"),
    ],
)
def test_another_set_or_split_is_not_scored_under_the_tasks_name(tmp_path, name, message):
    write_rows(tmp_path / "arc" / name, [ARC])
    with pytest.raises(InspectorError, match=message):
        load_dataset(TaskSpec("arc", (str(tmp_path / "arc"),)))


def test_the_file_chosen_from_a_folder_is_named(tmp_path):
    for name in "ARC-Easy-Test", "ARC-Challenge-Dev":
        write_rows(tmp_path / f"arc/{name}.jsonl", [ARC | {"id": name}])
    dataset = load_dataset(TaskSpec("arc", (str(tmp_path / "arc"),)))
    assert [item.key for item in dataset.items] == ["ARC-Challenge-Dev"]
    assert dataset.about.notes == ("Scored from arc: ARC-Challenge-Dev.jsonl.",)


def test_okapis_other_languages_are_not_scored_as_german(tmp_path):
    row = CASES["arc-de-okapi"][0] | {"instruction": "Quelle est la cause de la fonte des glaces du nord ?"}
    with pytest.raises(InspectorError, match="is not German"):
        load_dataset(TaskSpec("arc", (str(write_rows(tmp_path / "fr.jsonl", [row] * 9)),)))


def test_lists_in_a_public_sets_csv_are_not_taken_letter_by_letter(tmp_path):
    (path := tmp_path / "anatomy_test.csv").write_text("question,choices,answer\nWhich?,\"['w','x','y','z']\",0\n")
    assert "A. w\nB. x\nC. y\nD. z\n" in load_dataset(TaskSpec("mmlu", (str(path),))).items[0].context


def test_piqas_labels_come_from_the_file_beside(tmp_path):
    write_rows(tmp_path / "authors/dev.jsonl", [{"goal": "How?", "sol1": "So.", "sol2": "Thus."}] * 2)
    selection = TaskSpec("piqa", (str(tmp_path / "authors"),))
    (tmp_path / "authors/dev-labels.lst").write_text("0\n1\n")
    assert [item.answer for item in load_dataset(selection).items] == [0, 1]
    (tmp_path / "authors/dev-labels.lst").write_text("0\n")
    with pytest.raises(InspectorError, match=r"2 rows, and dev-labels\.lst 1 labels"):
        load_dataset(selection)


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Gives a repository's folder in the hub's cache, with no connection."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)

    def snapshot(repository):
        root = tmp_path / "hub" / f"datasets--{repository.replace('/', '--')}"
        (root / "refs").mkdir(parents=True)
        (root / "refs/main").write_text("a" * 40)
        return root / "snapshots" / ("a" * 40)

    return snapshot


def test_blimp_is_babylms_filtered_set_and_loads_offline(cached):
    folder = cached("BabyLM-community/BabyLM-2026-Strict-Evals") / "evaluation_data/full_eval/blimp_filtered"
    write_rows(folder / "verbs.jsonl", [CASES["blimp"][0]])
    assert [item.choices for item in load_dataset(TaskSpec("blimp")).items] == [("Cats sleep.", "Cats sleeps.")]


def test_leolms_mmlu_loads_offline_with_its_examples(cached):
    root = cached("LeoLM/MMLU_de")
    for folder in "data", "val":
        for subject in german_subjects():
            write_parquet(root / folder / f"{subject}-00000-of-00001-ab.parquet", [CASES["mmlu-de-leolm"][0]])
    dataset = load_dataset(TaskSpec("mmlu-de-leolm", shots=1))
    assert [item.key for item in dataset.items] == [f"{subject}/test/0" for subject in german_subjects()]
    assert (len(dataset.examples), dataset.about.held_out) == (57, 0)


def test_unfiltered_ewok_says_that_it_is_not_babylms(tmp_path):
    row = {"Domain": "d", "Context2": "B.", "Target1": "X.", "Target2": "Y."}
    path = write_rows(tmp_path / "core.jsonl", [row | {"Context1": f"{number}."} for number in range(4374)])
    (note,) = load_dataset(TaskSpec("ewok", (str(path),))).about.notes
    assert note == "This data has 8,748 items. BabyLM's score is over its filtered set of 7,618."
