"""A reader guesses once, shows its guess in the result, and refuses what is ambiguous."""

import json
import textwrap

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.bank import frozen, open_bank
from inspector.benchmarks.tasks.loading import load_dataset
from inspector.storage.tables import literal
from inspector.storage.text import read_text

HEADLINES = [
    "Council approves the new bridge after a long debate",
    "Bakers warn that bread will cost more this winter",
    "Is the harbour ready for another storm season?",
    "Museum opens a second wing for modern sculpture",
    "Farmers expect the best apple harvest in a decade",
    "iPad sales fall for the third quarter in a row",
]
UTTERANCES = [
    "the dog runs to the big house",
    "the cat sleeps on the red mat",
    "where did you put the blue cup?",
    "we walked along the old river",
    "they ate all of the warm bread",
    "he reads a book in the garden",
]
FRENCH = "question,A,B,answer\nQuelle est la capitale du Pérou ?,Lima,Quito,A\n"


@pytest.fixture
def load(tmp_path):
    def dataset(task, name, content, encoding="utf-8", **options):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return load_dataset(TaskSpec(task, (str(tmp_path / name),), **options))

    return dataset


def texts(dataset):
    return [item.choices[0] for item in dataset.items]


def notes(dataset):
    return " ".join(dataset.about.notes)


@pytest.mark.parametrize("lines", [HEADLINES, UTTERANCES])
@pytest.mark.parametrize("turn", range(6))
def test_lines_without_full_stops_stay_apart_wherever_the_question_stands(load, lines, turn):
    lines = lines[turn:] + lines[:turn]
    dataset = load("perplexity", "lines.txt", "\n".join(lines))
    assert texts(dataset) == lines
    assert "Each line is one item." in notes(dataset)


def test_the_result_says_that_wrapped_lines_were_rejoined(lm):
    sentence = "The council approved the new bridge after a long debate about what it would cost the town."
    result = lm.bench("perplexity", text=textwrap.fill(sentence, 30))
    assert texts(result.dataset) == [sentence]
    assert "Wrapped lines were rejoined into paragraphs and cut into sentences." in result.notes


def test_articles_are_read_whatever_their_titles_and_the_rest_is_named(tmp_path):
    (folder := tmp_path / "articles/Licenses").mkdir(parents=True)
    titles = ["Copying machines return", "License plates get a new design", "Licenses/Fishing", "Weather"]
    for name in [*(f"{title}.txt" for title in titles), "LICENSE.txt", "Sport.docx", ".draft.txt", ".DS_Store"]:
        (folder.parent / name).write_text(name.removesuffix(".txt"))
    (folder / "Blank.txt").write_text("\n")
    dataset = load_dataset(TaskSpec("documents", (str(folder.parent),)))
    assert texts(dataset) == titles
    assert "Left out of articles: .draft.txt, LICENSE.txt, Sport.docx. Empty files: Blank.txt." in notes(dataset)


@pytest.mark.parametrize(
    "rows",
    [
        "Quelle est la capitale du Pérou ?,Lima,Quito,A",
        "Capital city: Switzerland,Bern,Zürich,A\nLargest city: Sweden,Stockholm,Malmö,A",
        "Author of Das Kapital?,Karl Marx,Otto von Bismarck,A\nComposer of Eine kleine Nachtmusik?,Mozart,von Weber,A",
        "Wie schreef die brief en wie was er toen?,Jan,Piet,A",
        "¿Cuál es la capital y cuál es el río?,Lima,Quito,A",
        "Türkiye'nin en büyük gölü hangisidir?,Van Gölü,Tuz Gölü,A",
    ],
)
def test_german_needs_clear_evidence(load, rows):
    dataset = load("choices", "quiz.csv", f"question,A,B,answer\n{rows}")
    assert dataset.items[0].context.startswith("Question: ")
    assert "language could not be told" in notes(dataset)


