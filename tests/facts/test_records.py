import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inspector import Fact, InspectorError, Probe
from inspector.facts.examples import examples
from inspector.facts.readers import read_facts
from inspector.facts.records import bundled, read_pasted
from inspector.text.subjects import occurrences
from tests.conftest import shared
from tests.support.records import BASE, FLAT, KNOWEDIT, ORIGINAL

PARAPHRASE, NEIGHBOUR = Probe("paraphrase", "Łódź lies in"), Probe("neighbour", "Kraków is in", "Poland")
EXPECTED = Fact("So Łódź is in", "Peru", "Łódź", "Poland", (PARAPHRASE, NEIGHBOUR), 3)


def read(tmp_path, content, name="facts.json"):
    (path := tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), newline="")
    return read_facts([path])


@pytest.mark.parametrize("record", [ORIGINAL, FLAT])
def test_the_published_schemas(tmp_path, record):
    assert read(tmp_path, [record]).facts == read(tmp_path, record).facts == [EXPECTED]


@pytest.mark.parametrize(
    "record",
    [
        KNOWEDIT,
        KNOWEDIT | {"locality": {"Relation_Specificity": {"prompt": ["Łódź is known for"], "ground_truth": ["film"]}}},
        KNOWEDIT | {"locality": str(KNOWEDIT["locality"]), "portability": str(KNOWEDIT["portability"])},
        BASE
        | {"locality_prompt": "Łódź is known for", "locality_ground_truth": "film"}
        | {"portability_prompt": "In Łódź people speak", "portability_ground_truth": "Spanish"},
    ],
)
def test_questions_about_the_same_subject_are_not_neighbours(tmp_path, record):
    (found,) = read(tmp_path, [record]).records
    assert found.fact.probes == (PARAPHRASE,)
    assert [(question.kind, question.prompt, question.answer) for question in found.related] == [
        ("locality", "Łódź is known for", "film"),
        ("portability", "In Łódź people speak", "Spanish"),
    ]


def test_zsre_takes_the_first_answer_and_asks_its_unrelated_question(tmp_path):
    record = {"subject": "Lima", "src": "Where is Lima?", "rephrase": "Lima is where?", "answers": ["Peru", "PE"]}
    (fact,) = read(tmp_path, [record | {"alt": "Chile", "loc": "nq question: who", "loc_ans": "me"}]).facts
    assert (fact.target, fact.true, fact.probes[1]) == ("Peru", "", Probe("neighbour", "nq question: who?", "me"))


@pytest.mark.parametrize(
    "text",
    [
        "prompt,subject,target,true,paraphrase,neighbour\nSo Łódź is in,Łódź,Peru,Poland,Łódź lies in,Kraków is in\n",
        "\ufeffMy facts;;\r\n\r\nPROMPT;Subject;New answer;Old answer;Paraphrase 1;Paraphrase 2;Neighbors\r\n;;;;;;\r\n"
        "So {} is in ;Łódź; Peru;Poland;Łódź lies in;;Kraków is in\r\n",
        'prompt\ttarget\ttrue\tparaphrases\tneighbours\nSo Łódź is in\tPeru\tPoland\t"\nŁódź lies in\n"\tKraków is in',
    ],
)
def test_a_users_table_however_it_is_saved(tmp_path, text):
    assert read(tmp_path, text, "facts.csv").facts == [EXPECTED]


def test_a_placeholder_marks_the_occurrence_and_other_braces_stay(tmp_path):
    rewrite = ORIGINAL["requested_rewrite"] | {"prompt": "Łódź? {} {1} is in"}
    (fact,) = read(tmp_path, [ORIGINAL | {"requested_rewrite": rewrite}]).facts
    assert (fact.prompt, fact.subject_at) == ("Łódź? Łódź {1} is in", 6)


def test_a_line_break_in_one_paraphrase_is_part_of_it(tmp_path):
    (fact,) = read(tmp_path, [FLAT | {"rephrase_prompt": "Notes\n\nŁódź lies in"}]).facts
    assert fact.of_kind("paraphrase") == [Probe("paraphrase", "Notes\n\nŁódź lies in")]


