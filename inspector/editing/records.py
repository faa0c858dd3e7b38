"""Facts from files: CounterFact in its original and flat forms, zsRE, KnowEdit, and a user's own table."""

import ast
import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from inspector.editing.facts import GENERATION, NEIGHBOUR, PARAPHRASE, Fact, Probe
from inspector.errors import InspectorError
from inspector.models.subjects import find_subject, guess_subject, tidy
from inspector.storage.paths import resource
from inspector.storage.tables import Header, Row, column_name, read_rows

MAX_RECORDS = 200_000
BUNDLED = "starter/edits.en.jsonl"

PROMPT = ("prompt", "question", "src")
TARGET = ("target_new", "target", "new_answer", "new_target", "new", "answers")
TRUE = ("true", "ground_truth", "target_true", "true_answer", "old_answer", "old")
KNOWN = (*TRUE, "attribute", "answer", "answers", "object", "target")  # of a fact to trace
# A probe's columns may be numbered, and under a plural heading a cell may hold several, one a line.
_COLUMNS = {
    PARAPHRASE: r"(paraphrase|rephrase)s?(_prompts?)?",
    NEIGHBOUR: r"neighbou?r(s|hood)?(_prompts?)?|locality_prompts?",
    GENERATION: r"generations?(_prompts?)?",
    "answer": r"neighbou?r_answers?|locality_ground_truth",  # or, numbered in its middle, "neighbour 2 answer"
    "reference": r"references?(_texts?)?",
}


def header(known: bool = False) -> Header:
    return Header(
        lambda names: (
            any(name in names for name in PROMPT) and any(name in names for name in (KNOWN if known else TARGET))
        ),
        f"the columns prompt, subject and {'answer' if known else 'target'}",
    )


HEADER = header()


class Record(NamedTuple):
    fact: Fact
    references: tuple[str, ...] = ()  # texts about subjects that truly have the new property
    topic: tuple[str, str] | None = None  # CounterFact's ids of the relation and the target, which its texts go by


@dataclass(frozen=True)
class Records:
    records: tuple[Record, ...]
    skipped: tuple[str, ...]  # the rows that cannot be used, each named with the reason
    starter: bool = False

    @property
    def facts(self) -> list[Fact]:
        return [record.fact for record in self.records]


def _first(row: Row, value: Any) -> str:
    """An answer, which may come with its aliases or its id."""
    while value and isinstance(value, list | dict):
        value = value[0] if isinstance(value, list) else value.get("str")
    return row.typed(value or "" if isinstance(value, list | dict) else value)


def _field(row: Row, names: Sequence[str]) -> str:
    return next(filter(None, (_first(row, row.fields.get(name)) for name in names)), "")


def _listed(row: Row, value: Any, split: bool) -> list[str]:
    """Empty entries are kept, so that neighbours and their answers stay in step."""
    if split and isinstance(value, str) and re.fullmatch(r"(?s)\s*\[\s*(['\"].*)?]\s*", value):
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):  # a list, as JSON or pandas writes it
            value = ast.literal_eval(value.strip())
    if not isinstance(value, list):
        value = row.as_text(value).split("\n") if split else [value]
    return list(map(row.typed, value))


def _numbered(row: Row, kind: str) -> dict[str, list[str]]:
    """The entries of a kind's columns, by each column's number."""
    found: dict[str, list[str]] = defaultdict(list)
    for name, value in row.fields.items():
        name = re.sub(r"^(neighbou?r)_?(\d+)(_answers?)$", r"\1\3_\2", name)
        if match := re.fullmatch(rf"(?:{_COLUMNS[kind]})(?:_?(?P<number>\d+))?", name):
            found[match["number"] or ""] += _listed(row, value, split=name.endswith("s") or kind == "answer")
    return found


def _texts(row: Row, kind: str) -> list[str]:
    return [text for texts in _numbered(row, kind).values() for text in texts if text]