def test_any_language_code_is_taken_and_survives_a_bank(load, tmp_path):
    dataset = load("choices", "quiz.csv", FRENCH, language="fr_CA")
    assert (dataset.about.language, dataset.about.edition) == ("fr", "fr (quiz.csv)")
    frozen("french", [dataset]).save(tmp_path / "french.lmbank")
    assert open_bank(tmp_path / "french.lmbank").language == "fr"
    assert texts(load("perplexity", "a.txt", "Hej då. Vi ses.", language="sv")) == ["Hej då.", "Vi ses."]
    assert load("choices", "quiz.csv", FRENCH, language="de-AT").items[0].context.startswith("Frage: ")
    with pytest.raises(InspectorError, match="starter pack is English and German"):
        load_dataset(TaskSpec("choices", language="fr"))
    with pytest.raises(InspectorError, match="Give its code"):
        TaskSpec("choices", language="French")


def test_a_comma_that_may_be_text_is_named(load):
    header = "sentence_good,sentence_bad,paradigm\n"
    with pytest.raises(InspectorError, match=r"line 2: “Yes, he sings\.” could be one cell or two"):
        load("pairs", "a.csv", header + "Yes, he sings.,Yes he sing.\n")
    dataset = load("pairs", "a.csv", header + '"Yes, he sings.", Yes he sing.,verbs\nHe is., He are., verbs\n')
    assert [item.choices for item in dataset.items] == [("Yes, he sings.", "Yes he sing."), ("He is.", "He are.")]


def test_short_rows_are_named(load):
    dataset = load("pairs", "a.csv", "sentence_good,sentence_bad,paradigm\nI am.,I is.,verbs\nHe is.,He are.\n")
    assert "last columns were taken as empty: a.csv, line 3." in notes(dataset)


@pytest.mark.parametrize(
    ("question", "choices", "mark"),
    [("Was ist die Hälfte von 5?", ("2,5", "2500"), "comma"), ("What is the half of 5?", ("2.5", "2500"), "point")],
)
def test_excels_numbers_are_written_as_the_questions_language_has_them(tmp_path, question, choices, mark):
    book = openpyxl.Workbook()
    book.active.append(["question", "A", "B", "answer"])
    book.active.append([question, 2.5, 2500, "A"])
    book.active["C2"].number_format = "#,##0"
    book.create_sheet("Week 2").append(["questoin", "A", "B", "answer"])
    book.save(tmp_path / "a.xlsx")
    dataset = load_dataset(TaskSpec("choices", (str(tmp_path / "a.xlsx"),)))
    assert dataset.items[0].choices == choices
    assert f"decimal {mark}" in notes(dataset)
    assert "left out: Week 2." in notes(dataset)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "<!-- saved from url -->\n<p>Hi.</p>"),
        ("a.rtf", r"{\rtf1 Hi.}"),
        ("a.txt", r"{\rtf1 Hi.}"),
        ("a.html", "<p>Hi.</p>"),
        ("a.txt", "<!DOCTYPE html>Hi."),
    ],
)
def test_markup_is_not_scored(load, name, content):
    with pytest.raises(InspectorError, match="Save it as plain text"):
        load("perplexity", name, content)


def test_headlines_that_begin_with_small_brands_stay_apart(load):
    lines = [
        "Markets fall as U.S. data disappoints investors",
        "eBay shares jump after strong quarter results",
        "iPhone sales slow in China, analysts say again",
        "Who will win the race for the White House?",
    ]
    assert texts(load("perplexity", "news.txt", "\n".join(lines))) == lines


@pytest.mark.parametrize(("start", "end"), [(b"", b"Ein Caf\xe9."), (b"", b"Gr\xc3"), (b"\xef\xbb\xbf", b"Caf\xe9.")])
def test_utf_8_with_a_damaged_character_is_not_taken_for_windows_1252(tmp_path, start, end):
    (path := tmp_path / "a.txt").write_bytes(start + 50 * "Die Bären überqueren die Straße.\n".encode() + end)
    with pytest.raises(InspectorError, match="is UTF-8 with a damaged character in line 51"):
        read_text(path, 1)


def test_cyrillic_utf_16_without_its_mark_is_not_taken_for_ascii(load):
    lines = ["Государственное предприятие производит оборудование.", "Правительство рассматривает предложение."]
    assert texts(load("perplexity", "a.txt", "\n".join(lines), "utf-16-le")) == lines


