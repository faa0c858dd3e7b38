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
from inspector.text.tokenizer import Tokenizer

# Bounds on the work for a long prompt, in tokens.
_WORDS_BEFORE_SUBJECT = 16
_OTHER_WORDS = 32
_STEM_LETTERS = 4  # tokens that share this many first letters count as spellings of one word


@per_model
def _embedding_norms(model: LanguageModel) -> Tensor:
    norms: Tensor = torch.linalg.vector_norm(model.embedding.weight, dim=1)
    return norms.float().clamp(min=1e-9)


def similar_tokens(model: LanguageModel, token: int, count: int) -> list[int]:
    """The nearest tokens by cosine, leaving out other spellings of the same word."""
    table = model.embedding.weight  # [vocabulary, width]
    similarity = (table @ table[token]).float() / _embedding_norms(model)
    nearest = similarity.topk(min(4 * count, len(table))).indices.tolist()  # spare ones, as spellings drop out

    def stem(any_token: int) -> str:
        return model.tokenizer.decode([any_token]).strip().casefold()[:_STEM_LETTERS]

    own = stem(token)
    return [other for other in nearest if not (stem(other).startswith(own) or own.startswith(stem(other)))][:count]


@per_model
def _known_names(model: LanguageModel) -> dict[int, list[str]]:
    return {}


def _names(model: LanguageModel, count: int) -> list[str]:
    """Capitalised words from the vocabulary, half of them made rare by a random ending."""
    known = _known_names(model)
    if count in known:
        return known[count]
    tokens = np.random.RandomState(0).permutation(len(model.tokenizer.backend))[:5000].tolist()
    lead = model.tokenizer.encode("a")  # some tokenizers drop a leading space at the start of a text

    def matching(pattern: str) -> list[str]:
        texts = (model.tokenizer.continuation(lead, [token]) for token in tokens)
        return list(islice((text for text in texts if re.fullmatch(pattern, text)), count))

    names = []
    for index, (word, ending) in enumerate(zip(matching(" [A-Z][a-z]{2,}"), matching("[a-z]{2,4}"), strict=False)):
        is_rare = index % 4 >= 2  # in twos, since `_namesakes` alternates their places
        names.append(word.strip() + ending if is_rare else word.strip())
    known[count] = names
    return names


def _with_another_last_token(model: LanguageModel, prompt: Prompt, lead: Row, count: int) -> list[Row]:
    start, end = prompt.subject_span
    *first, last = model.tokenizer.encode(f" {prompt.subject}")
    similar = similar_tokens(model, last, count)
    if first:  # the tokens before its last already set such a subject apart, so fewer will do
        similar = similar[: count * 3 // 8]
    rows: list[Row] = [[*lead, *first, token] for token in similar]
    if end - start == 1:
        rows += [[*prompt.ids[:start], token] for token in similar_tokens(model, prompt.ids[start], count)]
    return rows


def _other_words(prompt: Prompt) -> list[Row]:
    """The prompt up to each token around its subject."""
    start, end = prompt.subject_span
    positions = [*range(max(start - _WORDS_BEFORE_SUBJECT, 1), start), *range(end, len(prompt.ids))]
    return [prompt.ids[: position + 1] for position in positions[:_OTHER_WORDS]]


def _namesakes(model: LanguageModel, subject: str, opening: Row, lead: Row, count: int) -> list[Row]:
    """`count` other names with the subject's last word, and as many with its last two, if each word is one token."""
    encode = model.tokenizer.encode
    later_words = subject.split()[1:]
    rows: list[Row] = []
    for words in range(1, min(len(later_words), 2) + 1):
        ending = encode(" " + " ".join(later_words[-words:]))
        if len(ending) != words:
            continue
        for index, name in enumerate(_names(model, 2 * count)[(words - 1) * count : words * count]):
            if name in subject:
                continue
            # Every other one stands within a text.
            beginning = [*lead, *encode(f" {name}")] if index % 2 else [*opening, *encode(name)]
            rows.append([*beginning, *ending])
    return rows


def lookalikes(
    model: LanguageModel, tokenizer: Tokenizer, prompt: Prompt, words: Sequence[str], similar: int, namesakes: int
) -> list[Row]:
    """Token sequences, in `tokenizer`'s format, whose last key the edit must leave alone."""
    opening = tokenizer.opening_ids
    lead = [*opening, *tokenizer.encode(words[0])]
    rows = [
        *_with_another_last_token(model, prompt, lead, similar),
        *_other_words(prompt),
        *_namesakes(model, prompt.subject, opening, lead, namesakes),
    ]
    return [row for row in rows if len(row) <= model.info.context]
