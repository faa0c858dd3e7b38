"""The paper's test of fluency: sample text, and measure how little it repeats itself."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from inspector.editing.edited_model import EditedModel, side_by_side
from inspector.jobs import Steps
from inspector.models.decoding import Decoding
from inspector.models.generation import next_tokens
from inspector.text.prompts import Prompt

TOP_5 = Decoding(sample=True, temperature=1, top_k=5)
FEWEST_NEW_TOKENS = 10


def _ngram_entropy(words: Sequence[str], size: int) -> float:
    """H = Σ f log₂(1 / f), over the frequencies f of the runs of `size` words."""
    ngrams = (tuple(words[start : start + size]) for start in range(len(words) - size + 1))
    counts = np.array(list(Counter(ngrams).values()))
    return float((counts / counts.sum() * np.log2(counts.sum() / counts)).sum())


def entropy(text: str) -> float:
    """(⅔ H₂ + ⁴⁄₃ H₃) / 2 over bigrams and trigrams, as in the authors' code. Punctuation counts as words."""
    words = re.findall(r"\w+(?:[-.,]\w+)*|['’]\w+|[^\w\s]", text)
    return (2 / 3 * _ngram_entropy(words, 2) + 4 / 3 * _ngram_entropy(words, 3)) / 2


def fluency(texts: Sequence[str]) -> float:
    return float(np.mean(list(map(entropy, texts))))


class Sampling(NamedTuple):
    edited: EditedModel
    prompts: Sequence[Prompt]
    seed: int


def sample_texts(sides: Sequence[Sampling], length: int) -> Steps[list[list[str]]]:
    """For each side, texts of `length` tokens, the prompt's included, all in one batch.

    As in the authors' code, the end of a text does not stop them, or a short one would count as repetitive.
    """
    model = sides[0].edited.model
    prompts = [prompt for side in sides for prompt in side.prompts]
    room = model.info.context - max(len(prompt.ids) for prompt in prompts)
    counts = [min(max(length - len(prompt.ids), FEWEST_NEW_TOKENS), room) for prompt in prompts]
    # [step, row]
    draws = np.hstack([np.random.RandomState(side.seed).rand(length, len(side.prompts)) for side in sides])
    around = side_by_side([side.edited for side in sides], [len(side.prompts) for side in sides])
    columns = []  # [step][row]
    for column in next_tokens(model, [prompt.ids for prompt in prompts], TOP_5, draws[: max(counts)], around):
        columns.append(column)
        yield len(columns) / min(max(counts), length)
    line_break = model.tokenizer.encode("\n")[-1:]

    def text(prompt: Prompt, row: Sequence[int], count: int) -> str:
        ids: list[int] = []
        for token in row[:count]:
            ids += line_break if token in model.end_ids else [token]
        return prompt.text + model.tokenizer.continuation(prompt.ids, ids)

    texts = map(text, prompts, zip(*columns, strict=True), counts)
    return [list(islice(texts, len(side.prompts))) for side in sides]
