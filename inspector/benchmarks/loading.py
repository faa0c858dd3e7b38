"""From a selection to the items that are scored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import TypeVar

from inspector.benchmarks import formats, questions, sources
from inspector.benchmarks.banks import open_bank
from inspector.benchmarks.edit_data import EditData, load_edit_data
from inspector.benchmarks.items import MAX_ITEMS, About, Dataset, Item, Selection, content_digest, digest, random_order
from inspector.benchmarks.language import common_language, guess_language
from inspector.benchmarks.sentences import split_sentences
from inspector.benchmarks.tasks import FAST, Task, edition_of, task_named
from inspector.errors import InspectorError
from inspector.storage import tables
from inspector.storage.paths import resource
from inspector.storage.tables import Row
from inspector.storage.text import read_text

T = TypeVar("T")
Data = TypeVar("Data", Dataset, EditData)

MAX_TEXT_MB = 50
PROMPTS = {"en": "Question: {}\nAnswer:", "de": "Frage: {}\nAntwort:"}


@dataclass(frozen=True)
class _Read:
    task: Task
    language: str
    items: list[Item]
    skipped: int = 0
    fast: bool = False


def _within_limit(values: Iterable[T]) -> list[T]:
    kept = list(islice(values, MAX_ITEMS + 1))
    if len(kept) > MAX_ITEMS:
        raise InspectorError(f"The data has more than the limit of {MAX_ITEMS:,} items.")
    return kept


def _texts(selection: Selection, paths: Sequence[Path]) -> dict[str, str]:
    files = [file for path in paths for file in sources.files_in(path, sources.TEXT_SUFFIXES)]
    if table := next((file for file in files if file.suffix.lower() in tables.SUFFIXES), None):
        raise InspectorError(f"{table.name} is a table, and perplexity needs plain text. Save the text as a .txt file.")
    size = len(selection.text or "") + sum(file.stat().st_size for file in files if file.is_file())
    if size > MAX_TEXT_MB * 1e6:
        raise InspectorError(f"The text is larger than the limit of {MAX_TEXT_MB} MB.")
    return {"the pasted text": selection.text or ""} | {str(file): read_text(file, MAX_TEXT_MB) for file in files}


def _wikitext(task: Task, paths: Sequence[Path]) -> str:
    """The hub's rows, joined as in the transformers recipe whose figures are quoted."""
    plain = [
        file
        for path in paths
        if not sources.has_card(path)
        for file in sources.scored_files(task, path, (".raw", ".parquet"))
    ]
    if plain and plain[0].suffix != ".parquet":
        if "wiki" not in str(plain[0]).lower():
            raise InspectorError(f"{plain[0].name} is not WikiText. Score your own texts as whole documents.")
        lines = [
            f"{line}\n" if line.strip() else ""
            for file in plain
            for line in read_text(file, MAX_TEXT_MB).removesuffix("\n").split("\n")
        ]
    else:
        lines = [row.text("text") for row in sources.scored_rows(task, paths)]
    return "\n\n".join(lines)


def _read_text(task: Task, selection: Selection, paths: Sequence[Path]) -> _Read:
    named = {task.family: _wikitext(task, paths)} if task.hub else _texts(selection, paths)
    language = task.language or selection.language or common_language(named)
    texts = [text for text in named.values() if text.strip()]
    if task.kind == "sentences":
        texts = _within_limit(split_sentences(texts, language, selection.split))
    return _Read(task, language, [Item(str(number), "", (text,)) for number, text in enumerate(texts)])


def _read_own_questions(task: Task, selection: Selection, rows: list[Row]) -> _Read:
    found = [questions.read_question(row) for row in rows]
    parts: dict[str, list[str]] = defaultdict(list)  # by file or sheet
    for each in found:
        parts[each.row.place.rpartition(",")[0]] += [each.text, *each.choices.values()]
    language = selection.language or common_language({name: " ".join(part[:2000]) for name, part in parts.items()})
    items = []
    for number, (each, answer) in enumerate(zip(found, questions.answer_indices(found), strict=True)):
        context = f"{each.passage}\n{PROMPTS[language].format(each.text)}".lstrip()
        items.append(Item(str(number), context, tuple(each.choices.values()), answer, each.subject))
    return _Read(task, language, items)