@pytest.mark.parametrize("name", ["CorrectAnswer", "correct option"])
def test_the_explicit_answer_column_may_be_spelt_otherwise(load, name):
    assert load("choices", "a.csv", f"question,A,B,answer,{name}\nWho barks?,dog,cat,B,A").items[0].answer == 0


def test_the_explicit_answer_column_wins(load):
    rows = "Who barks?,dog,cat,B,A\nWho meows?,dog,cat,B,B\n"
    dataset = load("choices", "a.csv", f"question,A,B,answer,correct answer\n{rows}")
    assert [item.answer for item in dataset.items] == [0, 1]
    assert "“correct_answer” was taken for the answer, not “answer”" in notes(dataset)
    with pytest.raises(InspectorError, match="line 2: “answer” and “gold” could both be the answer"):
        load("choices", "a.csv", f"question,A,B,answer,gold\n{rows}")


def test_a_row_that_lacks_the_chosen_column_takes_no_other(load):
    record = {"question": "Who barks?", "choices": ["dog", "cat"], "answer": "B"}
    with pytest.raises(InspectorError, match="item 2: it has no answer"):
        load("choices", "a.json", json.dumps([record | {"correct_answer": "A"}, record]))


@pytest.mark.parametrize(
    ("name", "separator", "encoding", "named"),
    [
        ("a.csv", ";", "cp1252", "Windows-1252"),
        ("a.txt", "\t", "utf-16", "UTF-16"),
        ("a.csv", ";", "utf-16-le", "UTF-16"),
    ],
)
def test_windows_encodings_are_read_and_named(load, name, separator, encoding, named):
    content = "Frage;A;B;Antwort\r\nWas ist größer als 3’?;2,5;3,5;B\r\n".replace(";", separator)
    dataset = load("choices", name, content, encoding)
    assert dataset.items[0][1:4] == ("Frage: Was ist größer als 3’?\nAntwort:", ("2,5", "3,5"), 1)
    assert f"{name} was read as {named}." in notes(dataset)


def test_utf_16_without_its_mark_is_not_taken_for_utf_8(load):
    dataset = load("perplexity", "a.txt", "The dog barks.\r\nThe cat sleeps.\r\n", "utf-16-le")
    assert texts(dataset) == ["The dog barks.", "The cat sleeps."]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.text("aB,€→😀北é\u200b\x1b\xad\n Ã§ж", max_size=30), st.integers(0, 8))
def test_valid_utf_8_is_never_read_as_something_else(tmp_path, text, characters):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert read_text(tmp_path / "a.txt", 1) == text
    assert read_text(tmp_path / "a.txt", 1, characters) == text[:characters]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_start_of_a_file_never_ends_within_a_character(tmp_path, encoding):
    text = "A smile 😀 and a wink 😉 from Köln. " * 9
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert [read_text(tmp_path / "a.txt", 1, count) for count in range(60)] == [text[:count] for count in range(60)]


@pytest.mark.parametrize("cell", ["['dog', 'cat']", "['dog' 'cat']"])
def test_lists_that_pandas_wrote_are_lists(load, cell):
    dataset = load("choices", "a.csv", f'question,choices,answer\nWho barks?,"{cell}",0\n')
    assert dataset.items[0][2:4] == (("dog", "cat"), 0)
    assert "counted from 0" in notes(dataset)
    assert literal(cell) == ["dog", "cat"]


def test_an_object_around_pairs_is_unwrapped(load):
    content = json.dumps({"data": [{"sentence_good": "I am.", "sentence_bad": "I is."}]})
    assert load("pairs", "a.json", content).items[0].choices == ("I am.", "I is.")


@pytest.mark.parametrize("task", ["choices", "pairs", "arc"])
@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "Title\ngut;mies\nx;y\n"), ("a.json", '[{"gut": 1, "mies": 2}]')]
)
def test_a_refusal_lists_the_columns(load, task, name, content):
    with pytest.raises(InspectorError, match="The columns found are “gut”, “mies”"):
        load(task, name, content)
