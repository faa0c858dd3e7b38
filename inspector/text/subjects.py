"""A prompt as characters, before any tokenizer: tidying it, and finding or guessing its subject."""

import re
import unicodedata

from inspector.errors import InspectorError, require_text

type Span = tuple[int, int]  # [start, end)

MAX_CHARACTERS = 20_000  # refused before tokenizing
NO_SUBJECT = "No subject could be guessed. Give the words of the prompt that the fact is about as the subject."
NO_PROMPT = "The prompt is empty. Type the start of a fact, such as “The Eiffel Tower is in”."

# Words that are capitalised only because they open a sentence.
_OPENERS = """a after although an and answer are as at because before born but by can did do does during each every for
from he her his how i if in is it its many most my of on once one our q question she since so some that the their there
these they this those to today was we were what when where which while who whose why with yesterday you your
als am auf aus das dem den der des die ein eine im seit wann welche wer wie wo""".split()
_JOINERS = "& al bin da de del der di du la le of the van von".split()
_TITLES = "Dr Ft Gen Mr Mrs Ms Mt Prof Rev Sen St".split()
# Capitalised, but rarely what a fact is about.
_BYSTANDERS = """January February March April May June July August September October November December Monday Tuesday
Wednesday Thursday Friday Saturday Sunday American British Chinese English French German Italian Japanese Russian
Spanish""".split()
# Japanese and Chinese have no capitals. A fact there opens with its subject, before a particle or a verb such as "is".
_TOPIC = re.compile(r"(?:[^、，。]{1,12}[、，])?([^\s、，。ぁ-ゖ]{1,20}?)(?:は|が|の|を|的|是|位于|位於)")
_WORD = re.compile(r"(?:\w\.){2,}|\w+(?:(?:[-.&+]|['’](?!s\b))\w+)*\+*|&")


def tidy(text: str, name: str = "The prompt") -> str:
    """Compose accents and drop trailing spaces, which belong to the next token."""
    require_text(name, text)
    if len(text) > MAX_CHARACTERS:
        raise InspectorError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    if re.search("[\ud800-\udfff]", text):
        raise InspectorError("The text holds bytes that are not valid UTF-8.")
    return re.sub(r"[^\S\n]+\Z", "", unicodedata.normalize("NFC", text))


def _is_whole(text: str, span: Span) -> bool:
    start, end = span
    return not text[start - 1 : start].isalnum() and not text[end : end + 1].isalnum()


def occurrences(text: str, subject: str) -> list[Span]:
    """Where `subject` stands in `text`, in any letter case. Whole words hide parts of words."""
    words = unicodedata.normalize("NFC", subject).split()
    if not words:
        return []
    pattern = r"\s+".join(re.sub("['’]", "['’]", re.escape(word)) for word in words)
    spans = [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]
    return [span for span in spans if _is_whole(text, span)] or spans


def find_subject(text: str, subject: str, occurrence: int | None = None) -> Span:
    """The span of the given occurrence, counted from 1; by default the first, preferring the case as typed."""
    spans = occurrences(text, subject)
    if not spans:
        raise InspectorError(f"The subject “{subject}” is not in the prompt “{text}”.")
    if occurrence is None:
        return next((span for span in spans if text[slice(*span)] == subject.strip()), spans[0])
    if not 1 <= occurrence <= len(spans):
        times = "once" if len(spans) == 1 else f"{len(spans)} times"
        raise InspectorError(f"“{subject}” occurs {times} in the prompt, so there is no occurrence {occurrence}.")
    return spans[occurrence - 1]


def _is_abbreviation(word: str) -> bool:
    return len(word) == 1 or word in _TITLES


def _capitalised_runs(text: str) -> list[list[re.Match[str]]]:
    """Names, with their article, joining words and numbers: “The Bank of England”, “Apollo 11”."""
    runs: list[list[re.Match[str]]] = []
    pending: list[re.Match[str]] = []  # words that belong to the run only if a capitalised one follows
    previous_end = 0
    in_run = False
    for word in _WORD.finditer(text):
        gap = text[previous_end : word.start()]
        previous_end = word.end()
        after_initial = in_run and gap == ". " and _is_abbreviation(runs[-1][-1][0])
        if gap != " " and not after_initial:
            in_run = False
            pending = []
        opens_sentence = not in_run and re.search(r"(^|[.?!:\n])\W*$", text[: word.start()]) is not None
        is_no_name = (opens_sentence and word[0].lower() in _OPENERS) or (word[0] == "I" and not in_run)
        is_capitalised = word[0] != word[0].lower()
        numbers_the_name = in_run and not pending and word[0].isdigit()
        if is_no_name:
            pending = [word] if word[0] == "The" else []
        elif is_capitalised or numbers_the_name:
            if not in_run:
                runs.append([])
            runs[-1] += [*pending, word]
            in_run = True
            pending = []
        elif in_run and word[0] in _JOINERS:
            pending.append(word)
        else:
            in_run = False
            pending = []
    return runs


def guess_subject(text: str) -> Span | None:
    """The longest run of capitalised words, or the topic of a Japanese or Chinese sentence, if any."""
    if topic := _TOPIC.match(text):
        return topic.span(1)
    runs = _capitalised_runs(text)
    if not runs:
        return None
    best = max(runs, key=lambda run: _weight(text, run))
    return best[0].start(), best[-1].end()


def _weight(text: str, run: list[re.Match[str]]) -> float:
    """Its number of words, or less for one that is unlikely to be the subject."""
    words = [word[0] for word in run if word[0] != "The"]
    # A label or a participle that opens the prompt, as in "Fact: …" and "Located in …".
    introduces = run[0].start() == 0 and re.match(r"\w+:|\w{3,}(ed|ing|ly)(,| in | by | on | at | to )", text)
    if len(words) == 1 and (introduces or words[0] in _BYSTANDERS):
        return 0.5
    return len(words)


def check_occurrence(subject: object, occurrence: int | None) -> None:
    if occurrence is not None and subject is None:
        raise InspectorError("An occurrence needs a subject: say which words occur more than once.")


def check_prompt(text: str, subject: str | None, occurrence: int | None) -> None:
    """Refuse a prompt without a subject before any model is loaded."""
    text = tidy(text)
    check_occurrence(subject, occurrence)
    if not text.strip():
        raise InspectorError(NO_PROMPT)
    if subject is not None:
        find_subject(text, subject, occurrence)
    elif guess_subject(text) is None:
        raise InspectorError(NO_SUBJECT)
