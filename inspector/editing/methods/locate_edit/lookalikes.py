"""Subjects that resemble the edited one, whose facts the edit must leave alone.

Key statistics protect ordinary text. But a key mostly names its token, so "Spain" has nearly the key of "France" and
"Sears Tower" that of "Eiffel Tower". Made-up subjects of both kinds are protected too.
"""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from inspector.editing.methods.locate_edit.keys import Row
from inspector.models.model import LanguageModel
from inspector.text.prompts import Prompt

SIMILAR = 16
NAMES = 8  # for each ending


def similar_tokens(model: LanguageModel, token: int) -> list[int]:
    """The nearest tokens, leaving out other spellings of the same word."""
    table = model.embedding.weight
    if "embedding norms" not in model.memo:
        model.memo["embedding norms"] = table.norm(dim=1).float().clamp(min=1e-9)
    nearest = (
        ((table @ table[token]).float() / model.memo["embedding norms"]).topk(min(4 * SIMILAR, len(table))).indices
    )

    def stem(each: int) -> str:
        return model.tokenizer.decode([each]).strip().casefold()[:4]

    own = stem(token)
    others = (each for each in nearest.tolist() if not (stem(each).startswith(own) or own.startswith(stem(each))))
    return list(others)[:SIMILAR]


def _names(model: LanguageModel) -> list[str]:
    """Capitalised words from the vocabulary, half of them made rare by a random ending."""
    if "names" not in model.memo:
        tokens = np.random.RandomState(0).permutation(len(model.tokenizer.backend))[:5000].tolist()
        lead = model.tokenizer.encode("a")

        def matching(pattern: str) -> list[str]:
            texts = (model.tokenizer.continuation(lead, [token]) for token in tokens)
            return list(islice((text for text in texts if re.fullmatch(pattern, text)), 2 * NAMES))

        pairs = enumerate(zip(matching(" [A-Z][a-z]{2,}"), matching("[a-z]{2,4}"), strict=False))
        model.memo["names"] = [word.strip() + ending * (at % 4 // 2) for at, (word, ending) in pairs]
    return list(model.memo["names"])


def lookalikes(model: LanguageModel, prompt: Prompt, prefixes: Sequence[str]) -> list[Row]:
    """Token sequences whose last key the edit must leave alone."""
    encode, (start, end), names = model.tokenizer.encode, prompt.subject_span, _names(model)
    opening = [model.tokenizer.start_id] * model.tokenizer.adds_start
    lead, subject = [*opening, *encode(prefixes[0])], encode(f" {prompt.subject}")
    # The same but for the last token; the other words of the prompt.
    rows = [[*lead, *subject[:-1], token] for token in similar_tokens(model, subject[-1])[: 6 if subject[1:] else None]]
    if end - start == 1:
        rows += [[*prompt.ids[:start], token] for token in similar_tokens(model, prompt.ids[start])]
    rows += [list(prompt.ids[: at + 1]) for at in range(max(start - 16, 1), len(prompt.ids)) if not start <= at < end][
        :32
    ]
    # Other names with the same last word, or last two, if those are common enough to be one token each.
    last_words = prompt.subject.split()[1:][-2:]
    shared = [
        ids for at in range(len(last_words)) if len(ids := encode(" " + " ".join(last_words[-at - 1 :]))) == at + 1
    ]
    endings = [
        [*(lead if at % 2 else opening), *encode(" " * (at % 2) + name), *ending]
        for ending in shared
        for at, name in enumerate(names[(len(ending) - 1) * NAMES :][:NAMES])
        if name not in prompt.subject
    ]
    return [row for row in (*rows, *endings) if len(row) <= model.info.context]
