"""A clear-answer bank: questions from many tasks, frozen in one hashed file. See docs/formats.md."""

import gzip
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inspector.benchmarks.items import MAX_ITEMS, UNREVIEWED, Dataset, DatasetInfo, Item, content_digest, item_from
from inspector.benchmarks.tasks.registry import TASKS
from inspector.errors import InspectorError
from inspector.storage.files import require_size, write_atomically
from inspector.storage.hashing import digest
from inspector.storage.serialization import MISSHAPEN, plain, typed
from inspector.storage.versions import refuse_newer
from inspector.text.language import language_name

FORMAT = "lm-inspector-bank"
VERSION = 1
SUFFIX = ".lmbank"
MAX_MB = 1000  # unpacked


@dataclass(frozen=True, eq=False)
class Bank:
    name: str
    items: tuple[Item, ...]  # an item's key is a digest of the question, and its group is its source
    history: tuple[str, ...]  # where the questions came from, and each review
    reviewed: bool = False
    language: str = "en"
    starter: bool = False  # whether some are from the starter pack

    def __post_init__(self) -> None:
        if not 0 < len(self.items) <= MAX_ITEMS:
            raise InspectorError(
                f"A bank holds 1 to {MAX_ITEMS:,} questions, and this one would have {len(self.items):,}."
            )

    @cached_property
    def dataset(self) -> Dataset:
        task = TASKS["bank"]
        content = content_digest(self.items, {})[:16]
        source = f"{self.name} {content[:8]}"
        about = DatasetInfo(
            task=task.name,
            family=task.family,
            kind=task.kind,
            language=self.language,
            source=source if self.reviewed else source + UNREVIEWED,
            alignment=content,
            content=content,
            starter=self.starter,
            shots=0,
            skipped=0,
            held_out=0,
            unreviewed=not self.reviewed,
        )
        return Dataset(about, self.items)

    @property
    def hash(self) -> str:
        """Of the questions alone: two banks with the same hash give the same scores, whatever their names."""
        return self.dataset.digest

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(item.group for item in self.items))

    def __str__(self) -> str:
        counts = ", ".join(f"{source} {count:,}" for source, count in self.counts.items())
        return f"Bank {self.dataset.about.source}: {len(self.items):,} questions ({counts})."

    def save(self, path: Path) -> None:
        """A bank is frozen, so no other bank or file is ever replaced."""
        if path.suffix.lower() != SUFFIX:
            raise InspectorError(f"A bank is saved as {SUFFIX}, not as “{path.name}”.")
        if path.exists():
            raise InspectorError(f"{path.name} exists, so it is left alone. Choose another name.")
        content = json.dumps({"format": FORMAT, "version": VERSION, "hash": self.hash} | plain(self))
        # Compressed, because the authors of EWoK and Entity Tracking ask that no copy is kept in plain text.
        write_atomically(path, gzip.compress(content.encode(), 6, mtime=0))


def frozen(name: str, datasets: Sequence[Dataset]) -> Bank:
    """Each question keeps its own task's rule. One that occurs twice is taken once."""
    items: dict[str, Item] = {}
    for dataset in sorted(datasets, key=lambda dataset: dataset.about.family):
        about = dataset.about
        if about.is_text or about.shots:
            raise InspectorError(f"{about.family} cannot go into a bank, which holds only zero-shot questions.")
        source = about.family if about.language == "en" else f"{about.family} ({language_name(about.language)})"
        for item in dataset.items:
            key = "q" + digest(item._replace(key="", group=""))[:15]  # a spreadsheet leaves it as text
            items.setdefault(key, item._replace(key=key, group=item.group if about.task == "bank" else source))
    languages = {dataset.about.language for dataset in datasets}
    language = languages.pop() if len(languages) == 1 else "en"
    starter = any(dataset.about.starter for dataset in datasets)
    return Bank(name, _in_order(items.values()), tuple(map(_origin, datasets)), False, language, starter)


def _origin(dataset: Dataset) -> str:
    """A line of a bank's history, with what was guessed in reading the data."""
    about = dataset.about
    origin = f"{about.family}, {about.edition}: {len(dataset.items):,} questions of data {about.content}"
    return ". ".join([origin, " ".join(about.notes)]) if about.notes else origin


def _in_order(items: Iterable[Item]) -> tuple[Item, ...]:
    return tuple(sorted(items, key=lambda item: (item.group, item.key)))


def open_bank(path: Path) -> Bank:
    require_size(path, MAX_MB)
    try:
        with gzip.open(path) as file:
            if file.seek(MAX_MB * 1_000_000 + 1) > MAX_MB * 1e6:  # unpacks without keeping anything
                raise InspectorError(f"Unpacked, {path.name} is larger than the limit of {MAX_MB:,} MB.")
            file.rewind()
            fields = json.load(file)
        if fields["format"] != FORMAT:
            raise ValueError
        refuse_newer(path, fields["version"], VERSION)
        bank = Bank(
            name=typed(fields["name"], str),
            items=tuple(map(item_from, fields["items"])),
            history=typed(fields["history"], tuple[str, ...]),
            reviewed=bool(fields["reviewed"]),
            language=typed(fields["language"], str),
            starter=bool(fields["starter"]),
        )
        if bank.hash != fields["hash"]:
            raise InspectorError(f"{path.name} was changed after it was frozen: its questions do not match its hash.")
    except (OSError, EOFError, zlib.error, *MISSHAPEN) as error:
        raise InspectorError(f"{path.name} is not a bank of questions, or it is damaged.") from error
    return bank
