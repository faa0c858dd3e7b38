import unicodedata

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.text.prompt_format import PLAIN
from inspector.text.subjects import guess_subject, tidy
from inspector.text.tokenizer import Tokenizer, repair_offsets
from tests import tiny

TINY = Tokenizer(tiny.tokenizer(), 160)


@pytest.fixture(
    params=["tiny", *(pytest.param(name, marks=pytest.mark.real) for name in ("gpt2", "pythia-160m", "SmolLM2-135M"))]
)
def tokenizer(request, real):
    return TINY if request.param == "tiny" else real(request.param).model.tokenizer


def subject_text(tokenizer, prompt):
    return tokenizer.decode(prompt.ids[slice(*prompt.subject_span)]).strip()


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("subject", ["Łódź", "Nguyễn Du", "北京"])
def test_other_scripts_are_found_and_readable(tokenizer, subject, form):
    prompt = tokenizer.prompt(unicodedata.normalize(form, f"We know {subject} is in"), subject)
    assert subject_text(tokenizer, prompt) == subject
    assert all(token and "\ufffd" not in token for token in prompt.tokens)
    assert tokenizer.prompt(f"We know {subject} is in", unicodedata.normalize(form, subject)) == prompt


def test_tokens_that_share_a_character_are_numbered():
    assert TINY.prompt("北京", "北京").tokens[:3] == ("北 (1/3)", "北 (2/3)", "北 (3/3)")


def test_whole_words_win(tokenizer):
    prompt = tokenizer.prompt("Parisians say Paris is in", "Paris")
    assert prompt.subject_chars == (14, 19)
    assert subject_text(tokenizer, prompt) == "Paris"


def test_the_occurrence_can_be_picked():
    text = "In Rome, they say Rome is in"
    assert TINY.prompt(text, "Rome").subject_chars == (3, 7)
    assert TINY.prompt(text, "Rome", occurrence=2).subject_chars == (18, 22)
    with pytest.raises(InspectorError, match="2 times"):
        TINY.prompt(text, "Rome", occurrence=3)


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ('The song "Hey Jude" is by', "Hey Jude"),
        ("A hit (Hey Jude) is by", "Hey Jude"),
        ("So Hey Jude is by", " hey  JUDE "),
    ],
)
def test_quotes_brackets_and_letter_case(tokenizer, text, subject):
    assert subject_text(tokenizer, tokenizer.prompt(text, subject)) == "Hey Jude"


def test_a_missing_subject_is_named():
    with pytest.raises(InspectorError, match="“Berlin” is not in the prompt"):
        TINY.prompt("Rome is in", "Berlin")


@pytest.mark.parametrize(
    ("text", "guess"),
    [
        ("The Space Needle is in downtown", "The Space Needle"),
        ("In 1990, Michael Jordan played the sport of", "Michael Jordan"),
        ("The capital of France is", "France"),
        ("What is the twin city of Lyon? It is", "Lyon"),
        ("In Paris, Leonardo da Vinci painted", "Leonardo da Vinci"),
        ("The official religion of Edwin of Northumbria is", "Edwin of Northumbria"),
        ("Marie Curie's native language is", "Marie Curie"),
        ("John F. Kennedy was born in", "John F. Kennedy"),
        ("I think the iPhone 12 is made by", "iPhone 12"),
        ("Łódź is a city in", "Łódź"),
        ("Dr. Seuss wrote", "Dr. Seuss"),
        ("St. Petersburg is in", "St. Petersburg"),
        ("Located in Paris, it is a", "Paris"),
        ("Fact: Paris is in", "Paris"),
        ("In July, Madonna released", "Madonna"),
        ("The English name of Deutschland is", "Deutschland"),
        ("The largest planet is", None),
        ("the sky is", None),
    ],
)
def test_guesses(text, guess):
    span = guess_subject(text)
    assert (span and text[slice(*span)]) == guess


def test_no_guess_asks_for_a_subject(lm):
    with pytest.raises(InspectorError, match="No subject could be guessed"):
        lm.trace("the sky is")


