"""A user's own questions: finding their columns, and working out what the answer column means."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from string import ascii_lowercase

from inspector.storage.tables import Header, Row

PASSAGE = ("passage", "context", "kontext")
QUESTION = ("question", "questions", "frage", "fragen", "prompt", "query", "stem", "instruction")
ANSWER = (
    "answer answer_key answerkey correct_answer correct label gold solution antwort richtige_antwort lösung".split()
)
CHOICES = ("choices", "options", "answers", "antworten", "optionen")
SUBJECT = ("subject", "category", "topic", "fach", "thema", "kategorie")
_CHOICE = re.compile(r"(?:(?:option|choice|answer|antwort)_?)?([a-z]|\d\d?)")


def _choice_columns(names: Iterable[str]) -> dict[str, str]:
    """Labels and their columns, in order. A lone letter that continues no run, such as "n", is not a choice."""
    found = {match[1]: name for name in names if (match := _CHOICE.fullmatch(name))}
    for labels in ascii_lowercase, list(map(str, range(30))), list(map(str, range(1, 30))):
        run = next((index for index, label in enumerate(labels) if label not in found), len(labels))
        if run >= 2:
            return {label: found[label] for label in labels[: run + 3] if label in found}  # A, B, D has a gap
    return {}


def _is_header(names: list[str]) -> bool:
    return any(name in names for name in QUESTION) and any(name in names for name in ANSWER)


HEADER = Header(_is_header, "the columns question, A, B, … and answer")


@dataclass(frozen=True)
class Question:
    row: Row
    text: str
    choices: dict[str, str]  # by label; empty ones are left out
    slots: list[str]  # every label, in order
    answer: str  # as written
    subject: str
    passage: str


def _first(row: Row, names: Iterable[str]) -> str:
    return next((row.typed(row.fields[name]) for name in names if name in row.fields), "")


def read_question(row: Row) -> Question:
    listed = next((row.fields[name] for name in CHOICES if name in row.fields), None)
    if isinstance(listed, dict) and isinstance(listed.get("text"), list):  # ARC's form on the hub
        listed = dict(zip(map(str, listed.get("label") or ascii_lowercase), listed["text"], strict=False))
    if isinstance(listed, list):
        listed = dict(zip(ascii_lowercase, listed, strict=False))
    if not isinstance(listed, dict):
        listed = {label: row.fields[name] for label, name in _choice_columns(row.fields).items()}
    cells = {label.casefold(): row.typed(value) for label, value in listed.items()}
    choices = {label: text for label, text in cells.items() if text}
    question = Question(
        row,
        _first(row, QUESTION),
        choices,
        list(cells),
        _first(row, ANSWER),
        _first(row, SUBJECT),
        _first(row, PASSAGE),
    )
    if not question.text:
        raise row.error("it has no question.")
    if len(choices) < 2:
        raise row.error("it has fewer than two choices. They go in the columns A, B, …, or in a list named choices.")
    if not question.answer:
        raise row.error("it has no answer.")
    return question


def _by_letter(question: Question) -> str | None:
    if question.answer.casefold() in question.choices:  # its own label, which may be a digit
        return question.answer.casefold()
    letter = re.fullmatch(r"\(?([a-z])[.)]?", question.answer.casefold())
    return _slot(question, ascii_lowercase.index(letter[1])) if letter else None


def _by_text(question: Question) -> str | None:
    for fold in str, str.casefold:
        for label, text in question.choices.items():
            if fold(text) == fold(question.answer):
                return label
    return None


def _by_number(first: int) -> Callable[[Question], str | None]:
    def label(question: Question) -> str | None:
        number = re.fullmatch(r"(\d\d?)(?:[.,]0)?", question.answer)
        if number and question.slots[0].isdigit():  # the columns' own numbers
            return number[1] if number[1] in question.choices else None
        return _slot(question, int(number[1]) - first) if number else None

    return label


def _slot(question: Question, index: int) -> str | None:
    label = question.slots[index] if 0 <= index < len(question.slots) else None
    return label if label in question.choices else None


def _by_letter_or_text(question: Question) -> str | None:
    return _by_letter(question) or _by_text(question)


_READINGS: dict[str, Callable[[Question], str | None]] = {
    "a letter": _by_letter,
    "the choice's text": _by_text,
    "a number counted from 0": _by_number(0),
    "a number counted from 1": _by_number(1),
}


def answer_indices(questions: list[Question]) -> list[int]:
    """Read the whole answer column in the one way that fits every row."""
    readings = {name: list(map(read, questions)) for name, read in _READINGS.items()}
    fitting = {name: labels for name, labels in readings.items() if None not in labels}
    best = max([*readings.values(), list(map(_by_letter_or_text, questions))], key=lambda each: -each.count(None))
    for at, question in enumerate(questions):
        if best[at] is None:
            raise question.row.error(
                f"the answer “{question.answer}” is none of its choices. Give the choice's letter."
            )
        if len({labels[at] for labels in fitting.values()}) > 1:
            raise question.row.error(
                f"the answer “{question.answer}” could be {' or '.join(fitting)}. Write letters, as in “(B)”."
            )
    return [list(question.choices).index(str(label)) for question, label in zip(questions, best, strict=True)]