def _items(task: Task, rows: Iterable[Row]) -> Iterator[Item | None]:
    """Each row's item, or None for an empty one."""
    assert task.read is not None
    numbers: Counter[tuple[str, str]] = Counter()
    for row in rows:
        series = row.origin, row.text("subject")
        try:
            yield task.read(row, numbers[series])
        except formats.EmptyRow:
            yield None
        except (KeyError, TypeError, AttributeError) as error:
            missing = f": it has no {error}" if isinstance(error, KeyError) else ""
            raise row.error(f"this is not a row of {task.family}{missing}.") from error
        numbers[series] += 1


def _read_table(task: Task, selection: Selection, paths: Sequence[Path]) -> _Read:
    rows = _within_limit(sources.scored_rows(task, paths))
    if not rows or task.read is None:
        return _read_own_questions(task, selection, rows)
    words = (value for row in rows[:100] for value in row.fields.values() if isinstance(value, str))
    language = selection.language or guess_language(" ".join(words))
    task = edition_of(task, rows[0], language)
    found = list(_items(task, rows))
    fast = bool(task.place) and any(
        part.lower().endswith(("_fast", "fast_eval")) for part in Path(rows[0].origin).parts[-3:-1]
    )
    items = task.complete([item for item in found if item])
    return _Read(task, task.language or language, items, max(found.count(None), len(found) - len(items)), fast)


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
            held_out |= set() if spare else {item.key}
    if (most := max(map(len, examples.values()))) < shots:
        raise InspectorError(f"This data has only {most} few-shot examples to give, not {shots}.")
    return examples, held_out


def load_dataset(selection: Selection) -> Dataset:
    """Read all of a selection's data. Whole documents are still uncut, so `narrowed` comes later."""
    task, paths = task_named(selection.task), [Path(path).expanduser() for path in selection.paths]
    if selection.text is not None and task.name not in ("perplexity", "documents"):
        raise InspectorError(f"{task.family} needs a file, not pasted text.")
    if selection.shots and task.kind != "questions":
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
        selection = replace(selection, language=selection.language or "en", split="lines")
        paths = [resource("starter") / task.starter.format(selection.language)]

    read = (_read_text if task.kind in ("sentences", "documents") else _read_table)(task, selection, paths)
    task, items = read.task, _with_unique_keys(read.items)
    # Two files of a user's can be translations of each other only if they have the same length and the same answers.
    shape = digest([item.answer for item in items])[:16]
    examples, held_out = _examples(task, paths, items, selection.shots) if selection.shots and items else ({}, set())
    items = [item for item in items if item.key not in held_out]
    pasted = f"“{shorten(selection.text[:200], 24, placeholder='…')}”" if selection.text else ""
    name = "" if starter else sources.name_of(paths) or pasted
    if not items:
        raise InspectorError(f"There is nothing to score in {name or 'this data'}.")
    about = About(
        task=task.name,
        family=task.family,
        kind=task.kind,
        language=read.language,
        source=", ".join(filter(None, (task.translation, name))) + FAST * read.fast,
        alignment=task.family if task.hub else shape,
        content=content_digest(items, examples)[:16],
        starter=starter,
        shots=selection.shots,
        skipped=read.skipped,
        held_out=len(held_out),
    )
    return Dataset(about, tuple(items), examples)


def load_data(selection: Selection) -> Dataset | EditData:
    task = task_named(selection.task)
    if task.kind == "edits":
        return load_edit_data(selection)
    if selection.method or selection.layer is not None or selection.sequential or selection.references:
        raise InspectorError(f"{task.family} makes no edits. Editors are scored by counterfact and zsre.")
    return load_dataset(selection)


def narrowed(dataset: Data, selection: Selection) -> Data:
    """The first `limit` items, and of those a random `sample`, still in file order."""
    items = dataset.items[: selection.limit]
    if selection.sample is not None:
        items = tuple(items[at] for at in sorted(random_order(items, selection.seed)[: selection.sample]))
    return dataset if len(items) == len(dataset.items) else replace(dataset, items=items)
