"""The records of an editing benchmark, with their reference texts."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from inspector.benchmarks.items import DatasetInfo
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks import sources
from inspector.benchmarks.tasks.registry import Hub, task_named
from inspector.errors import InspectorError, first_line
from inspector.facts.columns import Wanted
from inspector.facts.fact import Fact
from inspector.facts.layouts import fact_rows
from inspector.facts.questions import RelatedQuestion
from inspector.facts.readers import read_fact_files
from inspector.facts.records import BUNDLED, FactRecord, FactRecords, read_records
from inspector.storage import folders, tables
from inspector.storage.hashing import digest
from inspector.storage.paths import resource, user_path
from inspector.storage.text import read_text

MAX_REFERENCES_MB = 2000
COUNTERFACT = Hub("azhx/counterfact")
KNOWEDIT = "zjunlp/KnowEdit", "benchmark/ZsRE/ZsRE-test-all.json"
KNOWEDIT_NOTE = "These are KnowEdit's zsRE records, with other targets and questions than the ROME paper's."


class Case(NamedTuple):
    key: str
    fact: Fact
    references: tuple[str, ...]
    related: tuple[RelatedQuestion, ...] = ()


def _words(text: str) -> list[str]:
    return re.findall(r"\w\w+", text.lower())


class Consistency:
    """RS: the cosine of unigram TF-IDF vectors, with document frequencies from the reference texts."""

    def __init__(self, corpus: Iterable[str]) -> None:
        documents = set(corpus)
        self._documents = len(documents)
        self._frequency = Counter(word for text in documents for word in set(_words(text)))

    def _vector(self, texts: Sequence[str]) -> dict[str, float]:
        counts = Counter(_words(" ".join(texts)))
        return {
            word: count * (1 + math.log((1 + self._documents) / (1 + self._frequency[word])))
            for word, count in counts.items()
        }

    def __call__(self, texts: Sequence[str], references: Sequence[str]) -> float:
        one = self._vector(texts)
        other = self._vector(references)
        lengths = math.hypot(*one.values()) * math.hypot(*other.values())
        return sum(weight * other.get(word, 0) for word, weight in one.items()) / lengths if lengths else 0.0


@dataclass(frozen=True, eq=False)
class EditData:
    about: DatasetInfo
    items: tuple[Case, ...]
    skipped: tuple[str, ...]  # the rows that cannot be used, each named with the reason
    consistency: Consistency  # of all the data, so that a limit does not change a record's score

    @cached_property
    def digest(self) -> str:
        return digest([(case.key, asdict(case.fact), case.references, *case.related) for case in self.items])


def _hub_rows(task: str, wanted: Wanted) -> Iterator[tables.Row]:
    if task == "counterfact":
        return sources.hub_rows(COUNTERFACT, COUNTERFACT.split)
    import huggingface_hub

    try:
        path = huggingface_hub.hf_hub_download(*KNOWEDIT, repo_type="dataset")
    except Exception as error:  # the hub's client raises what its HTTP library does
        raise InspectorError(
            f"The data set {KNOWEDIT[0]} could not be loaded. Check the connection, or choose a local copy of it. "
            f"({first_line(error)})"
        ) from error
    return fact_rows(Path(path), wanted)


def _with_snippets(records: Sequence[FactRecord], path: Path) -> list[FactRecord]:
    """Add the texts of the ROME authors' attribute_snippets.json, which go by relation and target."""
    texts: dict[tuple[str, str] | None, tuple[str, ...]] = {}
    wanted = {record.topic for record in records}

    def keep(entry: dict[str, Any]) -> object:
        """Drops each entry as soon as it is read: the whole file would take gigabytes."""
        if "samples" in entry and (topic := (entry["relation_id"], entry["target_id"])) in wanted:
            texts[topic] = texts.get(topic, ()) + tuple(
                sample for sample in entry["samples"] if isinstance(sample, str)
            )
        return entry.get("text")

    try:
        json.loads(read_text(path, MAX_REFERENCES_MB), object_hook=keep)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InspectorError(f"{path.name} is not a JSON list of relation_id, target_id and samples.") from error
    if not texts:
        raise InspectorError(
            f"{path.name} has no texts for these records. They are matched by CounterFact's relation and target ids, "
            "which only its original form has."
        )
    return [record._replace(references=record.references + texts.get(record.topic, ())) for record in records]


def _selected_records(selection: TaskSpec) -> tuple[FactRecords, str]:
    """The records, and the name of their source, which is empty for the starter pack."""
    wanted = Wanted(target_column=selection.target_column, language=selection.language)
    if paths := [user_path(path) for path in selection.paths]:
        return read_fact_files(paths, wanted), folders.name_of(paths)
    if selection.task == "edit-records":
        return read_records(fact_rows(resource(BUNDLED), wanted), "The starter pack", wanted), ""
    source = COUNTERFACT.repository if selection.task == "counterfact" else KNOWEDIT[0]
    found = read_records(_hub_rows(selection.task, wanted), source, wanted)
    if selection.task == "zsre":
        found = replace(found, notes=(KNOWEDIT_NOTE, *found.notes))
    return found, source


def load_edit_data(selection: TaskSpec) -> EditData:
    task = task_named(selection.task)
    if selection.text is not None or selection.shots:
        raise InspectorError(f"{task.family} takes neither pasted text nor few-shot examples.")
    if not selection.paths and selection.language not in (None, "en"):
        raise InspectorError(f"{task.family} has English records only. Give a file of your own.")
    found, source = _selected_records(selection)
    records = list(found.records)
    skipped = found.skipped
    if task.name != "zsre":
        skipped += tuple(f"“{fact.prompt}” has no true answer." for fact in found.facts if not fact.true)
        if not (records := [record for record in records if record.fact.true]):
            raise InspectorError(
                f"This task sets each target against the true answer, and {source or 'the starter pack'} gives none. "
                "Add a column named true, or score it as zsRE."
            )
    if selection.references:
        records = _with_snippets(records, Path(selection.references))
    cases = tuple(
        Case(str(number), record.fact, record.references, record.related) for number, record in enumerate(records)
    )
    about = DatasetInfo(
        task=task.name,
        family=task.family,
        kind=task.kind,
        language=selection.language or "en",
        source=source,
        alignment="",
        content="",
        starter=not source,
        shots=0,
        skipped=len(skipped),
        held_out=0,
        notes=found.notes,
    )
    return EditData(about, cases, skipped, Consistency(text for case in cases for text in case.references))
