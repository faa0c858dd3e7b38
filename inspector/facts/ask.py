"""Putting questions to the live weights: how likely an answer is, and whether the model would say it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspector.facts.fact import Fact, TokenizedFact, tokenize_fact
from inspector.jobs import Steps
from inspector.models.likelihood import Completion, Floats
from inspector.models.model import LanguageModel
from inspector.models.scorer import Scorer
from inspector.text.prompts import Answer, Prompt
from inspector.text.spacing import splits_word


class Question(NamedTuple):
    prompt: Prompt
    answer: Answer
    whole_word: bool = False  # also look at the token after the answer: Niger is not Nigeria


class Reply(NamedTuple):
    log_probabilities: Floats  # of the answer's tokens
    likeliest: float  # the share of them that are the model's first choice, given those before
    said: bool  # whether greedy text begins with the answer
    instead: tuple[int, ...] = ()  # if not, its tokens up to the first that differs

    @property
    def probability(self) -> float:
        return math.exp(self.log_probabilities.sum())

    @property
    def mean(self) -> float:
        """What the paper compares answers by."""
        return float(self.log_probabilities.mean())


def question(model: LanguageModel, prompt: str, answer: str, edited: Sequence[str]) -> Question:
    """`edited` are the subjects of the edits in force."""
    tokenized = model.tokenizer.free_prompt(prompt, edited)
    return Question(tokenized, model.tokenizer.answer(tokenized, answer))


def own_question(fact: TokenizedFact) -> Question:
    return Question(fact.prompt, fact.target, whole_word=True)


def ask(model: LanguageModel, questions: Sequence[Question]) -> Steps[list[Reply]]:
    """All in one teacher-forced pass. Greedy text begins with an answer exactly if each token is the first choice."""
    requests = [Completion(each.prompt.ids, each.answer.ids + (0,) * each.whole_word) for each in questions]
    replies = []
    for each, values in zip(questions, (yield from Scorer(model, likeliest=True).score(requests)), strict=True):
        ids, chosen = each.answer.ids, values[:, 1].astype(int).tolist()
        hits = np.equal(ids, chosen[: len(ids)])
        following = model.tokenizer.continuation(ids, chosen[len(ids) :]) if each.whole_word else ""
        said = bool(hits.all()) and not splits_word(each.answer.text, following)
        instead = chosen[: int(np.append(hits, False).argmin()) + 1]
        replies.append(Reply(values[: len(ids), 0], float(hits.mean()), said, () if said else tuple(instead)))
    return replies


def hold(model: LanguageModel, facts: Sequence[Fact], edited: Sequence[str]) -> Steps[list[bool]]:
    """For each fact, whether greedy text begins with its target."""
    replies = yield from ask(model, [own_question(tokenize_fact(model.tokenizer, fact, edited)) for fact in facts])
    return [reply.said for reply in replies]
