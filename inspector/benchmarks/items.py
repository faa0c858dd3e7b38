"""What a benchmark scores, before any model is involved."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from inspector.editing.methods.registry import MAX_LAYER, METHODS, method_named
from inspector.errors import InspectorError, require_range
from inspector.models.decoding import MAX_SEED

MAX_ITEMS = 1_000_000
MAX_SHOTS = 100
LANGUAGES = {"en": "English", "de": "German"}  # that have prompts and a starter pack; data may be in any
UNEDITED = "none"  # in place of an editor
SPLITS = ("auto", "lines", "sentences")
# An item's rule. Without one, the choice that is likeliest after the context and a space wins.
JOINED = "joined"  # no space is added
PER_TOKEN = "per token"  # log-probabilities are averaged, not summed
CONTEXTS = "contexts"  # the choices come first, and the one that makes `context` likeliest wins


def language_name(code: str) -> str:
    return LANGUAGES.get(code, code)


def language_code(typed: str) -> str:
    """The language of a code such as fr, DE or pt_BR. Its region changes nothing here."""
    match = re.fullmatch(r"([a-z]{2,3})([-_][a-z0-9]{2,8})*", str(typed).strip().lower())
    if not match:
        raise InspectorError(f"There is no language “{typed}”. Give its code, such as en, de or fr.")
    return {"eng": "en", "deu": "de", "ger": "de"}.get(match[1], match[1])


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
class Selection:
    """A task, where its data comes from, and how much of it to score."""

    task: str
    paths: tuple[str, ...] = ()  # files or folders; without them or a text, the hub or the starter pack
    text: str | None = None
    language: str | None = None  # of the user's own data; None guesses it
    shots: int = 0
    limit: int | None = None  # the first items
    sample: int | None = None  # random items
    seed: int = 1  # of the order in which items are scored, and so of the sample
    split: str = "auto"  # how a text is cut into sentences
    stride: int | None = None  # of the window over whole documents; None is half the model's context
    # The rest is for the editing tasks.
    method: str | None = None  # an editor, or "none"; None is ROME
    layer: int | None = None
    sequential: bool = False  # all edits on one model, instead of each on fresh weights
    generations: int = 50  # the records, chosen at random, that fluency and consistency are measured on
    references: str | None = None  # the ROME authors' attribute_snippets.json
    hub: bool = False  # changes nothing: without paths, a public task always takes the hub's set
    target_column: str | None = None  # that holds the answer to edit to; None chooses it

    def __post_init__(self) -> None:
        require_range("The number of examples", self.shots, 0, MAX_SHOTS)
        require_range("The seed", self.seed, 0, MAX_SEED)
        for name, value in ("The limit", self.limit), ("The sample", self.sample), ("The stride", self.stride):
            if value is not None:
                require_range(name, value, 1, MAX_ITEMS)
        if self.language:
            object.__setattr__(self, "language", language_code(self.language))
        if self.split not in SPLITS:
            raise InspectorError(f"There is no split “{self.split}”. Choose from: {', '.join(SPLITS)}.")
        require_range("The number of records to generate for", self.generations, 0, MAX_ITEMS)
        if self.layer is not None:
            require_range("The layer", self.layer, 0, MAX_LAYER)
        if self.references is not None:
            object.__setattr__(self, "references", str(Path(self.references).expanduser().resolve()))
        if self.method is not None:
            object.__setattr__(self, "method", method_named(self.method, [*METHODS, UNEDITED]))

    @property
    def editor(self) -> str:
        return self.method or "rome"

    @property
    def editor_title(self) -> str:
        if self.editor == UNEDITED:
            return "Unedited"
        together = ", all at once" if self.editor == "memit" else ", in sequence"
        return METHODS[self.editor] + f", layer {self.layer}" * (self.layer is not None) + together * self.sequential


@dataclass(frozen=True)
class About:
    """What kind of data this is, and what it may be set beside."""

    task: str
    family: str  # the task's name across its translations
    kind: str  # "questions", "pairs", "picks" (zero-shot, by a rule of their own), "sentences", "documents" or "edits"
    language: str
    source: str  # the translation and the file; empty for an original from the hub and for the starter pack
    alignment: str  # equal for data whose keys name the same items
    content: str  # a digest of all that was read. Under a limit, that is more than is scored unless the data ends there
    starter: bool
    shots: int
    skipped: int  # rows with an empty question or choice, or that the task leaves out
    held_out: int  # items that became few-shot examples
    notes: tuple[str, ...] = field(default=(), compare=False)  # what was guessed or left out in reading it

    @property
    def is_text(self) -> bool:
        return self.kind in ("sentences", "documents")

    @property
    def edition(self) -> str:
        return language_name(self.language) + (f" ({self.source})" if self.source else "")


@dataclass(frozen=True, eq=False)
class Dataset:
    about: About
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


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=int).encode()).hexdigest()


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


def random_order(items: Sequence[Keyed], seed: int) -> list[int]:
    """Positions in a seeded order. It goes by key, so that translations are sampled alike."""
    return sorted(range(len(items)), key=lambda at: hashlib.sha256(f"{seed} {items[at].key}".encode()).digest())