@pytest.mark.parametrize("odd", ["{1, 2}", "{}", "<b>x</b>", "=SUM(A1)", tiny.END])
def test_markup_and_special_tokens_stay_text(tokenizer, odd):
    prompt = tokenizer.prompt(f"So {odd} in Rome is", "Rome")
    assert tokenizer.decode(prompt.ids) == "".join(prompt.tokens) == prompt.text
    assert tokenizer.start_id not in prompt.ids + tokenizer.answer(prompt, odd).ids


def test_a_trailing_space_changes_nothing(tokenizer):
    assert tokenizer.prompt("The Space Needle is in ") == tokenizer.prompt("The Space Needle is in")


def test_one_spacing_rule(tokenizer):
    prompt = tokenizer.prompt("The Space Needle is in")
    assert tokenizer.answer(prompt, "Rome") == tokenizer.answer(prompt, " Rome ")
    assert tokenizer.decode(tokenizer.answer(prompt, "New York").ids) == " New York"


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("日本の首都は", "東京", "東京"),
        ('It is called "', "Rome", "Rome"),
        ('He said "go"', "to", " to"),
        ("Rome", ", no", ", no"),
        ("La capitale de l'", "Europe", "Europe"),
        ("It runs on", ".NET", " .NET"),
    ],
)
def test_no_space_where_writing_has_none(text, answer, expected):
    assert TINY.answer(TINY.free_prompt(text), answer).text == expected


@pytest.mark.parametrize(
    ("text", "answer"), [("hello wor", "ld"), ("He said (", ")"), ("See http:/", "/"), ("Wait.", "..")]
)
def test_a_token_across_the_join_leaves_no_answer_empty(tokenizer, text, answer):
    assert tokenizer.decode(tokenizer.answer(tokenizer.free_prompt(text), answer).ids).strip() == answer


def test_a_one_token_subject_at_the_start_gets_a_start_token(tokenizer):
    prompt = tokenizer.prompt("France is in", "France")
    assert (prompt.ids[0], prompt.tokens[0], prompt.subject_span) == (tokenizer.start_id, tiny.END, (1, 2))
    assert tokenizer.using(PLAIN, ["France"]).free_prompt("France is in").ids == prompt.ids
    assert tokenizer.free_prompt("France is in").ids == prompt.ids[1:]
    assert not tokenizer.prompt("So France is in", "France").has_start_token


@pytest.mark.parametrize("text", ["France is in", "So France is in"])
def test_a_tokenizers_own_start_token_comes_once(text):
    tokenizer = Tokenizer(tiny.tokenizer(adds_start=True), 160)
    prompt = tokenizer.prompt(text, "France")
    assert prompt.ids == tokenizer.free_prompt(text).ids == (0, *TINY.encode(text))
    assert subject_text(tokenizer, prompt) == "France"
    assert 0 not in tokenizer.answer(prompt, "Asia").ids


def test_zero_width_offsets(monkeypatch):
    tokenizer = Tokenizer(tiny.tokenizer(), 160)
    encode = tokenizer._encode

    def zero_width(text, **options):
        encoding = encode(text, **options)
        return {**encoding, "offset_mapping": [(start, start) for start, _ in encoding["offset_mapping"]]}

    monkeypatch.setattr(tokenizer, "_encode", zero_width)
    for text, subject in (tiny.PROMPT, tiny.SUBJECT), ("So 北京 is in", "北京"):
        assert tokenizer.prompt(text, subject) == TINY.prompt(text, subject)


def test_trimmed_offsets_get_their_spaces_back():
    assert repair_offsets([(0, 1), (2, 2), (3, 4)], 4) == [(0, 1), (1, 2), (2, 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [("  ", "empty"), ("a " * 200, "limit is 158"), ("a" * 10**6, "characters"), ("A\udcff", "UTF-8")],
)
def test_prompts_past_the_limits_are_refused(text, message):
    with pytest.raises(InspectorError, match=message):
        TINY.prompt(text)


@given(st.text(max_size=8), st.text(st.characters(categories=["L", "N"]), min_size=1, max_size=5), st.text(max_size=8))
def test_any_subject_is_covered_by_its_tokens(before, subject, after):
    text = f"{before} {subject} {after}"
    assume(tidy(text) == text.rstrip(" "))
    prompt = TINY.prompt(text, (len(before) + 1, len(before) + 1 + len(subject)))
    assert subject_text(TINY, prompt) == subject
    assert prompt.subject_span[1] > 1
