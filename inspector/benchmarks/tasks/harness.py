"""How one row of each public data set becomes an item, with the prompts of lm-evaluation-harness and of LeoLM."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import PurePath
from typing import Any

from inspector.benchmarks.items import Item
from inspector.errors import InspectorError
from inspector.storage.paths import resource
from inspector.storage.tables import Row, literal

LETTERS = "ABCDE"


class EmptyRow(Exception):  # noqa: N818 - such rows are counted, not reported
    """A translation failed here, or the task's rule leaves the row out."""


@cache
def german_subjects() -> dict[str, str]:
    subjects: dict[str, str] = json.loads(resource("mmlu_subjects.json").read_bytes())
    return subjects


def texts(row: Row, values: Sequence[Any] | None, count: int = 0) -> tuple[str, ...]:
    values = literal(values)
    if values and isinstance(values, str):
        raise row.error(f"“{values[:40]}” is not a list. Use the data set's JSON or Parquet files.")
    if isinstance(values, InspectorError):
        raise values
    found = tuple(map(row.as_text, values or ()))
    if len(found) < max(count, 1) or not all(text.strip() for text in found):
        raise EmptyRow
    return found


def text(row: Row, name: str) -> str:
    return texts(row, [row.fields[name]])[0]


def cells(row: Row, *names: str) -> tuple[str, ...]:
    return texts(row, [row.typed(row.fields[name]) for name in names])


def listed(row: Row, name: str) -> list[Any]:
    values = literal(row.fields[name])
    if not isinstance(values, list):
        raise row.error(f"its “{name}” is not a list. Use the data set's JSON or Parquet files.")
    return values


def answer(row: Row, name: str, labels: Sequence[Any]) -> int:
    given = row.text(name).strip().upper().removesuffix(".0")
    names = [str(label).upper() for label in labels]
    if given not in names:
        raise row.error(f"the answer “{given}” is none of {', '.join(names)}.")
    return names.index(given)


def _cleaned(words: str) -> str:
    """Without WikiHow's bracketed tags."""
    return re.sub(r"\[.*?\]", "", words.strip().replace(" [title]", ". ")).replace("  ", " ")


def _lettered(choices: Sequence[str]) -> str:
    return "".join(f"{letter}. {choice}\n" for letter, choice in zip(LETTERS, choices, strict=False))


def _okapi_options(row: Row) -> tuple[tuple[str, ...], int]:
    options = [row.text(f"option_{letter}") for letter in LETTERS.lower()]
    while options and not options[-1].strip():
        options.pop()
    right = answer(row, "answer", LETTERS)
    return texts(row, options, max(right + 1, 2)), right


def arc(row: Row, number: int) -> Item:
    question = row.fields["question"]
    if isinstance(question, dict):  # AI2's own files
        options, labels = ([choice[part] for choice in question["choices"]] for part in ("text", "label"))
        question = question["stem"]
    else:
        options, labels = (literal(row.fields["choices"])[part] for part in ("text", "label"))
    context = f"Question: {texts(row, [question])[0]}\nAnswer:"
    return Item(
        row.text("id") or str(number), context, texts(row, options, len(labels)), answer(row, "answerkey", labels)
    )


def arc_okapi(row: Row, number: int) -> Item:
    choices, right = _okapi_options(row)
    context = f"Question: {_cleaned(text(row, 'instruction'))}\nAnswer:"
    return Item(row.text("id").rpartition("/")[2] or str(number), context, texts(row, [*map(_cleaned, choices)]), right)


def arc_leolm(row: Row, number: int) -> Item:
    labels = (row.fields.get("choices") or row.fields["choices_de"])["label"]
    choices = texts(row, (row.fields["choices_de"] or {}).get("text"), len(labels))
    context = f"Frage: {text(row, 'question_de')}\nAntwort:"
    return Item(row.text("id") or str(number), context, choices, answer(row, "answerkey", labels))


def _hellaswag(row: Row, number: int, context: str, endings: str) -> Item:
    choices = texts(row, [_cleaned(ending) for ending in texts(row, row.fields[endings], 4)])
    key = f"{row.text('source_id')}/{row.text('ind')}" if row.text("ind") else str(number)
    return Item(key, _cleaned(context), choices, answer(row, "label", range(len(choices))))


def hellaswag(row: Row, number: int) -> Item:
    context = f"{row.text('activity_label')}: {text(row, 'ctx_a')} {row.text('ctx_b').capitalize()}"
    return _hellaswag(row, number, context, "endings")


def hellaswag_leolm(row: Row, number: int) -> Item:
    return _hellaswag(row, number, f"{row.text('activity_label_de')}: {text(row, 'ctx_de')}", "endings_de")


def mmlu_subject(row: Row) -> str:
    """From its column, else from the name of its file or of the folder around it."""
    if row.text("subject"):
        return row.text("subject")
    path = PurePath(row.origin)
    named = (subject for subject in german_subjects() if path.stem.startswith(subject) or path.parent.name == subject)
    return next(named, re.sub(r"_(test|val|dev)$", "", path.stem))


def _mmlu_key(row: Row, number: int) -> str:
    path = PurePath(row.origin)
    words = re.findall("[a-z]+", f"{path.parent.name} {path.stem}".lower())
    split = next((word for word in reversed(words) if word in ("test", "dev", "val", "validation")), "test")
    return f"{mmlu_subject(row)}/{split.removesuffix('idation')}/{number}"


def _mmlu_answer(row: Row) -> int:
    return answer(row, "answer", range(4) if row.text("answer").strip().isdigit() else LETTERS[:4])


def _mmlu_context(question: str, choices: Sequence[str]) -> str:
    return f"{question.strip()}\n{_lettered(choices)}Answer:"


def mmlu(row: Row, number: int) -> Item:
    subject = mmlu_subject(row)
    choices = texts(row, row.fields.get("choices") or [row.fields[letter] for letter in "abcd"], 4)
    preamble = f"The following are multiple choice questions (with answers) about {subject.replace('_', ' ')}.\n\n"
    context = _mmlu_context(text(row, "question"), choices)
    return Item(_mmlu_key(row, number), context, tuple(LETTERS[:4]), _mmlu_answer(row), subject, preamble)


def mmlu_okapi(row: Row, number: int) -> Item:
    if row.text("id").startswith("ARC"):
        raise row.error("this is Okapi's ARC, not its MMLU.")
    choices, right = _okapi_options(row)
    context = _mmlu_context(text(row, "instruction"), texts(row, choices, 4))
    return Item(row.text("id") or str(number), context, tuple(LETTERS[:4]), right, row.text("id").partition("/")[0])


def mmlu_leolm(row: Row, number: int) -> Item:
    subject = mmlu_subject(row)
    choices = texts(row, row.fields["choices_de"], 4)
    topic = german_subjects().get(subject, subject)
    preamble = f"Es folgen multiple-choice Fragen (mit Antworten) über das Thema {topic}.\n\n"
    context = f"Frage: {text(row, 'question_de').strip()}\nOptionen:\n{_lettered(choices)}Antwort:"
    return Item(_mmlu_key(row, number), context, choices, _mmlu_answer(row), subject, preamble)


def pair(row: Row, number: int) -> Item:
    paradigm = row.text("uid") or row.text("paradigm")
    choices = cells(row, "sentence_good", "sentence_bad")
    return Item(f"{paradigm}/{number}", "", choices, 0, paradigm)


def blimp(row: Row, number: int) -> Item:
    """Where rows name no paradigm, their file does."""
    return pair(replace(row, fields={"paradigm": PurePath(row.origin).stem} | row.fields), number)
