"""The prompts that come with a fact in a file: its probes, and KnowEdit's locality and portability questions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from inspector.errors import InspectorError
from inspector.facts.columns import cell, first_answer
from inspector.facts.fact import GENERATION, NEIGHBOUR, PARAPHRASE, Probe
from inspector.storage.tables import Row, literal
from inspector.text.subjects import occurrences

LOCALITY = "locality"  # another fact, usually about the same subject, which the edit should leave alone
PORTABILITY = "portability"  # something that follows from the new answer
REFERENCE = "reference"

# A probe's columns may be numbered, and under a plural heading a cell may hold several, one a line.
_COLUMNS = {
    PARAPHRASE: r"(paraphrase|rephrase)s?(_prompts?)?",
    NEIGHBOUR: r"neighbou?r(s|hood)?(_prompts?)?|locality_prompts?",
    GENERATION: r"generations?(_prompts?)?",
    "answer": r"neighbou?r_answers?|locality_ground_truth",  # or, numbered in its middle, "neighbour 2 answer"
    REFERENCE: r"references?(_texts?)?",
}


class RelatedQuestion(NamedTuple):
    """Only benchmarks ask these. They are not probes, so they reach neither report cards nor edit files."""

    kind: str  # LOCALITY or PORTABILITY
    group: str  # such as "Relation_Specificity"
    prompt: str
    answer: str


def _listed(row: Row, value: Any, split: bool) -> list[str]:
    """Empty entries are kept, so that neighbours and their answers stay in step."""
    value = literal(value)
    if not isinstance(value, list):
        value = row.as_text(value).split("\n") if split else [value]
    return list(map(row.typed, value))


@lru_cache(maxsize=4096)
def _column_number(name: str, kind: str) -> str | None:
    """None for a column of another kind, and "" for one without a number."""
    name = re.sub(r"^(neighbou?r)_?(\d+)(_answers?)$", r"\1\3_\2", name)
    match = re.fullmatch(rf"(?:{_COLUMNS[kind]})(?:_?(?P<number>\d+))?", name)
    return match and (match["number"] or "")


def _numbered(row: Row, kind: str) -> dict[str, list[str]]:
    """The entries of a kind's columns, by each column's number."""
    found: dict[str, list[str]] = defaultdict(list)
    for name, value in row.fields.items():
        if (number := _column_number(name, kind)) is not None:
            found[number] += _listed(row, value, split=name.endswith("s") or kind == "answer")
    return found


def texts_of(row: Row, kind: str) -> list[str]:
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
        if not unrelated.endswith(("?", "？", "؟")):
            unrelated += "?"
        yield Probe(NEIGHBOUR, unrelated, cell(row, ["loc_ans"]))


def probes_of(row: Row, subject: str, true: str) -> list[Probe]:
    own = [
        Probe(kind, text if subject in text else text.replace("{}", subject, 1))
        for kind in (PARAPHRASE, GENERATION)
        for text in texts_of(row, kind)
    ]
    return [probe for probe in (*own, *_neighbours(row, true)) if probe.prompt]


def _pairs(group: Any) -> list[tuple[Any, Any]]:
    """A group's prompts with their answers. KnowEdit lists objects; EasyEdit's requests have an object of lists."""
    if not isinstance(group, dict):
        return [(entry["prompt"], entry["ground_truth"]) for entry in group or ()]
    prompts = literal(group["prompt"])
    answers = literal(group["ground_truth"])
    if isinstance(prompts, list):
        return list(zip(prompts, answers if isinstance(answers, list) else [answers], strict=True))
    return [(prompts, answers)]


def related_questions(row: Row, kind: str) -> list[RelatedQuestion]:
    groups = literal(row.fields.get(kind)) or {}
    if isinstance(groups, InspectorError):
        raise groups
    if "New Question" in groups:  # zsRE's and EVOKE's
        groups = {"": {"prompt": groups["New Question"], "ground_truth": groups["New Answer"]}}
    elif kind == PORTABILITY and "portability_prompt" in row.fields:
        groups = {"": {name: row.fields.get(f"portability_{name}") for name in ("prompt", "ground_truth")}}
    questions = [
        RelatedQuestion(kind, row.typed(name), first_answer(row, prompt), first_answer(row, answer))
        for name, group in groups.items()
        for prompt, answer in _pairs(group)
    ]
    return [question for question in questions if question.prompt and question.answer]


def asks_about_own_subjects(rows: Sequence[Row], subject: Sequence[str]) -> bool:
    """Whether a flat `locality_prompt` holds KnowEdit's kind of question. In CounterFact it holds similar subjects."""
    own = []
    for row in rows:
        with suppress(InspectorError):  # the row is named when it is read
            if prompt := cell(row, ["locality_prompt"]):
                name = cell(row, subject)
                # This spares nearly every row the cost of compiling a pattern.
                has_its_words = all(word in prompt.casefold() for word in re.findall(r"[a-z]+", name.casefold()))
                own.append(has_its_words and bool(occurrences(prompt, name)))
    return sum(own) > len(own) / 2


def with_nested_locality(row: Row) -> Row:
    fields = dict(row.fields)
    group = {name: fields.pop(f"locality_{name}", None) for name in ("prompt", "ground_truth")}
    return replace(row, fields=fields | {LOCALITY: {"": group}})
