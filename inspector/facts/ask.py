"""Putting questions to the live weights: how likely an answer is, and whether the model would say it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspector.facts.fact import Fact, TokenizedFact, tokenize_fact
from inspector.jobs import Steps
from inspector.models.likelihood import Completion, Floats
from inspector.models.model import LanguageModel
from inspector.models.prediction import predict
from inspector.models.scorer import Scorer
from inspector.text.prompts import Answer, Prompt
from inspector.text.spacing import splits_word
from inspector.text.tokenizer import Tokenizer


class Question(NamedTuple):
    prompt: Prompt
    answer: Answer
    whole_word: bool = False  # also look at the token after the answer: Niger is not Nigeria


class Reply(NamedTuple):
    log_probabilities: Floats  # of the answer's tokens
    likeliest: float  # the share of them that are the model's first choice, given those before
    said: bool  # whether greedy text begins with the answer
    instead: tuple[int, ...] = ()  # if not, its tokens up to the first that differs
    first_choices: tuple[int, ...] = ()  # the model's, at each of the answer's tokens

    @property
    def probability(self) -> float:
        return math.exp(self.log_probabilities.sum())

    @property
    def mean(self) -> float:
        """What the paper compares answers by."""
        return float(self.log_probabilities.mean())


def question(tokenizer: Tokenizer, prompt: str, answer: str) -> Question:
    tokenized = tokenizer.free_prompt(prompt)
    return Question(tokenized, tokenizer.answer(tokenized, answer))


def own_question(fact: TokenizedFact) -> Question:
    return Question(fact.prompt, fact.target, whole_word=True)


def _reply(model: LanguageModel, asked: Question, scored: Floats) -> Reply:
    """`scored` is [token, 2]: each token's log-probability, and the likeliest token in its place."""
    ids = asked.answer.ids
    chosen = scored[:, 1].astype(int).tolist()
    hits = np.equal(ids, chosen[: len(ids)])
    following = model.tokenizer.continuation(ids, chosen[len(ids) :]) if asked.whole_word else ""
    said = bool(hits.all()) and not splits_word(asked.answer.text, following)
    first_miss = int(np.append(hits, False).argmin())
    instead = () if said else tuple(chosen[: first_miss + 1])
    return Reply(scored[: len(ids), 0], float(hits.mean()), said, instead, tuple(chosen[: len(ids)]))


def ask(model: LanguageModel, questions: Sequence[Question]) -> Steps[list[Reply]]:
    """All in one teacher-forced pass. Greedy text begins with an answer exactly if each token is the first choice."""
    completions = [
        Completion(asked.prompt.ids, (*asked.answer.ids, 0) if asked.whole_word else asked.answer.ids)
        for asked in questions
    ]
    scores = yield from Scorer(model, likeliest=True).score(completions)
    return [_reply(model, asked, scored) for asked, scored in zip(questions, scores, strict=True)]


def hold(model: LanguageModel, tokenizer: Tokenizer, facts: Sequence[Fact]) -> Steps[list[bool]]:
    """For each fact, whether greedy text begins with its target."""
    replies = yield from ask(model, [own_question(tokenize_fact(tokenizer, fact)) for fact in facts])
    return [reply.said for reply in replies]


def replaced_answer(model: LanguageModel, fact: TokenizedFact) -> Answer:
    """The true answer if it is known, and otherwise the live weights' own."""
    true = fact.fact.true.strip()
    return model.tokenizer.answer(fact.prompt, true) if true else predict(model, fact.prompt)[0].answer
