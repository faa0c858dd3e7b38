"""From a selection to the items that are scored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from textwrap import shorten

from inspector.benchmarks.items import FAST, MAX_ITEMS, Dataset, DatasetInfo, Item, content_digest, random_order
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks import custom, harness, sources, texts
from inspector.benchmarks.tasks.bank import open_bank
from inspector.benchmarks.tasks.edit_records import EditData, load_edit_data
from inspector.benchmarks.tasks.registry import Task, edition_of, task_named
from inspector.errors import InspectorError
from inspector.storage import folders
from inspector.storage.hashing import digest
from inspector.storage.paths import resource, user_path
from inspector.storage.tables import Row
from inspector.text.language import clear_language, language_name, language_of

TELLING_WORDS = 100  # enough to be sure that a text is not German
PROMPTS = {"en": "Question: {}\nAnswer:", "de": "Frage: {}\nAntwort:"}


@dataclass(frozen=True)
class _Read:
    task: Task
    language: str
    items: list[Item]
    skipped: int = 0
    fast: bool = False
    notes: Sequence[str] = ()


def _within_limit(values: Iterable[Row]) -> list[Row]:
    kept = list(islice(values, MAX_ITEMS + 1))
    if len(kept) > MAX_ITEMS:
        raise InspectorError(f"The data has more than the limit of {MAX_ITEMS:,} items.")
    return kept


def _read_text(task: Task, selection: TaskSpec, paths: Sequence[Path]) -> _Read:
    found, language, notes = texts.read_texts(task, selection, paths)
    return _Read(task, language, [Item(str(number), "", (text,)) for number, text in enumerate(found)], notes=notes)


def _read_own_questions(task: Task, selection: TaskSpec, rows: list[Row]) -> _Read:
    parts: dict[tuple[str, str], list[Row]] = defaultdict(list)  # by file and sheet
    for row in rows:
        parts[row.origin, row.sheet].append(row)
    notes = []
    columns = {}
    wording = {}
    for key, part in parts.items():
        first = part[0]
        columns[key], passed_over = custom.choose_columns(part)
        notes += passed_over
        opening = [custom.read_question(row, columns[key]) for row in part[:500]]
        words = [text for question in opening for text in (question.text, *question.choices.values())]
        name = f"{Path(first.origin).name}, sheet {first.sheet}" if first.sheet else Path(first.origin).name
        wording[name] = " ".join([*columns[key].values(), *words])  # “Frage” in the header is evidence too
    language, guessed = language_of(wording, selection.language)
    if language not in PROMPTS:
        notes.append("The questions are asked with the English “Question:” and “Answer:”.")
    found = [
        custom.read_question(row.with_decimal_commas() if language == "de" else row, columns[key])
        for key, part in parts.items()
        for row in part
    ]
    answers, reading = custom.answer_indices(found)
    prompt = PROMPTS.get(language, PROMPTS["en"])
    items = []
    for number, (question, answer) in enumerate(zip(found, answers, strict=True)):
        context = f"{question.passage}\n{prompt.format(question.text)}".lstrip()
        items.append(Item(str(number), context, tuple(question.choices.values()), answer, question.subject))
    return _Read(
        task, language, items, notes=[*_notes_of(question.row for question in found), *notes, *reading, *guessed]
    )


def _notes_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(note for row in rows for note in row.notes))


def _items(task: Task, rows: Iterable[Row]) -> Iterator[Item | None]:
    """Each row's item, or None for an empty one."""
    assert task.read is not None
    numbers: Counter[tuple[str, str]] = Counter()
    for row in rows:
        series = row.origin, row.text("subject")
        try:
            yield task.read(row, numbers[series])
        except harness.EmptyRow:
            yield None
        except (KeyError, TypeError, AttributeError) as error:
            missing = f": it has no {error}" if isinstance(error, KeyError) else ""
            raise row.error(f"this is not a row of {task.family}{missing}. {row.columns}") from error
        numbers[series] += 1


def _public_edition(task: Task, selection: TaskSpec, row: Row, words: str) -> Task:
    """Okapi's files have the same columns in every language, so their words must not speak against German."""
    language = selection.language or clear_language(words)
    edition = edition_of(task, row, language or "en")
    is_telling = selection.language or len(words.split()) >= TELLING_WORDS
    if edition.translation == "Okapi" and not task.translation and language != "de" and is_telling:
        raise row.error(
            f"it has the columns of Okapi's {task.family}, but is not German. Score it as your own questions."
        )
    return edition


def _public_notes(task: Task, selection: TaskSpec, count: int) -> Iterator[str]:
    if task.language and selection.language not in (None, task.language):
        yield f"This set is {language_name(task.language)}, so the language that was asked for does not apply."
    if task.filtered and count != task.filtered:
        yield f"This data has {count:,} items. BabyLM's score is over its filtered set of {task.filtered:,}."


