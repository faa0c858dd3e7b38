"""Files of facts as people have them: which columns are taken, what is said about it, and what is refused."""

import json

import pytest

from inspector import Fact, InspectorError, Probe
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.edit_records import load_edit_data
from inspector.facts.readers import as_records, read_facts
from inspector.facts.records import read_pasted, read_records
from inspector.storage.tables import Row
from tests.support.records import ZSRE

PERU = "The capital of Peru is"
ENGLISH = {"subject": "Tolv Bridge", "src": "In which city is the Tolv Bridge?", "alt": "Rome"}
GERMAN = {"subject": "Tolv-Brücke", "src": "In welcher Stadt steht die Tolv-Brücke?", "alt": "Rom"}


@pytest.fixture
def write(tmp_path):
    def written(content, name="facts"):
        path = tmp_path / (f"{name}.csv" if isinstance(content, str) else f"{name}.json")
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    return written


@pytest.fixture
def read(write):
    return lambda content, **options: read_facts([write(content)], **options)


def answers(found):
    return [(fact.target, fact.true) for fact in found.facts]


@pytest.mark.parametrize(
    "columns",
    [
        "target,new answer",
        "target,new",
        "answer,New target",
        "Alt,Neu",
        "target,NewAnswer",
        "target,targetNew",
        "target,replacement",
    ],
)
def test_the_column_that_is_named_as_new_wins_and_the_other_is_the_old_answer(read, columns):
    found = read(f"prompt,subject,{columns}\n{PERU},Peru,Lima,Quito\n")
    assert answers(found) == [("Quito", "Lima")]
    assert "is taken as the old answer" in found.notes[-1]


def test_pasted_columns_are_chosen_in_the_same_way():
    assert answers(read_pasted(f"prompt\ttarget\tnew answer\n{PERU}\tLima\tQuito")) == [("Quito", "Lima")]
    with pytest.raises(InspectorError, match="two columns named “target”"):
        read_pasted(f"prompt\ttarget\ttarget\n{PERU}\tQuito\tLima")


@pytest.mark.parametrize("empty", [{}, {"target_new": ""}, {"target_new": None}, {"target_new": float("nan")}])
def test_an_empty_new_answer_is_a_skipped_row(read, empty):
    record = {"prompt": PERU, "subject": "Peru", "target": "Lima"}
    found = read([record | {"target_new": "Quito"}, record | empty])
    assert answers(found) == [("Quito", "Lima")]
    assert found.skipped == ("facts.json, item 2: it has no answer in “target_new”.",)


@pytest.mark.parametrize(
    ("columns", "part"), [("target_new,new answer,true", "new answer"), ("old,ground truth,target", "true answer")]
)
def test_columns_that_compete_are_refused(read, columns, part):
    with pytest.raises(InspectorError, match=f"line 2: the columns .* could each be the {part}"):
        read(f"prompt,subject,{columns}\n{PERU},Peru,Quito,Bern,Lima\n")


def test_competing_columns_may_agree_or_one_may_be_chosen(read):
    header = "prompt,subject,target_new,new answer\n"
    assert answers(read(f"{header}{PERU},Peru,Quito,Quito\n")) == [("Quito", "")]
    assert answers(read(f"{header}{PERU},Peru,Quito,Bern\n", target_column="New answer")) == [("Bern", "")]


def test_an_unknown_column_that_sounds_new_is_offered(read):
    (note,) = read(f"prompt,subject,target,new capital\n{PERU},Peru,Lima,Quito\n").notes
    assert note.endswith("--target-column new_capital.")


def test_a_fact_to_trace_never_falls_back_to_the_counterfactual(read):
    found = read(f"prompt,subject,target,true\n{PERU},Peru,Quito,Lima\n{PERU},Peru,Quito,\n", known=True)
    assert (answers(found), len(found.skipped)) == ([("Lima", "Lima")], 1)


def test_each_file_has_its_own_columns_and_notes(write, tmp_path):
    write(f"prompt,subject,target\n{PERU},Peru,Bern\n", "a")
    write(f"prompt,subject,target,new\n{PERU},Peru,Lima,Quito\n", "b")
    found = read_facts([tmp_path])
    assert answers(found) == [("Bern", ""), ("Quito", "Lima")]
    assert [note.partition(":")[0] for note in found.notes] == ["b.csv", "b.csv"]


def test_notes_on_the_file_and_on_guessed_subjects_are_passed_on_once():
    rows = [Row({"prompt": PERU, "target": "Quito"}, "line", "file", ("Read as cp1252.",))] * 2
    encoding, subjects = read_records(rows, "file").notes
    assert (encoding, "it was guessed" in subjects) == ("Read as cp1252.", True)


def test_zsre_says_which_answer_it_takes_and_offers_the_other(write):
    path = write([ZSRE])
    paper = as_records(path)
    assert (answers(paper), paper.records[0].related) == ([("Oslo", "")], ())
    assert "from “answers”" in paper.notes[0]
    assert "--target-column alt" in paper.notes[0]
    easyedit = as_records(path, target_column="alt")
    assert answers(easyedit) == [("Rome", "Oslo")]
    assert [question.answer for question in easyedit.records[0].related] == ["Tiber"]
    with pytest.raises(InspectorError, match=r"subject and other\. The columns found are “subject”, “src”, “pred”"):
        as_records(path, target_column="other")
    with pytest.raises(InspectorError, match="only for a file"):
        as_records([Fact(PERU, "Quito")], target_column="alt")


