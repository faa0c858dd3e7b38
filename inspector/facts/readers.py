"""Facts from the files, folders or lists that a user gives."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inspector.errors import InspectorError, require_range
from inspector.facts.columns import Wanted
from inspector.facts.fact import Fact
from inspector.facts.layouts import fact_rows
from inspector.facts.records import MAX_RECORDS, FactRecord, FactRecords, read_records
from inspector.storage import folders, tables
from inspector.storage.paths import PathLike, user_path

Facts = PathLike | FactRecords | Fact | Sequence[Fact]


def read_fact_files(paths: Sequence[Path], wanted: Wanted) -> FactRecords:
    files = dict.fromkeys(file for path in paths for file in folders.files_in(path, tables.SUFFIXES))
    found = read_records((row for file in files for row in fact_rows(file, wanted)), folders.name_of(paths), wanted)
    return replace(found, notes=(*found.notes, *folders.left_out(paths, tables.SUFFIXES)))


def read_facts(paths: Sequence[Path], known: bool = False, target_column: str | None = None) -> FactRecords:
    """With `known`, each fact's target is its true answer. `target_column` names the column that holds the targets."""
    return read_fact_files(paths, Wanted(known, target_column))


def facts_field(given: Facts | None) -> str | tuple[Fact, ...] | None:
    """As a request holds them: a path, or the facts themselves."""
    if isinstance(given, str | os.PathLike):
        return str(user_path(given).resolve())
    return None if given is None else tuple(as_records(given).facts)


def as_records(
    given: Facts, limit: int | None = None, known: bool = False, target_column: str | None = None
) -> FactRecords:
    """The first `limit` of a file's facts, or of those that a program gives."""
    if limit is not None:
        require_range("The limit", limit, 1, MAX_RECORDS)
    if isinstance(given, str | os.PathLike):
        given = read_facts([user_path(given)], known, target_column)
    elif target_column:
        raise InspectorError("A target column can be chosen only for a file of facts.")
    if not isinstance(given, FactRecords):
        facts = [given] if isinstance(given, Fact) else list(given)
        if not all(isinstance(fact, Fact) for fact in facts):
            raise InspectorError("Give the path of a file of facts, or a list of inspector.Fact.")
        given = FactRecords(tuple(map(FactRecord, facts)), ())
    return replace(given, records=given.records[:limit])
