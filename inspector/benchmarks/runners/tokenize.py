"""From items to the tokens that are scored, within the model's context."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspector.benchmarks.items import CONTEXTS, JOINED, Dataset, Item
from inspector.errors import InspectorError
from inspector.models.likelihood import Completion
from inspector.text.subjects import Span
from inspector.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class Prepared:
    choices: list[list[Completion]]  # a choice has several requests if it is longer than the context
    shots: int = 0
    cut: bool = False
    offsets: Sequence[Span] = ()  # of a text's tokens


def window_ranges(length: int, context: int, stride: int) -> Iterator[tuple[int, int, int]]:
    """Score every token after the first exactly once: a context's worth at first, then `stride` at a time.

    Gives where each window begins, and where its scored tokens start and end.
    """
    start = 1
    while start < length:
        end = min(start + (context if start == 1 else stride), length)
        yield max(end - 1 - context, 0), start, end
        start = end


def windows(ids: Sequence[int], context: int, stride: int) -> Iterator[Completion]:
    for seen, start, end in window_ranges(len(ids), context, stride):
        yield Completion(ids[seen:start], ids[start:end])


def prepare(dataset: Dataset, item: Item, tokenizer: Tokenizer) -> Prepared:
    if item.rule == CONTEXTS:
        turned = [_question(dataset, Item(item.key, choice, (item.context,)), tokenizer) for choice in item.choices]
        return Prepared([question.choices[0] for question in turned], cut=any(question.cut for question in turned))
    if item.context:
        return _question(dataset, item, tokenizer)
    encoded = [tokenizer.encode_with_offsets(text) for text in item.choices]
    if not all(ids for ids, _ in encoded):
        raise InspectorError(f"This model's tokenizer gives no tokens for “{item.title}”.")
    requests = [
        list(windows([tokenizer.start_id, *ids], tokenizer.context, tokenizer.context // 2)) for ids, _ in encoded
    ]
    return Prepared(requests, offsets=encoded[0][1] if dataset.about.is_text else ())


def _question(dataset: Dataset, item: Item, tokenizer: Tokenizer) -> Prepared:
    """Drop examples until the question fits, and only then the question's own beginning."""
    start = [tokenizer.start_id] if tokenizer.adds_start else []
    examples = dataset.examples_for(item)
    separator = "" if item.rule == JOINED else " "
    shots = len(examples)
    while True:
        # Spaces at the end of a context belong to the token that follows.
        prompt = dataset.prompt(item, shots)
        spaces = prompt[len(prompt.rstrip()) :] + separator
        context, endings = tokenizer.encode_joined(prompt.rstrip(), [spaces + choice for choice in item.choices])
        room = tokenizer.context + 1 - len(start) - max(map(len, endings))
        excess = len(context) - room
        if excess <= 0 or shots == 0:
            break
        while excess > 0 and shots > 0:
            shots -= 1
            excess -= len(tokenizer.encode(examples[shots]))
    if room < 1:
        raise InspectorError(f"A choice for “{item.title[:60]}” is longer than the model's whole context.")
    context = start + context[-room:]
    return Prepared([[Completion(context, ending)] for ending in endings], shots, shots < len(examples) or excess > 0)
