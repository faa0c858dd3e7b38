"""Facts from files: the published sets in their own forms, and a user's own table."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from inspector.errors import InspectorError
from inspector.facts.columns import NEW, TARGET, Columns, Wanted, cell, choose_columns, names_in, quoted
from inspector.facts.fact import Fact
from inspector.facts.layouts import in_one_language, rewrites_in
from inspector.facts.questions import (
    LOCALITY,
    PORTABILITY,
    REFERENCE,
    RelatedQuestion,
    asks_about_own_subjects,
    probes_of,
    related_questions,
    texts_of,
    with_nested_locality,
)
from inspector.storage.paths import resource
from inspector.storage.serialization import MISSHAPEN
from inspector.storage.tables import Row, column_name, read_rows
from inspector.text.subjects import Span, find_subject, guess_subject, occurrences, tidy

MAX_RECORDS = 200_000
MAX_BLANK = 200  # characters, so that a long prompt is not searched throughout
BUNDLED = "starter/edits.en.jsonl"
TO_EDIT = Wanted()
TO_TRACE = Wanted(known=True)

# What people and cloze data sets put in the answer's place. Dots and braces count only at the end.
_BLANK = re.compile(r"_{2,}|\[(?:mask|blank|y)]|<(?:mask|blank)>", re.IGNORECASE)
_FINAL_BLANK = re.compile(rf"(?:{_BLANK.pattern}|\.{{3}}|…|\{{}}|(?<= )_)[\s.?!…]*\Z", re.IGNORECASE)


class FactRecord(NamedTuple):
    fact: Fact
    references: tuple[str, ...] = ()  # texts about subjects that truly have the new property
    topic: tuple[str, str] | None = None  # CounterFact's ids of the relation and the target, which its texts go by
    related: tuple[RelatedQuestion, ...] = ()


@dataclass(frozen=True)
class FactRecords:
    records: tuple[FactRecord, ...]
    skipped: tuple[str, ...]  # the rows that cannot be used, each named with the reason
    starter: bool = False
    notes: tuple[str, ...] = ()  # what was guessed in reading them

    @property
    def facts(self) -> list[Fact]:
        return [record.fact for record in self.records]


def _without_final_blank(prompt: str, subject: str) -> str:
    """A subject's own dots, as in a title, stay."""
    if not (blank := _FINAL_BLANK.search(prompt, len(prompt) - MAX_BLANK)):
        return prompt
    if any(end > blank.start() for _, end in occurrences(prompt, subject)):
        return prompt
    return prompt[: blank.start()].rstrip()


def _with_subject(row: Row, prompt: str, subject: str) -> tuple[str, Span]:
    """The prompt with the subject in the place of any {}, and where the subject stands."""
    if subject and "{}" in prompt and (row.fields.get("requested_rewrite") or subject not in prompt):
        start = prompt.index("{}")
        return tidy(prompt.replace("{}", subject, 1)), (start, start + len(subject))
    prompt = tidy(prompt)
    if subject:
        return prompt, find_subject(prompt, subject)
    if "{}" in prompt or not (span := guess_subject(prompt)):
        raise InspectorError("it has no subject, and none could be guessed.")
    return prompt, span


def _topic(row: Row, columns: Columns) -> tuple[str, str] | None:
    target = row.fields.get(columns.target[0])
    if "relation_id" in row.fields and isinstance(target, dict) and "id" in target:
        return str(row.fields["relation_id"]), str(target["id"])
    return None


class _FileReader:
    """One file's rows, all read by the same columns."""

    def __init__(self, rows: Sequence[Row], wanted: Wanted) -> None:
        rows, self.wanted, self.notes = in_one_language(rows, wanted)
        self.rows = [rewrite for row in rows for rewrite in rewrites_in(row)]
        if len(self.rows) > len(rows):
            self.notes.append(
                "A case with several edits gives a fact for each. Questions that join them are not asked."
            )
        self.columns = choose_columns(self.rows, self.wanted)
        self.notes += self.columns.notes
        self.kinds = () if wanted.known else self._related_kinds()
        if self.kinds and asks_about_own_subjects(self.rows, self.columns.subject):
            self.rows = [with_nested_locality(row) for row in self.rows]
            self.notes.append("“locality_prompt” asks about the edited subjects, so it is not taken for neighbours.")

    def _related_kinds(self) -> tuple[str, ...]:
        """Portability questions follow from the counterfactual, so an edit to another answer cannot meet them."""
        counterfactual = {*NEW, "alt"}.intersection(names_in(self.rows)) or {*TARGET, "labels"}
        if counterfactual.intersection(self.columns.target):
            return LOCALITY, PORTABILITY
        if any(row.fields.get(PORTABILITY) for row in self.rows):
            self.notes.append("The portability questions are not asked, as they follow from another target.")
        return (LOCALITY,)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _prompt(self, text: str, subject: str) -> str:
        prompt = _without_final_blank(text, subject)
        if prompt != text:
            self._note("A blank at the end of a prompt, such as “___” or “…”, was taken for the answer's place.")
        return prompt

    def _fact(self, row: Row) -> Fact:
        columns = self.columns
        prompt = cell(row, columns.prompt)
        if not prompt:
            raise row.error("it has no prompt.")
        target = cell(row, columns.target)
        if not target:
            raise row.error(f"it has no answer in {quoted(columns.target)}." if columns.target else "it has no answer.")
        given = cell(row, columns.subject)
        try:
            prompt, (start, end) = _with_subject(row, prompt if given else self._prompt(prompt, ""), given)
        except InspectorError as error:
            raise row.error(str(error)) from error
        subject = prompt[start:end]
        prompt = prompt[:end] + self._prompt(prompt[end:], "")
        if blank := _BLANK.search(prompt[:start]) or _BLANK.search(prompt[end:]):
            raise row.error(
                f"its blank “{blank[0]}” is not at the end. Reword the prompt so that the answer follows it."
            )
        if not given:
            self._note("Where no subject is given, it was guessed. A column “subject” settles that.")
        true = cell(row, columns.true)
        probes = [replace(probe, prompt=self._prompt(probe.prompt, subject)) for probe in probes_of(row, subject, true)]
        usable_probes = tuple(probe for probe in probes if probe.prompt)
        return Fact(prompt, target, subject, true, usable_probes or None, subject_at=start)

    def _record(self, row: Row) -> FactRecord:
        fact = self._fact(row)
        related = tuple(question for kind in self.kinds for question in related_questions(row, kind))
        return FactRecord(fact, tuple(texts_of(row, REFERENCE)), _topic(row, self.columns), related)

    def read(self) -> FactRecords:
        records = []
        skipped = []
        for row in self.rows:
            try:
                records.append(self._record(row))
            except InspectorError as error:
                skipped.append(str(error))
            except MISSHAPEN:
                skipped.append(f"{row.place}: its fields are not those of CounterFact, zsRE or KnowEdit.")
        return FactRecords(tuple(records), tuple(skipped), notes=tuple(self.notes) if records else ())


