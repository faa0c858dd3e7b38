"""The paper's test of fluency: sample text, and measure how little it repeats itself."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from inspector.editing.evaluation.generations import row_wise
from inspector.editing.stack import EditStack, Weights
from inspector.jobs import Steps
from inspector.models.decoding import Decoding
from inspector.models.generation import next_tokens
from inspector.text.prompts import Prompt

TOP_5 = Decoding(sample=True, temperature=1, top_k=5)
FEWEST_NEW_TOKENS = 10


def entropy(text: str) -> float:
    """The mean of 2/3 of the bigrams' entropy and 4/3 of the trigrams', in bits. Punctuation counts as words."""
    words = re.findall(r"\w+(?:[-.,]\w+)*|['’]\w+|[^\w\s]", text)
    total = 0.0
    for size, weight in (2, 2 / 3), (3, 4 / 3):
        counts = np.array(list(Counter(zip(*(words[at:] for at in range(size)), strict=False)).values()))
        total += weight * float((counts / counts.sum() * np.log2(counts.sum() / counts)).sum())
    return total / 2


def fluency(texts: Sequence[str]) -> float:
    return float(np.mean(list(map(entropy, texts))))


def sample_texts(
    stack: EditStack, sides: Sequence[tuple[Weights, Sequence[Prompt], int]], length: int
) -> Steps[list[list[str]]]:
    """For each side's weights, prompts and seed, texts of `length` tokens, the prompt's included, all in one batch.

    As in the authors' code, the end of a text does not stop them, or a short one would count as repetitive.
    """
    model = stack.model
    prompts = [prompt for _, own, _ in sides for prompt in own]
    room = model.info.context - max(len(prompt.ids) for prompt in prompts)
    counts = [min(max(length - len(prompt.ids), FEWEST_NEW_TOKENS), room) for prompt in prompts]
    draws = np.hstack([np.random.RandomState(seed).rand(length, len(own)) for _, own, seed in sides])[: max(counts)]
    around = row_wise(stack, [weights for weights, _, _ in sides], [len(own) for _, own, _ in sides])
    columns = []
    for column in next_tokens(model, [prompt.ids for prompt in prompts], TOP_5, draws, around):
        columns.append(column)
        yield len(columns) / len(draws)
    line_break = model.tokenizer.encode("\n")[-1:]
    texts = iter(
        prompt.text
        + model.tokenizer.continuation(
            prompt.ids, [each for token in row[:count] for each in (line_break if token in model.end_ids else [token])]
        )
        for prompt, row, count in zip(prompts, zip(*columns, strict=True), counts, strict=True)
    )
    return [[next(texts) for _ in own] for _, own, _ in sides]
