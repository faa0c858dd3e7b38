"""What a benchmark scores, before any model is involved."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from inspector.benchmarks.kinds import TaskKind
from inspector.storage.hashing import digest
from inspector.text.language import language_name

MAX_ITEMS = 1_000_000
# What the name of a source may end with.
FAST = ", fast_eval"
UNREVIEWED = ", not reviewed"
# An item's rule. Without one, the choice that is likeliest after the context and a space wins.
JOINED = "joined"  # no space is added
PER_TOKEN = "per token"  # log-probabilities are averaged, not summed
CONTEXTS = "contexts"  # the choices come first, and the one that makes `context` likeliest wins


class Item(NamedTuple):
    """A question with its choices. A text to score is the only choice after an empty context."""

    key: str  # the same for an item and its translations
    context: str
    choices: tuple[str, ...]
    answer: int = 0
    group: str = ""  # a subject or paradigm
    preamble: str = ""  # goes before any few-shot examples
    rule: str = ""

    @property
    def shown(self) -> tuple[object, ...]:
        """What digests are taken of. Stored digests are of six fields where there is no rule."""
        return self if self.rule else self[:-1]

    @property
    def characters(self) -> int:
        return len(self.context) + sum(map(len, self.choices))

    @property
    def as_example(self) -> str:
        return f"{self.context} {self.choices[self.answer]}\n\n"

    @property
    def title(self) -> str:
        text = f"{self.choices[self.answer]} {self.context}" if self.rule == CONTEXTS else self.context
        return " ".join((text or self.choices[self.answer])[:400].split())


def item_from(fields: Sequence[Any]) -> Item:
    """An item from a file. Raises a ValueError or a TypeError if it is not one."""
    item = Item(*fields)
    texts = item.key, item.context, item.group, item.preamble, *item.choices
    known = item.rule in ("", JOINED, PER_TOKEN, CONTEXTS) and item.answer in range(len(item.choices))
    if not (known and all(item.choices) and all(isinstance(text, str) for text in texts)):
        raise ValueError(item)
    return item._replace(choices=tuple(item.choices))


@dataclass(frozen=True)
class DatasetInfo:
    """What kind of data this is, and what it may be set beside."""

    task: str
    family: str  # the task's name across its translations
    kind: TaskKind
    language: str
    source: str  # the translation and the file; empty for an original from the hub and for the starter pack
    alignment: str  # equal for data whose keys name the same items
    content: str  # a digest of all that was read. Under a limit, that is more than is scored unless the data ends there
    starter: bool
    shots: int
    skipped: int  # rows with an empty question or choice, or that the task leaves out
    held_out: int  # items that became few-shot examples
    notes: tuple[str, ...] = field(default=(), compare=False)  # what was guessed or left out in reading it
    fast: bool = False  # from BabyLM's short evaluation
    unreviewed: bool = False  # a bank whose answers nobody has checked

    @property
    def is_text(self) -> bool:
        return self.kind.is_text

    @property
    def edition(self) -> str:
        return language_name(self.language) + (f" ({self.source})" if self.source else "")


@dataclass(frozen=True, eq=False)
class Dataset:
    about: DatasetInfo
    items: tuple[Item, ...]
    examples: dict[str, list[str]] = field(default_factory=dict)  # by group; under "" if all groups share them

    def examples_for(self, item: Item) -> list[str]:
        return self.examples.get(item.group, self.examples.get("", []))

    def prompt(self, item: Item, shots: int) -> str:
        return item.preamble + "".join(self.examples_for(item)[:shots]) + item.context

    @cached_property
    def digest(self) -> str:
        """Of everything that the model is shown."""
        return content_digest(self.items, self.examples)


def content_digest(items: Sequence[Item], examples: dict[str, list[str]]) -> str:
    return digest([[item.shown for item in items], examples])


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


def random_order(items: Sequence[Keyed], seed: int) -> list[int]:
    """Positions in a seeded order. It goes by key, so that translations are sampled alike."""
    return sorted(range(len(items)), key=lambda at: hashlib.sha256(f"{seed} {items[at].key}".encode()).digest())
