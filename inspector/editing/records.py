"""Facts from files: CounterFact in its original and flat forms, zsRE, KnowEdit, and a user's own table."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from inspector.editing.facts import GENERATION, NEIGHBOUR, PARAPHRASE, Fact, Probe
from inspector.errors import InspectorError
from inspector.models.subjects import find_subject, guess_subject, tidy
from inspector.storage.paths import resource
from inspector.storage.tables import Header, Row, read_rows

MAX_RECORDS = 200_000
BUNDLED = "starter/edits.en.jsonl"

PROMPT = ("prompt", "question", "src")
TARGET = ("target_new", "target", "new_answer", "new_target", "new", "answers")
TRUE = ("true", "ground_truth", "target_true", "true_answer", "old_answer", "old")
# A probe's columns may be numbered, and under a plural heading a cell may hold several, one a line.
_COLUMNS = {
    PARAPHRASE: r"(paraphrase|rephrase)s?(_prompts?)?",
    NEIGHBOUR: r"neighbou?r(s|hood)?(_prompts?)?|locality_prompts?",
    GENERATION: r"generations?(_prompts?)?",
    "answer": r"neighbou?r_answers?|locality_ground_truth",
    "reference": r"references?(_texts?)?",
}
HEADER = Header(
    lambda names: any(name in names for name in PROMPT) and any(name in names for name in TARGET),
    "the columns prompt, subject and target",
)


class Record(NamedTuple):
    fact: Fact
    references: tuple[str, ...] = ()  # texts about subjects that truly have the new property
    topic: tuple[str, str] | None = None  # CounterFact's ids of the relation and the target, which its texts go by


@dataclass(frozen=True)
class Records:
    records: tuple[Record, ...]
    skipped: tuple[str, ...]  # the rows that cannot be used, each named with the reason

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


def _texts(row: Row, kind: str) -> list[str]:
    """Empty ones are kept, so that neighbours and their answers stay in step."""
    texts: list[str] = []
    for name, value in row.fields.items():
        if re.fullmatch(rf"({_COLUMNS[kind]})(_?\d+)?", name):
            several = row.typed(value).split("\n") if name.endswith("s") and not isinstance(value, list) else [value]
            texts += map(row.typed, value if isinstance(value, list) else several)
    return texts


def _neighbours(row: Row, true: str) -> Iterator[Probe]:
    answers = iter(_texts(row, "answer"))
    for prompt in _texts(row, NEIGHBOUR):
        yield Probe(NEIGHBOUR, prompt, next(answers, "") or true)
    if unrelated := row.typed(row.fields.get("loc")):  # zsRE; the ROME authors add the question mark
        yield Probe(NEIGHBOUR, unrelated.removesuffix("?") + "?", _field(row, ["loc_ans"]))
    for group in (row.fields.get("locality") or {}).values():  # KnowEdit
        for each in group or ():
            yield Probe(NEIGHBOUR, _first(row, each["prompt"]), _first(row, each["ground_truth"]))


def _record(row: Row) -> Record:
    rewrite = row.fields.get("requested_rewrite") or {}
    row = Row(row.fields | rewrite, row.place, row.origin)
    prompt, subject, target, true = (_field(row, names) for names in (PROMPT, ["subject"], TARGET, TRUE))
    if not (prompt and target):
        raise row.error(f"it has no {'target' if prompt else 'prompt'}.")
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
    probes = [Probe(kind, text) for kind in (PARAPHRASE, GENERATION) for text in _texts(row, kind)]
    kept = tuple(probe for probe in (*probes, *_neighbours(row, true)) if probe.prompt)
    return Record(
        Fact(prompt, target, prompt[slice(*span)], true, kept or None, span[0]),
        tuple(filter(None, _texts(row, "reference"))),
        (str(rewrite["relation_id"]), str(rewrite["target_new"]["id"])) if "relation_id" in rewrite else None,
    )


def read_records(rows: Iterable[Row], name: str) -> Records:
    """A row that cannot be used is named and passed over."""
    records, skipped = [], []
    for count, row in enumerate(rows, 1):
        if count > MAX_RECORDS:
            raise InspectorError(f"{name} has more than the limit of {MAX_RECORDS:,} records.")
        try:
            records.append(_record(row))
        except InspectorError as error:
            skipped.append(str(error))
        except (KeyError, TypeError, AttributeError):
            skipped.append(f"{row.place}: its fields are not those of CounterFact, zsRE or KnowEdit.")
    if not records:
        raise InspectorError(f"{name} holds no facts; each needs {HEADER.expected}. {' '.join(skipped[:1])}".strip())
    return Records(tuple(records), tuple(skipped))


@cache
def bundled() -> Records:
    return read_records(read_rows(resource(BUNDLED), HEADER), "The starter pack")
