import datetime
import json
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from inspector import InspectorError
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks import loading
from inspector.benchmarks.tasks.loading import load_dataset
from inspector.storage import tables

HEADER = ["question", "A", "B", "C", "answer"]
ROWS = [
    ["What is the spy's number?", "007", "7", "None", "A"],
    ["What is left, in the end; if anything?", "NA", "null", "", "B"],
    ['What is the "größte" of the three?', "1.50", "=A1", "true", "C"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
EXPECTED = [
    ("Question: What is the spy's number?\nAnswer:", ("007", "7", "None"), 0),
    ("Question: What is left, in the end; if anything?\nAnswer:", ("NA", "null"), 1),
    ('Question: What is the "größte" of the three?\nAnswer:', ("1.50", "=A1", "true"), 2),
]


def delimited(rows, separator=",", end="\n"):
    return "".join(separator.join('"' + cell.replace('"', '""') + '"' for cell in row) + end for row in rows)


def workbook(path, rows, formats=()):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Quiz")
    for row in rows:
        sheet.append(row)
    for cell in (cell for row in sheet.rows for cell in row if isinstance(cell.value, str)):
        cell.data_type = "s"
    for address, number_format in formats:
        sheet[address].number_format = number_format
    book.save(path)
    return path


def read(path, content=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [item[1:4] for item in load_dataset(TaskSpec("choices", (str(path),))).items]


GERMAN_EXCEL = "\ufeffMein Quiz;;;;\r\n;;;;\r\n" + delimited(
    [["FRAGE ", "a", "b", "c", "Antwort"], ROWS[0], [""] * 5, *ROWS[1:]], ";", "\r\n"
)
FILES = {
    "clean.csv": delimited([HEADER, *ROWS]),
    "german.CSV": GERMAN_EXCEL,
    "tabs.tsv": delimited([HEADER, *ROWS], "\t").replace(" ", "\xa0"),
    "hinted.csv": "sep=;\n"
    + delimited([["Question", "Option 1", "Option 2", "Option 3", "Correct answer"], *ROWS], ";"),
    "list.json": json.dumps(RECORDS, indent=2).replace('"1.50"', "1.50"),
    "wrapped.json": json.dumps({"title": "Quiz", "questions": RECORDS}),
    "lines.jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "listed.jsonl": "\n".join(json.dumps({"Question": q, "choices": c, "answer": "ABC".index(a)}) for q, *c, a in ROWS),
}


@pytest.mark.parametrize("name", FILES)
def test_every_text_form_gives_the_same_items(tmp_path, name):
    assert read(tmp_path / name, FILES[name]) == EXPECTED


def test_excel_and_parquet_give_the_same_items(tmp_path):
    assert read(workbook(tmp_path / "quiz.xlsx", [["My quiz"], [], HEADER, *ROWS])) == EXPECTED
    parquet.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "quiz.parquet")
    assert read(tmp_path / "quiz.parquet") == EXPECTED


def test_excels_numbers_read_as_they_are_shown(tmp_path):
    rows = [[*HEADER, "written"], ["Which?", 7, 0.5, 0.1 + 0.2, "A", datetime.date(2020, 1, 2)]]
    assert read(workbook(tmp_path / "a.xlsx", rows, [("B2", "000"), ("C2", "0%")]))[0][1] == ("007", "50%", "0.3")
    rows[1][1] = datetime.date(2020, 1, 2)
    with pytest.raises(InspectorError, match=r"a\.xlsx, sheet Quiz, row 2: .*B2 as a date"):
        read(workbook(tmp_path / "a.xlsx", rows))


@pytest.mark.parametrize(
    ("answers", "expected"),
    [(["b", "(c)"], [1, 2]), (["0", "2"], [0, 2]), (["1", "3"], [0, 2]), (["Y", "z"], [1, 2]), (["A", "z"], [0, 2])],
)
def test_the_answer_column_is_read_in_the_one_way_that_fits(tmp_path, answers, expected):
    content = delimited([HEADER, *(["Which?", "x", "y", "z", answer] for answer in answers)])
    assert [item[2] for item in read(tmp_path / "a.csv", content)] == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            'question,A,B,answer\n"Two\nlines",x,y,A\n\nWhich?,x,y,E\n',
            r"a\.csv, line 5: the answer “E” is none",
        ),
        ("a.csv", "question,A,B,C,answer\nWhich?,x,y,z,1\n", "line 2: .*counted from 0 or a number counted from 1"),
        ("a.csv", "question,A,B,C,answer\nVitamin?,C,B,A,C\n", "a letter or the choice's text"),
        ("a.csv", "question,A,B,answer\nWhich, then?,x,y,A\n", "line 2: it has more cells"),
        ("a.csv", "question,A,B,answer\n,x,y,A\n", "line 2: it has no question"),
        ("a.csv", "question,A,B,answer\nWhich?,x,,A\n", "line 2: it has fewer than two"),
        ("a.csv", "question,A,A,answer\nWhich?,x,y,A\n", "two columns named “a”"),
        ("a.csv", "Which?,x,y,A\n", "no header row with the columns question"),
        ("a.csv", "question,A,B,answer\n", "nothing to score"),
        ("a.csv", "question,A,B,answer\nGröße?,x,y,A".encode("utf-32"), "not text in UTF-8"),
        ("a.jsonl", json.dumps(RECORDS[0]) + "\n\n{broken\n", r"a\.jsonl, line 3: it is not valid JSON"),
        ("a.json", json.dumps([RECORDS[0], 5]), r"a\.json, item 2"),
        ("a.xlsx", "no workbook", "cannot be read as an Excel"),
        ("a.parquet", "no table", "cannot be read as Parquet"),
        ("a.pdf", "", "Save it as .csv"),
    ],
)
def test_bad_rows_are_named_by_file_and_line(tmp_path, name, content, message):
    with pytest.raises(InspectorError, match=message):
        read(tmp_path / name, content)