def _neighbours(row: Row, true: str) -> Iterator[Probe]:
    answers = _numbered(row, "answer")
    for number, prompts in _numbered(row, NEIGHBOUR).items():
        given = answers.get(number) or answers.get("") or [""]
        if len(given) == 1:  # one answer for all
            given = given * len(prompts)
        if any(given[len(prompts) :]):
            raise row.error("it has more neighbours' answers than neighbours.")
        yield from (Probe(NEIGHBOUR, prompt or "", answer or true) for prompt, answer in zip_longest(prompts, given))
    if unrelated := row.typed(row.fields.get("loc")):  # zsRE; the ROME authors add the question mark
        yield Probe(NEIGHBOUR, unrelated.removesuffix("?") + "?", _field(row, ["loc_ans"]))
    for group in (row.fields.get("locality") or {}).values():  # KnowEdit
        for each in group or ():
            yield Probe(NEIGHBOUR, _first(row, each["prompt"]), _first(row, each["ground_truth"]))


def _record(row: Row, answers: Sequence[str]) -> Record:
    rewrite = row.fields.get("requested_rewrite") or {}
    row = Row(row.fields | rewrite, row.place, row.origin)
    prompt, subject, target, true = (_field(row, names) for names in (PROMPT, ["subject"], answers, TRUE))
    if not (prompt and target):
        raise row.error(f"it has no {'answer' if prompt else 'prompt'}.")
    try:
        if subject and "{}" in prompt and (rewrite or subject not in prompt):
            at = prompt.index("{}")
            prompt, span = tidy(prompt.replace("{}", subject, 1)), (at, at + len(subject))
        else:
            prompt = tidy(prompt)
            span = (find_subject(prompt, subject) if subject else guess_subject(prompt)) or (0, 0)
    except InspectorError as error:
        raise row.error(str(error)) from error
    if span == (0, 0):
        raise row.error("it has no subject, and none could be guessed.")
    subject = prompt[slice(*span)]
    probes = [
        Probe(kind, text if subject in text else text.replace("{}", subject, 1))
        for kind in (PARAPHRASE, GENERATION)
        for text in _texts(row, kind)
    ]
    kept = tuple(probe for probe in (*probes, *_neighbours(row, true)) if probe.prompt)
    return Record(
        Fact(prompt, target, subject, true, kept or None, span[0]),
        tuple(_texts(row, "reference")),
        (str(rewrite["relation_id"]), str(rewrite["target_new"]["id"])) if "relation_id" in rewrite else None,
    )


def read_records(rows: Iterable[Row], name: str, known: bool = False) -> Records:
    """A row that cannot be used is named and passed over. With `known`, a fact's target is its true answer."""
    records, skipped = [], []
    if len(rows := list(islice(rows, MAX_RECORDS + 1))) > MAX_RECORDS:
        raise InspectorError(f"{name} has more than the limit of {MAX_RECORDS:,} records.")
    for row in rows:
        try:
            records.append(_record(row, KNOWN if known else TARGET))
        except InspectorError as error:
            skipped.append(str(error))
        except (KeyError, TypeError, AttributeError):
            skipped.append(f"{row.place}: its fields are not those of CounterFact, zsRE or KnowEdit.")
    if not records:
        raise InspectorError(
            f"{name} holds no facts; each needs {header(known).expected}. {' '.join(skipped[:1])}".strip()
        )
    return Records(tuple(records), tuple(skipped))


def read_pasted(text: str) -> Records:
    """Rows copied from a spreadsheet: under their header, or else as prompt, subject (optional) and target."""
    lines = [
        (number, cells) for number, cells in enumerate(csv.reader(io.StringIO(text), "excel-tab"), 1) if any(cells)
    ]
    if lines and HEADER.matches(names := list(map(column_name, lines[0][1]))):
        lines = lines[1:]
    elif len(widths := {len(cells) for _, cells in lines}) == 1 and widths <= {2, 3}:
        names = ["prompt", "subject", "target"] if widths == {3} else ["prompt", "target"]
    else:
        raise InspectorError(
            "Copy the columns prompt, subject and target in that order, or any columns with their header."
        )
    rows = (Row(dict(zip(names, cells, strict=False)), f"Pasted row {number}", "") for number, cells in lines)
    return read_records(rows, "The clipboard")


@cache
def bundled() -> Records:
    return read_records(read_rows(resource(BUNDLED), HEADER), "The starter pack")


@cache
def bundled_facts() -> Records:
    """True facts, for tracing."""
    rows = read_rows(resource("starter/facts.en.csv"), header(known=True))
    return replace(read_records(rows, "The starter pack", known=True), starter=True)
