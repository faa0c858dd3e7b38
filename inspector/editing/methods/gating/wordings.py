"""Other things to say about a subject: wordings of common relations, and which relation a prompt asks for."""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from inspector.facts.fact import TokenizedFact
from inspector.models.model import LanguageModel
from inspector.storage.paths import resource
from inspector.text.language import clear_language

NO_RELATION = -1


class Wording(NamedTuple):
    before: str  # the subject
    after: str
    relation: int


@cache
def _by_language() -> Any:
    return json.loads(resource("wordings.json").read_bytes())


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def wordings_for(fact: TokenizedFact) -> list[Wording]:
    """In the prompt's language if that is German. None is one of the fact's probes, which must stay a test."""
    known = _by_language()[clear_language(fact.prompt.text, at_least=1) or "en"]
    templates = [(template, number) for number, relation in enumerate(known["relations"]) for template in relation]
    templates += [(template, NO_RELATION) for template in known["others"]]
    probes = tuple(_words(probe.prompt) for probe in fact.fact.probes or ())
    wordings = []
    for template, relation in templates:
        before, _, after = template.partition("{subject}")
        filled = _words(before + fact.prompt.subject + after)
        if not any(probe.endswith(filled) for probe in probes):
            wordings.append(Wording(before, after, relation))
    return wordings


def _standardised(values: Tensor) -> Tensor:
    return (values - values.mean()) / values.std().clamp(min=1e-6)


def _meanings(model: LanguageModel, texts: Sequence[str]) -> Tensor:
    """The sum of each text's token embeddings, as [text, width] of length 1. What all texts have counts for little."""
    rows = [model.tokenizer.encode(f" {_words(text)}") for text in texts]
    tokens = sorted({token for row in rows for token in row})
    present = model.tensor([[token in row for token in tokens] for row in rows]).float()  # [text, token]
    rarity = (len(rows) / present.sum(dim=0)).log()
    embeddings = model.embedding(model.tensor(tokens)).float()
    embeddings = torch.nn.functional.normalize(embeddings - embeddings.mean(dim=0), dim=1)
    return torch.nn.functional.normalize((present * rarity) @ embeddings, dim=1)


def likeness(
    model: LanguageModel, fact: TokenizedFact, wordings: Sequence[Wording], expects: Tensor
) -> dict[int, float]:
    """How well each relation fits the fact, in standard deviations: by its words, and by the answers that it expects.

    `expects` is the log-probability after each wording of an answer like the target.
    """
    start, end = fact.prompt.subject_chars or (0, 0)
    own = f"{fact.prompt.text[:start]} {fact.prompt.text[end:]}"
    meanings = _meanings(model, [own, *(f"{wording.before} {wording.after}" for wording in wordings)])
    similar = meanings[1:] @ meanings[0]  # [wording]
    relations = sorted({wording.relation for wording in wordings} - {NO_RELATION})
    if len(relations) < 2:
        return {}
    members = [[wording.relation == relation for wording in wordings] for relation in relations]
    by_words = torch.stack([similar[member].max() for member in members])
    by_answers = torch.stack([expects[member].mean() for member in members])
    scores = 0.4 * _standardised(by_words) + 0.6 * _standardised(by_answers)
    return dict(zip(relations, scores.tolist(), strict=True))