def _require_count(count: int, name: str) -> None:
    if count > MAX_RECORDS:
        raise InspectorError(f"{name} has more than the limit of {MAX_RECORDS:,} records.")


def _notes_by_file(files: dict[str, FactRecords]) -> list[str]:
    """Among several files, a note names the first that it is about."""
    about = defaultdict(list)
    for origin, found in files.items():
        for note in found.notes:
            about[note].append(Path(origin).name)
    if len(files) == 1:
        return list(about)
    notes = []
    for note, (first, *others) in about.items():
        notes.append(f"{first} and {len(others):,} more: {note}" if others else f"{first}: {note}")
    return notes


def _no_facts(name: str, wanted: Wanted, readers: Sequence[_FileReader], skipped: Sequence[str]) -> InspectorError:
    if readers and readers[0].columns.prompt and readers[0].columns.target:
        return InspectorError(f"{name} holds no facts that can be used. {skipped[0]}")
    found = [reader.rows[0].columns for reader in readers[:1]]
    problem = f"{name} holds no facts; each needs {wanted.header.expected}."
    return InspectorError(" ".join([problem, *found, *skipped[:1]]))


def read_records(rows: Iterable[Row], name: str, wanted: Wanted = TO_EDIT) -> FactRecords:
    """A row that cannot be used is named and passed over."""
    rows = list(islice(rows, MAX_RECORDS + 1))
    _require_count(len(rows), name)
    readers = [(origin, _FileReader(list(own), wanted)) for origin, own in groupby(rows, lambda row: row.origin)]
    _require_count(sum(len(reader.rows) for _, reader in readers), name)
    files = {origin: reader.read() for origin, reader in readers}
    records = tuple(record for found in files.values() for record in found.records)
    skipped = tuple(reason for found in files.values() for reason in found.skipped)
    if not records:
        raise _no_facts(name, wanted, [reader for _, reader in readers], skipped)
    about_files = dict.fromkeys(note for row in rows for note in row.notes)
    return FactRecords(records, skipped, notes=(*about_files, *_notes_by_file(files)))


def read_pasted(text: str) -> FactRecords:
    """Rows copied from a spreadsheet: under their header, or else as prompt, subject (optional) and target."""
    table = csv.reader(io.StringIO(text), "excel-tab")
    lines = [(number, cells) for number, cells in enumerate(table, 1) if any(cells)]
    header = list(map(column_name, lines[0][1])) if lines else []
    widths = {len(cells) for _, cells in lines}
    if header and TO_EDIT.header.matches(header):
        names = header
        lines = lines[1:]
    elif widths == {3}:
        names = ["prompt", "subject", "target"]
    elif widths == {2}:
        names = ["prompt", "target"]
    else:
        raise InspectorError(
            "Copy the columns prompt, subject and target in that order, or any columns with their header."
        )
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InspectorError(f"The clipboard has two columns named “{twice}”. Copy only one of them.")
    rows = (Row(dict(zip(names, cells, strict=False)), f"Pasted row {number}", "") for number, cells in lines)
    return read_records(rows, "The clipboard")


@cache
def bundled() -> FactRecords:
    return read_records(read_rows(resource(BUNDLED), TO_EDIT.header), "The starter pack")


@cache
def bundled_facts() -> FactRecords:
    """True facts, for tracing."""
    rows = read_rows(resource("starter/facts.en.csv"), TO_TRACE.header)
    return replace(read_records(rows, "The starter pack", TO_TRACE), starter=True)
