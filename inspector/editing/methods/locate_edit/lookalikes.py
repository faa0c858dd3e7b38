"""Subjects that resemble the edited one, whose facts the edit must leave alone.

Key statistics protect ordinary text. But a key mostly names its token, so "Spain" has nearly the key of "France" and
"Sears Tower" that of "Eiffel Tower". Made-up subjects of both kinds are protected too.
"""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from inspector.editing.methods.locate_edit.keys import Row
from inspector.models.model import LanguageModel, per_model
from inspector.text.prompts import Prompt

SIMILAR = 16
NAMES = 8  # for each ending


@per_model
def _embedding_norms(model: LanguageModel) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(model.embedding.weight, dim=1)
    return norms.float().clamp(min=1e-9)


def similar_tokens(model: LanguageModel, token: int) -> list[int]:
    """The nearest tokens by cosine, leaving out other spellings of the same word."""
    table = model.embedding.weight
    similarity = (table @ table[token]).float() / _embedding_norms(model)
    nearest = similarity.topk(min(4 * SIMILAR, len(table))).indices.tolist()

    def stem(any_token: int) -> str:
        return model.tokenizer.decode([any_token]).strip().casefold()[:4]

    own = stem(token)
    return [other for other in nearest if not (stem(other).startswith(own) or own.startswith(stem(other)))][:SIMILAR]


@per_model
def _names(model: LanguageModel) -> list[str]:
    """Capitalised words from the vocabulary, half of them made rare by a random ending."""
    tokens = np.random.RandomState(0).permutation(len(model.tokenizer.backend))[:5000].tolist()
    lead = model.tokenizer.encode("a")

    def matching(pattern: str) -> list[str]:
        texts = (model.tokenizer.continuation(lead, [token]) for token in tokens)
        return list(islice((text for text in texts if re.fullmatch(pattern, text)), 2 * NAMES))

    pairs = zip(matching(" [A-Z][a-z]{2,}"), matching("[a-z]{2,4}"), strict=False)
    return [word.strip() + ending if index % 4 >= 2 else word.strip() for index, (word, ending) in enumerate(pairs)]


def _with_another_last_token(model: LanguageModel, prompt: Prompt, lead: Row) -> list[Row]:
    start, end = prompt.subject_span
    *first, last = model.tokenizer.encode(f" {prompt.subject}")
    rows: list[Row] = [[*lead, *first, token] for token in similar_tokens(model, last)[: 6 if first else None]]
    if end - start == 1:
        rows += [[*prompt.ids[:start], token] for token in similar_tokens(model, prompt.ids[start])]
    return rows


def _other_words(prompt: Prompt) -> list[Row]:
    start, end = prompt.subject_span
    positions = [position for position in range(max(start - 16, 1), len(prompt.ids)) if not start <= position < end]
    return [prompt.ids[: position + 1] for position in positions[:32]]


def _namesakes(model: LanguageModel, subject: str, opening: Row, lead: Row) -> list[Row]:
    """Other names with the subject's last word, or its last two, if those are common enough to be one token each."""
    encode = model.tokenizer.encode
    later_words = subject.split()[1:]
    rows: list[Row] = []
    for count in range(1, min(len(later_words), 2) + 1):
        ending = encode(" " + " ".join(later_words[-count:]))
        names = _names(model)[(count - 1) * NAMES : count * NAMES] if len(ending) == count else []
        for index, name in enumerate(names):
            if name not in subject:  # every other one stands within a text
                rows.append([*lead, *encode(f" {name}"), *ending] if index % 2 else [*opening, *encode(name), *ending])
    return rows


def lookalikes(model: LanguageModel, prompt: Prompt, prefixes: Sequence[str]) -> list[Row]:
    """Token sequences whose last key the edit must leave alone."""
    opening = [model.tokenizer.start_id] if model.tokenizer.adds_start else []
    lead = [*opening, *model.tokenizer.encode(prefixes[0])]
    rows = [
        *_with_another_last_token(model, prompt, lead),
        *_other_words(prompt),
        *_namesakes(model, prompt.subject, opening, lead),
    ]
    return [row for row in rows if len(row) <= model.info.context]