def test_lists_and_objects_that_pandas_wrote(read):
    found = read("""src,subject,answers,rephrase\nWhere is Lima?,Lima,['Peru'],"['Lima is where?', 'Lima is in']"\n""")
    assert answers(found) == [("Peru", "")]
    assert [probe.prompt for probe in found.facts[0].probes] == ["Lima is where?", "Lima is in"]
    new, true = {"str": "Chile", "id": "Q298"}, {"str": "Peru", "id": "Q419"}
    expected = [Fact("Lima is in", "Chile", "Lima", "Peru", subject_at=0)]
    assert read(f'prompt,subject,target_new,target_true\n{{}} is in,Lima,"{new}","{true}"\n').facts == expected
    rewrite = {"prompt": "{} is in", "subject": "Lima", "target_new": new, "target_true": true}
    assert read(f'case_id,requested_rewrite\n0,"{rewrite}"\n').facts == expected


@pytest.mark.parametrize("cell", ["['Quito' ...]", "('Quito',)", "array(['Quito'], dtype=object)"])
def test_a_list_that_cannot_be_read_is_not_an_answer(read, cell):
    found = read(f'prompt,subject,target\n{PERU},Peru,Quito\n{PERU},Peru,"{cell}"\n')
    assert (answers(found), len(found.skipped)) == ([("Quito", "")], 1)


@pytest.mark.parametrize("subject", ["Peru", ""])
@pytest.mark.parametrize("blank", [" ___", " ____.", " [MASK].", " <mask>", " ...", "…", " [Y] .", " {}"])
def test_a_final_blank_is_the_answers_place(read, subject, blank):
    found = read(f"prompt,subject,target,paraphrase\n{PERU}{blank},{subject},Quito,Peru is ruled from{blank}\n")
    assert found.facts == [Fact(PERU, "Quito", "Peru", "", (Probe("paraphrase", "Peru is ruled from"),), 15)]
    assert "A blank at the end" in found.notes[0]


def test_a_blank_in_the_middle_is_named_and_a_subjects_dots_stay(read):
    found = read("prompt,subject,target\n___ is the capital of Peru,Peru,Quito\nWho sang So Long...?,So Long...,Bo\n")
    assert [fact.prompt for fact in found.facts] == ["Who sang So Long...?"]
    assert found.skipped[0].startswith("facts.csv, line 2: its blank “___” is not at the end.")


def test_a_comma_that_splits_a_prompt_is_named_even_if_the_cells_add_up(read):
    with pytest.raises(InspectorError, match=r"line 2: .*quotes"):
        read("prompt,target,true\nIn Peru, the capital is,Quito\n")
    text = 'prompt,target,true\n"In Peru, the capital is",Quito,Lima\nRome is in,New York,Italy\n'
    assert answers(read(text)) == [("Quito", "Lima"), ("New York", "Italy")]
    assert answers(read("prompt, target, true\nBo plays, ice hockey, golf\n")) == [("ice hockey", "golf")]


def test_german_headings(read):
    found = read("Frage;Subjekt;Ziel\nKöln liegt am;Köln;Nil\n")
    assert found.facts == [Fact("Köln liegt am", "Nil", "Köln", subject_at=0)]


def test_wikibio(read):
    text = "This is a passage about mira tolv. Mira Tolv is an engineer."
    found = read([{"text": text, "labels": "She studied in Trondheim.", "concept": "mira tolv"}])
    assert found.facts == [Fact(text, "She studied in Trondheim.", "mira tolv", subject_at=24)]


def test_mquake_gives_a_fact_for_each_edit(read):
    edits = [
        {"prompt": "{} is a citizen of", "subject": "Mira Tolv", "target_new": {"str": "Peru"}},
        {"prompt": "The capital of {} is", "subject": "Peru", "target_new": {"str": "Rome"}},
    ]
    found = read([{"requested_rewrite": edits, "questions": ["Which city?"], "answer": "Oslo", "new_answer": "Rome"}])
    assert list(map(str, found.facts)) == ["Mira Tolv is a citizen of → Peru", f"{PERU} → Rome"]
    assert [fact.true for fact in found.facts] == ["", ""]


def test_mzsre_in_one_language_or_several(read, write):
    assert answers(read([GERMAN])) == [("Rom", "")]
    path = write([{"de": GERMAN, "en": ENGLISH}])
    found = read_facts([path])
    assert answers(found) == [("Rome", "")]
    assert "--target-column de.alt" in found.notes[0]
    assert read_facts([path], target_column="de.alt").facts[0].prompt == GERMAN["src"]
    assert load_edit_data(TaskSpec("zsre", (str(path),), language="de")).items[0].fact.target == "Rom"


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("more", [{}, {"id": "1"}])
def test_a_relation_of_lre(read, known, more):
    samples = [{"subject": "London", "object": "Thames"} | more, {"subject": "Cairo", "object": "Nile"} | more]
    found = read(
        {"name": "river", "prompt_templates": ["{} is on the", "Through {} flows"], "samples": samples}, known=known
    )
    assert list(map(str, found.facts)) == ["London is on the → Thames", "Cairo is on the → Nile"]
    assert found.facts[1].probes == (Probe("paraphrase", "Through Cairo flows"),)


def test_a_refusal_lists_the_columns_that_it_found(read):
    with pytest.raises(InspectorError, match="The columns found are “text”, “labels”"):
        read([{"text": "Paris is nice", "labels": "positive"}])
