import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.loading import load_dataset
from inspector.storage.paths import resource
from inspector.text import sentences
from inspector.text.language import clear_language
from tests.conftest import shared

SENTENCES = {
    "de": [
        "Im 19. Jahrhundert wuchs die Stadt schnell.",
        "Am 3. Oktober kam Dr. Müller z. B. mit ca. 20 Leuten.",
        "Friedrich II. starb 1786.",
        "Sie traf in der 89. Minute, also kurz vor Schluss.",
        "Das kostet 3 Mio. Euro und steht in Abs. 3 des Vertrags.",
        "Stimmt das wirklich?",
        "Er sagte: „Ich komme morgen.“",
        "Die Nord-Süd-Bahn fährt seit 1990.",
        "Danach war Ruhe.",
    ],
    "en": [
        "Mr. Smith met Dr. Jones at 3 p.m. on Friday.",
        "The U.S. economy grew by 2.5% last year.",
        "Was that enough?",
        'She said, "It was a well-known risk."',
        "J. K. Lane, who lives in St. Louis, disagreed with all of them.",
        "Nobody else spoke.",
    ],
}


def split_sentences(text, *options):
    return list(sentences.cut_sentences([text], *options).sentences)


@pytest.mark.parametrize("language", SENTENCES)
@pytest.mark.parametrize("width", [30, 47, 72, 80, 10_000])
def test_paragraphs_split_alike_however_they_are_wrapped(language, width):
    paragraph = textwrap.fill(" ".join(SENTENCES[language]), width)
    text = f"A Title\n\n{paragraph}\n\n{paragraph}\n".replace("\n", "\r\n")
    assert clear_language(text) == language
    assert split_sentences(text, language) == ["A Title", *SENTENCES[language] * 2]


@pytest.mark.parametrize("language", SENTENCES)
def test_one_sentence_a_line_is_taken_as_it_is(language):
    lines = resource(f"starter/sentences.{language}.txt").read_text(encoding="utf-8").splitlines()
    lines[3:3] = ["A headline without a stop", "Yes. Two in one line."]
    assert split_sentences("\n".join(lines), language) == lines
    assert "Yes." in split_sentences("\n".join(lines), language, "sentences")


def test_headlines_are_not_a_wrapped_paragraph():
    lines = [
        "Council backs new bridge",
        "Storm closes three roads",
        "Prices fall at long last",
        "Is this the end of it?",
    ]
    assert split_sentences("\n".join(lines), "en") == lines


def test_lower_case_and_hyphenation():
    assert split_sentences("this is lower. so is this.", "en") == ["this is lower.", "so is this."]
    assert split_sentences("Heute tagt die Ver-\nsammlung der Nord-\nSüd-Bahn.", "de") == [
        "Heute tagt die Versammlung der Nord-Süd-Bahn."
    ]


@pytest.mark.parametrize("text", ["Ich habe heute keine Zeit.", "Hauptstadt Österreichs? Wer schrieb Faust?"])
def test_short_german(text):
    assert clear_language(text) == "de"


def test_two_languages_are_not_pooled(tmp_path):
    for language in SENTENCES:
        (tmp_path / f"{language}.txt").write_text(" ".join(SENTENCES[language]), encoding="utf-8")
    with pytest.raises(InspectorError, match=r"de\.txt is German and .*en\.txt is English"):
        load_dataset(TaskSpec("perplexity", (str(tmp_path),)))


def test_one_endless_paragraph():
    assert split_sentences(" ".join(SENTENCES["de"] * 40), "de") == SENTENCES["de"] * 40


@given(st.text('aB .!?"„“()\n-1ȸ♬∯', max_size=60), st.sampled_from(["en", "de"]))
def test_no_text_is_lost(text, language):
    assert "".join("".join(split_sentences(text, language)).split()) == "".join(text.split())


def test_a_folder_of_articles(tmp_path):
    (tmp_path / "news").mkdir()
    for name, text in {
        "news/b.TXT": "Second one. Third one.",
        "a.md": "First one",
        "README.md": "No.",
        "x.png": "",
    }.items():
        (tmp_path / name).write_text(text)
    items = load_dataset(TaskSpec("perplexity", (str(tmp_path),))).items
    assert [item.choices[0] for item in items] == ["First one", "Second one.", "Third one."]


@pytest.mark.parametrize(("name", "language"), [("src.eng", "en"), ("ref.deu", "de")])
@pytest.mark.parametrize("count", [20, 100, 1997])
def test_ntrex_stays_line_by_line(name, language, count):
    lines = shared(f"data/ntrex/newstest2019-{name}.txt").read_text(encoding="utf-8").split("\n")[:count]
    assert clear_language(" ".join(lines)) == language
    assert len(split_sentences("\n".join(lines), language)) == count
    articles = ["\n".join(lines[start : start + 8]) for start in range(0, count, 8)]
    assert len(list(sentences.cut_sentences(articles, language).sentences)) == count