def _read_rows(task: Task, selection: TaskSpec, rows: list[Row]) -> _Read:
    words = " ".join(value for row in rows[:100] for value in row.fields.values() if isinstance(value, str))
    if task.language:
        task = _public_edition(task, selection, rows[0], words)
    language, guessed = language_of({task.family: words}, task.language or selection.language)
    found = list(_items(task, rows))
    fast = bool(task.place) and any(
        part.lower().endswith(("_fast", "fast_eval")) for part in Path(rows[0].origin).parts[-3:-1]
    )
    items = task.complete([item for item in found if item])
    notes = [*_notes_of(rows), *guessed, *_public_notes(task, selection, len(items))]
    return _Read(task, language, items, max(found.count(None), len(found) - len(items)), fast, notes)


def _read_table(task: Task, selection: TaskSpec, paths: Sequence[Path]) -> _Read:
    rows = _within_limit(sources.scored_rows(task, paths))
    reader = _read_rows if rows and task.read else _read_own_questions
    read = reader(task, selection, rows)
    return replace(read, notes=[*sources.files_read(task, paths, rows), *read.notes])


def _with_unique_keys(items: list[Item]) -> list[Item]:
    seen: Counter[str] = Counter()
    unique = []
    for item in items:
        unique.append(item._replace(key=f"{item.key}#{seen[item.key]}") if seen[item.key] else item)
        seen[item.key] += 1
    return unique


def _examples(
    task: Task, paths: Sequence[Path], items: list[Item], shots: int
) -> tuple[dict[str, list[str]], set[str]]:
    """The same examples for every item, and the keys of any items that had to serve as examples."""
    # In key order, so that a translation gets the same examples as its original.
    spare = sorted(filter(None, _items(task, sources.example_rows(task, paths)))) if task.read else []
    examples: dict[str, list[str]] = {}
    held_out = set()
    for item in spare or items:
        group = examples.setdefault(item.group if task.examples_by_group else "", [])
        if len(group) < shots:
            group.append(item.as_example)
            if not spare:
                held_out.add(item.key)
    if (most := max(map(len, examples.values()))) < shots:
        raise InspectorError(f"This data has only {most} few-shot examples to give, not {shots}.")
    return examples, held_out


def load_dataset(selection: TaskSpec) -> Dataset:
    """Read a selection's data. Whole documents are still uncut, so `narrowed` comes later."""
    task = task_named(selection.task)
    paths = [user_path(path) for path in selection.paths]
    if selection.text is not None and (task.hub or not task.kind.is_text):
        raise InspectorError(f"{task.family} needs a file, not pasted text.")
    if selection.shots and not task.kind.takes_examples:
        raise InspectorError(f"{task.family} takes no few-shot examples.")
    if task.name == "bank":
        if len(paths) != 1:
            raise InspectorError("Give the one bank file to score.")
        return open_bank(paths[0]).dataset
    if task.name == "global-piqa" and selection.language == "de":
        task = task_named("global-piqa-de")
    starter = not paths and selection.text is None and task.hub is None
    if starter:
        if not task.starter:
            raise InspectorError("Give the documents to score: text files, or a folder of them.")
        if selection.language not in (None, *PROMPTS):
            raise InspectorError(f"The starter pack is English and German. For “{selection.language}”, give your data.")
        selection = replace(selection, language=selection.language or "en", split="lines")
        paths = [resource("starter") / task.starter.format(selection.language)]

    reader = _read_text if task.kind.is_text else _read_table
    read = reader(task, selection, paths)
    task = read.task
    items = _with_unique_keys(read.items)
    # Two files of a user's can be translations of each other only if they have the same length and the same answers.
    shape = digest([item.answer for item in items])[:16]
    examples, held_out = _examples(task, paths, items, selection.shots) if selection.shots and items else ({}, set())
    items = [item for item in items if item.key not in held_out]
    pasted = f"“{shorten(selection.text[:200], 24, placeholder='…')}”" if selection.text else ""
    name = "" if starter else folders.name_of(paths) or pasted
    if not items:
        raise InspectorError(f"There is nothing to score in {name or 'this data'}.")
    source = ", ".join(filter(None, (task.translation, name)))
    about = DatasetInfo(
        task=task.name,
        family=task.family,
        kind=task.kind,
        language=read.language,
        source=source + FAST if read.fast else source,
        alignment=task.family if task.hub else shape,
        content=content_digest(items, examples)[:16],
        starter=starter,
        shots=selection.shots,
        skipped=read.skipped,
        held_out=len(held_out),
        notes=() if starter else tuple(dict.fromkeys(read.notes)),
        fast=read.fast,
    )
    return Dataset(about, tuple(items), examples)


def load_data(selection: TaskSpec) -> Dataset | EditData:
    task = task_named(selection.task)
    if task.kind.makes_edits:
        return load_edit_data(selection)
    if (
        selection.method
        or selection.layer is not None
        or selection.sequential
        or selection.references
        or selection.target_column
        or selection.settings
    ):
        raise InspectorError(f"{task.family} makes no edits. Editors are scored by counterfact, zsre and edit-records.")
    return load_dataset(selection)


def narrowed[Data: (Dataset, EditData)](dataset: Data, selection: TaskSpec) -> Data:
    """The first `limit` items, and of those a random `sample`, still in file order."""
    items = dataset.items[: selection.limit]
    if selection.sample is not None:
        items = tuple(items[at] for at in sorted(random_order(items, selection.seed)[: selection.sample]))
    return dataset if len(items) == len(dataset.items) else replace(dataset, items=items)
