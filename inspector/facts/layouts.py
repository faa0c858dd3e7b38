"""Files whose rows are not one fact each, brought to that shape: CounterFact, MQuAKE, MzsRE and LRE."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from inspector.errors import InspectorError
from inspector.facts.columns import ANY_ANSWER, Wanted, quoted
from inspector.storage.serialization import MISSHAPEN
from inspector.storage.tables import MAX_MB, Row, as_row, column_name, literal, read_rows
from inspector.storage.text import read_text

_LANGUAGE = re.compile(r"[a-z]{2,3}")


def fact_rows(path: Path, wanted: Wanted) -> Iterator[Row]:
    rows = read_rows(path, wanted.header)
    if (first := next(rows, None)) is None:
        return iter(())
    may_be_relation = path.suffix.lower() == ".json" and {"samples", "object"} & first.fields.keys()
    if may_be_relation and (relation := _relation_in(path)):
        return _samples(relation, path, first.notes)
    return chain([first], rows)


def _relation_in(path: Path) -> dict[str, Any] | None:
    """LRE gives a relation's wordings once, beside its subjects and objects."""
    try:
        relation = json.loads(read_text(path, MAX_MB), parse_float=str, parse_int=str)
    except MISSHAPEN:
        return None
    if not isinstance(relation, dict):
        return None
    lists = relation.get("prompt_templates"), relation.get("samples")
    return relation if all(isinstance(entries, list) and entries for entries in lists) else None


def _samples(relation: dict[str, Any], path: Path, notes: tuple[str, ...]) -> Iterator[Row]:
    prompt, *paraphrases = relation["prompt_templates"]
    if paraphrases:
        notes += ("The first of “prompt_templates” is the prompt, and the others are its paraphrases.",)
    for number, sample in enumerate(relation["samples"], 1):
        row = as_row(sample, f"{path.name}, sample {number}", str(path), notes)
        yield replace(row, fields={"prompt": prompt, "paraphrases": paraphrases} | row.fields)


def _languages(row: Row) -> list[str]:
    nested = all(_LANGUAGE.fullmatch(name) and isinstance(value, dict) for name, value in row.fields.items())
    return list(row.fields) if nested else []


def in_one_language(rows: Sequence[Row], wanted: Wanted) -> tuple[Sequence[Row], Wanted, list[str]]:
    """MzsRE has each record under several languages. A target column such as “de.alt” chooses one. Also gives notes."""
    if not (languages := _languages(rows[0])):
        return rows, wanted, []
    language = wanted.language or ("en" if "en" in languages else languages[0])
    prefix, _, column = column_name(wanted.target_column).partition("_")
    if prefix in languages and column:
        language = prefix
        wanted = replace(wanted, target_column=column)
    if language not in languages:
        raise rows[0].error(f"it is not given in “{language}”, only in {quoted(languages, ' and ')}.")
    chosen = []
    for row in rows:
        fields = row.fields.get(language)
        inner = as_row(fields if isinstance(fields, dict) else {}, row.place, row.origin)
        chosen.append(replace(row, fields=inner.fields))
    notes = []
    if others := [code for code in languages if code != language]:
        notes.append(
            f"The records are read in “{language}”, not {quoted(others)}. "
            f"To change that, give --target-column {others[0]}.alt."
        )
    return chosen, wanted, notes


def rewrites_in(row: Row) -> list[Row]:
    """A row for CounterFact's `requested_rewrite`, or for each of MQuAKE's."""
    if not (given := literal(row.fields.get("requested_rewrite"))):
        return [row]
    # The answers outside are those of MQuAKE's multi-hop questions.
    shared = {name: value for name, value in row.fields.items() if name not in ANY_ANSWER}
    rewrites = given if isinstance(given, list) else [given]
    rows = []
    for number, rewrite in enumerate(rewrites, 1):
        place = f"{row.place}, edit {number}" if len(rewrites) > 1 else row.place
        if isinstance(rewrite, dict):
            fields = shared | as_row(rewrite, place, row.origin).fields
        elif isinstance(rewrite, InspectorError):
            fields = {"prompt": rewrite}
        else:
            fields = {"prompt": InspectorError(f"{place}: its “requested_rewrite” is not an object with named fields.")}
        rows.append(replace(row, fields=fields, place=place))
    return rows
