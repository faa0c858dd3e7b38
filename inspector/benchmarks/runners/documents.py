"""Cutting whole documents into windows. A tokenizer needs hundreds of bytes a token, so it gets a piece at a time."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple

from inspector.benchmarks.items import Dataset, Item
from inspector.benchmarks.runners.tokenize import Prepared, window_ranges
from inspector.jobs import Steps
from inspector.models.likelihood import Completion
from inspector.text.subjects import Span
from inspector.text.tokenizer import Tokenizer

PIECE = 50_000  # characters
MARGIN = 200  # tokens on either side of a piece, so that its own come out as in the whole text


@dataclass(frozen=True)
class _Tokens:
    """A document's tokens behind the start token, with the characters of each."""

    ids: array[int]
    starts: array[int] = field(default_factory=lambda: array("i", [0]))
    ends: array[int] = field(default_factory=lambda: array("i", [0]))


class Window(NamedTuple):
    """The tokens from `start` to `end` are scored, after those from `seen`."""

    tokens: _Tokens
    seen: int
    start: int
    end: int

    @property
    def characters(self) -> slice:
        last = self.tokens.ends[self.end - 1]
        # A window of only the last bytes of a character shows that character again.
        return slice(min(self.tokens.ends[self.start - 1], last - 1), last)

    def prepared(self) -> Prepared:
        ids = self.tokens.ids
        starts = self.tokens.starts
        ends = self.tokens.ends
        first = self.characters.start
        request = Completion(ids[self.seen : self.start].tolist(), ids[self.start : self.end].tolist())
        offsets = [(max(starts[at] - first, 0), ends[at] - first) for at in range(self.start, self.end)]
        return Prepared([[request]], offsets=offsets)


def _begins_character(spans: Sequence[Span], index: int) -> bool:
    return index == 0 or spans[index][0] >= spans[index - 1][1]


def _pieces(text: str, tokenizer: Tokenizer) -> Iterator[tuple[list[int], list[Span]]]:
    """A text's tokens and their characters, a piece at a time."""
    done = 0  # characters whose tokens were given
    lead = 0  # where the margin before them begins
    size = PIECE
    while True:
        ids, offsets = tokenizer.encode_with_offsets(text[lead : done + size])
        spans = [(lead + start, lead + end) for start, end in offsets]
        first = next((index for index, (_, end) in enumerate(spans) if end > done), len(spans)) if lead < done else 0
        if lead < done and first < len(spans) and spans[first][0] != done:
            lead = done  # the margin led to a token across the join, so go on without it
            continue
        if done + size >= len(text):
            yield ids[first:], spans[first:]
            return
        stop = next((at for at in range(len(spans) - MARGIN, first, -1) if _begins_character(spans, at)), None)
        if stop is None:  # too few tokens to end on
            size *= 2
            continue
        yield ids[first:stop], spans[first:stop]
        done = spans[stop - 1][1]
        lead = spans[max(stop - MARGIN, 0)][0]


def cut_documents(
    dataset: Dataset, tokenizer: Tokenizer, stride: int, limit: int | None = None
) -> Steps[tuple[Dataset, dict[str, Window]]]:
    """Make each window an item, so that a long document is sampled, shown and resumed like any other data."""
    items: list[Item] = []
    windows = {}
    total = sum(len(document.choices[0]) for document in dataset.items)
    done = 0
    for document in dataset.items:
        (text,) = document.choices
        wanted = None if limit is None else limit - len(items)
        if wanted == 0:
            break
        tokens = _Tokens(array("i", [tokenizer.start_id]))
        for ids, spans in _pieces(text, tokenizer):
            tokens.ids.extend(ids)
            tokens.starts.extend(start for start, _ in spans)
            tokens.ends.extend(end for _, end in spans)
            yield (done + tokens.ends[-1]) / total
            if wanted and len(tokens.ids) > tokenizer.context + (wanted - 1) * stride:
                break
        for seen, start, end in islice(window_ranges(len(tokens.ids), tokenizer.context, stride), wanted):
            key = f"{document.key}/{start - 1}"
            windows[key] = Window(tokens, seen, start, end)
            items.append(Item(key, "", (text[windows[key].characters],)))
        done += len(text)
    return replace(dataset, items=tuple(items)), windows