def test_quotes_in_plain_tsv_are_text(tmp_path):
    questions = ['"To be is from?', '"Hamlet" is by?', 'Is a 12" ruler long?']
    content = "\n".join(["question\tA\tB\tanswer", *(f"{question}\tx\ty\tA" for question in questions)])
    assert [item[0] for item in read(tmp_path / "a.tsv", content)] == [
        f"Question: {each}\nAnswer:" for each in questions
    ]
    with pytest.raises(InspectorError, match=r"line 2: .*quotes do not pair up"):
        read(tmp_path / "a.csv", content.replace("\t", ","))


def test_passages_gaps_and_digit_labels_are_kept(tmp_path):
    expected = [("It is z.\nQuestion: Which?\nAnswer:", ("x", "y", "z"), 2)]
    assert read(tmp_path / "a.csv", "context,question,A,B,D,answer\nIt is z.,Which?,x,y,z,D") == expected
    record = {"question": "Which?", "choices": {"text": ["x", "y"], "label": ["1", "2"]}, "answerKey": "2"}
    assert read(tmp_path / "a.json", json.dumps([record]))[0][2] == 1


def test_a_formula_without_a_value_is_named(tmp_path):
    book = openpyxl.Workbook()
    for row in HEADER, ["Which?", "x", "y", "=1+1", "A"]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InspectorError, match="formula in D2"):
        read(tmp_path / "a.xlsx")


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MAX_ITEMS", 2)
    with pytest.raises(InspectorError, match="limit of 2 items"):
        read(tmp_path / "a.csv", FILES["clean.csv"])
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(tables.MAX_MB * 10**6 + 1)
    with pytest.raises(InspectorError, match="limit of 500 MB"):
        read(tmp_path / "big.csv")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.sampled_from(sorted(FILES)), st.integers(0, 400), st.integers(0, 9), st.text('"{}[],;\n\\0aA\0', max_size=3))
def test_damage_gives_a_message_or_sound_items(tmp_path, name, position, removed, junk):
    with suppress(InspectorError):
        for _, choices, answer in read(
            tmp_path / name, FILES[name][:position] + junk + FILES[name][position + removed :]
        ):
            assert all(choices)
            assert 0 <= answer < len(choices) > 1
