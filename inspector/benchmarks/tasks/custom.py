"""A user's own questions: finding their columns, and working out what the answer column means."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import NamedTuple

from inspector.storage.tables import Header, Row, literal, spellings

# Each role's column names: first the explicit ones, which win, and then those that may mean something else.
ROLES = {
    "question": ("question questions frage fragen".split(), "prompt query stem instruction".split()),
    "answer": (
        list(spellings("correct_answer correct_option correct_choice right_answer answer_key richtige_antwort")),
        "answer correct label gold solution antwort lösung".split(),
    ),
    "choices": ("choices options optionen".split(), "answers antworten".split()),
    "passage": (["passage"], "context kontext".split()),
    "subject": ("subject fach".split(), "category topic thema kategorie".split()),
}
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
    return all(any(name in names for rank in ROLES[role] for name in rank) for role in ("question", "answer"))


HEADER = Header(_is_header, "the columns question, A, B, … and answer")


@dataclass(frozen=True)
class QuestionRow:
    row: Row
    text: str
    choices: dict[str, str]  # by label; empty ones are left out
    slots: list[str]  # every label, in order
    answer: str  # as written
    subject: str
    passage: str


def choose_columns(rows: Sequence[Row]) -> tuple[dict[str, str], list[str]]:
    """Each role's column, for all the rows of one file, and a note on each column that was passed over."""
    present = {name for row in rows for name in row.fields}
    columns = {}
    notes = []
    for role, ranks in ROLES.items():
        explicit, loose = ([name for name in rank if name in present] for rank in ranks)
        if not explicit + loose:
            continue
        chosen, *rivals = explicit or loose
        for rival in rivals if role != "subject" else ():  # a subject only groups the scores
            if differing := next((row for row in rows if row.fields.get(chosen) != row.fields.get(rival)), None):
                raise differing.error(f"“{chosen}” and “{rival}” could both be the {role}. Rename or remove one.")
        columns[role] = chosen
        if others := (explicit + loose)[1:]:
            notes.append(f"The column “{chosen}” was taken for the {role}, not “{'” or “'.join(others)}”.")
    return columns, notes


def _labelled_choices(row: Row, listed: object) -> dict[str, object]:
    """By label, from a list in one cell or else from the columns A, B, …"""
    listed = literal(listed)
    if isinstance(listed, dict) and isinstance(listed.get("text"), list):  # ARC's form on the hub
        return dict(zip(map(str, listed.get("label") or ascii_lowercase), listed["text"], strict=False))
    if isinstance(listed, dict):
        return {str(label): text for label, text in listed.items()}
    if not isinstance(listed, list):
        return {label: row.fields[name] for label, name in _choice_columns(row.fields).items()}
    if len(listed) > len(ascii_lowercase):
        raise row.error(f"it has more than {len(ascii_lowercase)} choices.")
    if all(isinstance(choice, dict) and {"label", "text"} <= set(choice) for choice in listed):
        return {str(choice["label"]): choice["text"] for choice in listed}
    return dict(zip(ascii_lowercase, listed, strict=False))


def read_question(row: Row, columns: dict[str, str]) -> QuestionRow:
    cells = {role: row.fields.get(name) for role, name in columns.items()}
    if isinstance(nested := cells.get("question"), dict) and "stem" in nested:  # AI2's own files
        cells |= {"question": nested["stem"], "choices": nested.get("choices")}
    labelled = _labelled_choices(row, cells.get("choices"))
    slots = {label.casefold(): row.typed(value) for label, value in labelled.items()}
    choices = {label: text for label, text in slots.items() if text}
    text, answer, subject, passage = (
        row.typed(cells.get(role)) for role in ("question", "answer", "subject", "passage")
    )
    if not text:
        raise row.error(f"it has no question. {row.columns}")
    if len(choices) < 2:
        raise row.error(
            f"it has fewer than two choices. They go in the columns A, B, …, or in a list named choices. {row.columns}"
        )
    if not answer:
        raise row.error(f"it has no answer. {row.columns}")
    return QuestionRow(row, text, choices, list(slots), answer, subject, passage)


def _by_letter(question: QuestionRow) -> str | None:
    if question.answer.casefold() in question.choices:  # its own label, which may be a digit
        return question.answer.casefold()
    letter = re.fullmatch(r"\(?([a-z])[.)]?", question.answer.casefold())
    return _slot(question, ascii_lowercase.index(letter[1])) if letter else None


def _by_text(question: QuestionRow) -> str | None:
    for fold in str, str.casefold:
        for label, text in question.choices.items():
            if fold(text) == fold(question.answer):
                return label
    return None


def _by_number(first: int) -> Callable[[QuestionRow], str | None]:
    def label(question: QuestionRow) -> str | None:
        number = re.fullmatch(r"(\d\d?)(?:[.,]0)?", question.answer)
        if number and question.slots[0].isdigit():  # the columns' own numbers
            return number[1] if number[1] in question.choices else None
        return _slot(question, int(number[1]) - first) if number else None

    return label


def _slot(question: QuestionRow, index: int) -> str | None:
    label = question.slots[index] if 0 <= index < len(question.slots) else None
    return label if label in question.choices else None


def _by_letter_or_text(question: QuestionRow) -> str | None:
    return _by_letter(question) or _by_text(question)


class _Reading(NamedTuple):
    """One way to understand the answer column."""

    name: str
    label_of: Callable[[QuestionRow], str | None]
    is_noted: bool = False  # where a user could have meant it otherwise


_READINGS = (
    _Reading("a letter", _by_letter),
    _Reading("the choice's text", _by_text),
    _Reading("a number counted from 0", _by_number(0), is_noted=True),
    _Reading("a number counted from 1", _by_number(1), is_noted=True),
)


def answer_indices(questions: list[QuestionRow]) -> tuple[list[int], list[str]]:
    """Read the whole answer column in the one way that fits every row. Where it holds numbers, a note says how."""
    readings = {reading: list(map(reading.label_of, questions)) for reading in _READINGS}
    fitting = {reading: labels for reading, labels in readings.items() if None not in labels}
    mixed = list(map(_by_letter_or_text, questions))
    best = min([*readings.values(), mixed], key=lambda labels: labels.count(None))
    for at, question in enumerate(questions):
        if best[at] is None:
            raise question.row.error(
                f"the answer “{question.answer}” is none of its choices. Give the choice's letter."
            )
        if len({labels[at] for labels in fitting.values()}) > 1:
            ways = " or ".join(reading.name for reading in fitting)
            raise question.row.error(f"the answer “{question.answer}” could be {ways}. Write letters, as in “(B)”.")
    indices = [list(question.choices).index(str(label)) for question, label in zip(questions, best, strict=True)]
    used = next(iter(fitting), None)
    return indices, [f"Each answer was read as {used.name}."] if used and used.is_noted else []
