"""The sentences or documents whose perplexity is measured. Under a limit, only the start of the data is read."""

import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks import sources
from inspector.benchmarks.tasks.registry import Task
from inspector.errors import InspectorError
from inspector.storage import folders, tables
from inspector.storage.text import decode_file, read_text
from inspector.text.language import language_of
from inspector.text.sentences import cut_sentences

# Room for a corpus of ten million words, also one of short utterances.
MAX_TEXT_MB = 200
MAX_SENTENCES = 3_000_000
MIN_CHARACTERS = 200_000  # read under any limit, to tell the language and the layout by
SENTENCE_CHARACTERS = 200  # a first estimate; more is read if it falls short
WINDOW_CHARACTERS = 4096 * 16  # more than the longest window holds, with any tokenizer


class Texts(NamedTuple):
    texts: list[str]
    language: str
    notes: list[str]


class _Opening(NamedTuple):
    named: dict[str, str]
    notes: list[str]
    is_whole: bool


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


def _opening(selection: TaskSpec, paths: Sequence[Path], characters: int | None) -> _Opening:
    """The pasted text, and the first `characters` of the files taken together."""
    files = [file for path in paths for file in folders.files_in(path, sources.TEXT_SUFFIXES)]
    if table := next((file for file in files if file.suffix.lower() in tables.SUFFIXES), None):
        raise InspectorError(f"{table.name} is a table, and perplexity needs plain text. Save the text as a .txt file.")
    size = len(selection.text or "") + sum(file.stat().st_size for file in files if file.is_file())
    wanted = size if characters is None else min(size, characters)
    if wanted > MAX_TEXT_MB * 1e6:
        raise InspectorError(f"The text is larger than the limit of {MAX_TEXT_MB} MB. Set a limit to score its start.")
    named = {"the pasted text": selection.text or ""}
    notes = folders.left_out(paths, sources.TEXT_SUFFIXES)
    empty = []
    room = wanted + 1  # never used up by data that is read whole
    for file in files:
        # The size was checked above, by what is read of it.
        text, encoding = decode_file(file, sys.maxsize, room if wanted < size else -1)
        named[str(file)] = text
        notes += encoding
        if not text or text.isspace():
            empty.append(file.name)
        room -= len(text)
        if room <= 0:
            break
    if empty:
        notes.append(f"Empty files: {tables.some_of(empty)}.")
    return _Opening(named, notes, is_whole=room > 0)


def _filled(opening: _Opening) -> list[str]:
    return [text for text in opening.named.values() if text and not text.isspace()]


def _documents(selection: TaskSpec, paths: Sequence[Path]) -> Texts:
    characters = selection.limit and MIN_CHARACTERS + selection.limit * WINDOW_CHARACTERS
    opening = _opening(selection, paths, characters)
    language, guessed = language_of(opening.named, selection.language)
    return Texts(_filled(opening), language, [*opening.notes, *guessed])


def _sentences(selection: TaskSpec, paths: Sequence[Path]) -> Texts:
    """One sentence more than a limit asks for is kept, by which the ledger tells cut data from whole."""
    count = (selection.limit or MAX_SENTENCES) + 1
    characters = selection.limit and MIN_CHARACTERS + selection.limit * SENTENCE_CHARACTERS
    while True:
        opening = _opening(selection, paths, characters)
        language, guessed = language_of(opening.named, selection.language)
        cut = cut_sentences(_filled(opening), language, selection.split)
        sentences = list(islice(cut.sentences, count))
        if len(sentences) > MAX_SENTENCES:
            raise InspectorError(f"The data has more than the limit of {MAX_SENTENCES:,} sentences.")
        if not characters or opening.is_whole or len(sentences) == count:
            return Texts(sentences, language, [*opening.notes, cut.note, *guessed])
        characters *= 2


def read_texts(task: Task, selection: TaskSpec, paths: Sequence[Path]) -> Texts:
    if task.hub:
        text = _wikitext(task, paths)
        return Texts([text] if text.strip() else [], task.language or "en", [])
    return _sentences(selection, paths) if task.kind.has_sentences else _documents(selection, paths)
