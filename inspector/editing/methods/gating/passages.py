"""The texts about a subject that an edit is trained on: those that teach its facts, and those that must stay."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from inspector.editing.methods.gating.wordings import Wording
from inspector.errors import InspectorError
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Steps
from inspector.models.decoding import Decoding
from inspector.models.generation import next_tokens
from inspector.models.model import LanguageModel
from inspector.text.prompts import Prompt
from inspector.text.tokenizer import Tokenizer

SAMPLING = Decoding(sample=True, temperature=1, top_k=40)


class Passage(NamedTuple):
    ids: tuple[int, ...]
    subject_at: int  # the position of the subject's last token
    read_from: int  # the first position whose prediction counts
    answer: tuple[int, ...] = ()  # to be taught. Without one, the predictions are to stay as they are


def teaching(prompt: Prompt, answer: Sequence[int]) -> Passage:
    return Passage((*prompt.ids, *answer[:-1]), prompt.subject_span[1] - 1, len(prompt.ids) - 1, tuple(answer))


def holding(prompt: Prompt) -> Passage:
    """Its last two predictions, as a wording may end in an article."""
    subject_at = prompt.subject_span[1] - 1
    return Passage(prompt.ids, subject_at, max(len(prompt.ids) - 2, subject_at))


def worded(tokenizer: Tokenizer, lead: str, wording: Wording, subject: str) -> Prompt | None:
    """None if it is too long for the model."""
    before = lead + wording.before
    if wording.before and subject.startswith("The "):
        subject = f"t{subject[1:]}"
    with suppress(InspectorError):
        return tokenizer.prompt(before + subject + wording.after, (len(before), len(before) + len(subject)))
    return None


def sampled(
    model: LanguageModel, openings: Sequence[Prompt], stated: Sequence[TokenizedFact], tokens: int
) -> Steps[list[Passage]]:
    """What the live weights write after each opening, and after each fact's new answer, where loops begin."""
    starts = [Passage(prompt.ids, prompt.subject_span[1] - 1, prompt.subject_span[1] - 1) for prompt in openings]
    for fact in stated:
        ids = (*fact.prompt.ids, *fact.target.ids)
        starts.append(Passage(ids, fact.prompt.subject_span[1] - 1, len(ids) - 1))
    starts = [start for start in starts if len(start.ids) + tokens <= model.info.context]
    if not starts or not tokens:
        return starts
    draws = np.random.RandomState(0).rand(tokens, len(starts))
    columns = []
    for column in next_tokens(model, [start.ids for start in starts], SAMPLING, draws):
        columns.append(column)
        yield len(columns) / tokens
    rows = zip(*columns, strict=True)
    return [start._replace(ids=(*start.ids, *row)) for start, row in zip(starts, rows, strict=True)]