@pytest.mark.parametrize(
    "columns",
    [
        "neighbour 1,neighbour 2,neighbour answer 2\n{0},Lyon is in,Bonn is in,Germany",
        "neighbour 1,neighbour 2,neighbour 2 answer\n{0},Lyon is in,Bonn is in,Germany",
        'neighbours,neighbour answer\n{0},"Lyon is in\nBonn is in","\nGermany"',
        """neighbours,neighbour answers\n{0},"['Lyon is in', 'Bonn is in']","[""France"", ""Germany""]\"""",
    ],
)
def test_each_neighbour_gets_its_own_answer_and_paraphrases_the_subject(tmp_path, columns):
    text = "prompt,subject,target,true,paraphrase," + columns.format("{} is in,Paris,Peru,France,{} lies in")
    (fact,) = read(tmp_path, text, "facts.csv").facts
    expected = [("Paris lies in", ""), ("Lyon is in", "France"), ("Bonn is in", "Germany")]
    assert [(probe.prompt, probe.answer) for probe in fact.probes] == expected


@pytest.mark.parametrize(
    "text",
    ["So {} is in\tRome\tPeru\r\n\r\n", "So Rome is in\tPeru", "Prompt\tTarget\tSubject\nSo Rome is in\tPeru\tRome"],
)
def test_pasted_rows_go_by_their_header_if_they_have_one(text):
    assert read_pasted(text.replace("So ", "so ")).facts == [Fact("so Rome is in", "Peru", "Rome", subject_at=3)]


def test_bad_rows_are_counted_and_named(tmp_path):
    text = "prompt,subject,target\nRome is in,Rome,Peru\nRome is in,Paris,Peru\nRome is in,Rome,\nthe sky is,,red\n"
    found = read(tmp_path, text, "facts.csv")
    assert [fact.probes for fact in found.facts] == [None]
    assert [reason.split(":")[0] for reason in found.skipped] == [f"facts.csv, line {line}" for line in (3, 4, 5)]
    with pytest.raises(InspectorError, match="no header row with the columns prompt"):
        read(tmp_path, "a,b\n1,2\n", "facts.csv")
    with pytest.raises(InspectorError, match="holds no facts"):
        read(tmp_path, [{"sentence": "Hello"}])


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["str", "prompt", "x"]), inner),
    max_leaves=4,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.sampled_from([ORIGINAL, FLAT, KNOWEDIT]), st.sampled_from(sorted({*ORIGINAL, *FLAT, *KNOWEDIT})), JSON)
def test_a_damaged_record_never_costs_the_others(tmp_path, record, field, value):
    found = read(tmp_path, [record | {field: value}, FLAT])
    assert found.facts[-1] == EXPECTED
    assert len(found.facts) + len(found.skipped) >= 2  # a damaged record may list several edits


def test_the_starter_pack_is_whole_and_covers_the_examples():
    records = bundled()
    assert (len({fact.subject for fact in records.facts}), records.skipped) == (60, ())
    for fact, references, *_ in records.records:
        assert references
        assert fact.true not in ("", fact.target)
        assert {probe.kind for probe in fact.probes} == {"paraphrase", "neighbour", "generation"}
        assert all(
            bool(occurrences(probe.prompt, fact.subject)) == (probe.kind != "neighbour") for probe in fact.probes
        )
    assert {example.prompt for example in examples() if example.opens or example is examples()[0]} <= {
        fact.prompt for fact in records.facts
    }


@pytest.mark.parametrize(
    ("folder", "count"), [("counterfact", 1351), ("counterfact_flat", 2000), ("zsre", 1037), ("knowedit", 1068)]
)
def test_the_public_files_are_read_whole(folder, count):
    found = read_facts([shared(f"data/{folder}")])
    assert (len(found.facts), found.skipped) == (count, ())
    assert len({len(fact.of_kind("paraphrase")) for fact in found.facts}) == 1
    for record in found.records:
        others = record.related if folder == "knowedit" else record.fact.of_kind("neighbour")
        assert record.fact.of_kind("paraphrase")
        assert others[0].answer
