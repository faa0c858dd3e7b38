"""The texts about a subject that an edit is trained on: those that teach its facts, and those that must stay."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspector.editing.methods.gating.wordings import NO_RELATION, Wording, wordings_for
from inspector.editing.methods.locate_edit.contexts import behind, training_prompts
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


def _passage(prompt: Prompt, following: Sequence[int], read_from: int, answer: Sequence[int] = ()) -> Passage:
    subject_at = prompt.subject_span[1] - 1
    return Passage((*prompt.ids, *following), subject_at, max(read_from, subject_at), tuple(answer))


def _worded(tokenizer: Tokenizer, lead: str, wording: Wording, subject: str) -> Prompt | None:
    """None if it is too long for the model."""
    if wording.before and subject.startswith("The "):
        subject = f"t{subject[1:]}"
    fitting = behind(tokenizer, [lead + wording.before], subject + wording.after, (0, len(subject)))
    return fitting[0] if fitting else None


class TrainingTexts:
    """`passages`, and which rows of them are what. The first of `facts` is the new one."""

    def __init__(
        self, tokenizer: Tokenizer, facts: Sequence[TokenizedFact], words: Sequence[str], prefix_count: int
    ) -> None:
        """`words` are a few at a time that the model wrote, to stand before a prompt."""
        self.passages: list[Passage] = []
        self.prompts: list[int] = []  # each fact's own
        self.contexts: list[int] = []  # the same behind other words
        self.wordings: dict[int, Wording] = {}  # of all relations
        self.written: list[int] = []  # by the model
        self._fact = facts[0]
        for fact in facts:
            answer = fact.target.ids
            own, *prefixed = (
                self._add(_passage(prompt, answer[:-1], len(prompt.ids) - 1, answer))
                for prompt in training_prompts(tokenizer, fact, words[:prefix_count])
            )
            self.prompts.append(own)
            self.contexts += prefixed
        subject = self._fact.prompt.subject
        leads = "", f"{words[0]}. "
        for index, wording in enumerate(wordings_for(self._fact)):
            if prompt := _worded(tokenizer, leads[index % 2], wording, subject):
                # Its last two predictions, as a wording may end in an article.
                self.wordings[self._add(_passage(prompt, (), len(prompt.ids) - 2))] = wording
        alone = Wording("", "", NO_RELATION)
        openings = (_worded(tokenizer, lead, alone, subject) for lead in (*leads, f"{words[2]} ", f"{words[4]} "))
        self._openings = list(filter(None, openings))

    def write_more(self, model: LanguageModel, tokens: int) -> Steps[None]:
        """Add what the live weights write after the subject, and after the new answer, where loops begin."""
        prompt = self._fact.prompt
        answer = self._fact.target.ids
        stated = _passage(prompt, answer, len(prompt.ids) + len(answer) - 1)
        starts = [*(_passage(opening, (), 0) for opening in self._openings), stated, stated]
        starts = [start for start in starts if len(start.ids) + tokens <= model.info.context]
        if not starts:
            return
        rows = [list(start.ids) for start in starts]
        draws = np.random.RandomState(0).rand(tokens, len(starts))
        for done, column in enumerate(next_tokens(model, [start.ids for start in starts], SAMPLING, draws), 1):
            for row, token in zip(rows, column, strict=True):
                row.append(token)
            yield done / tokens
        self.written = [self._add(start._replace(ids=tuple(row))) for start, row in zip(starts, rows, strict=True)]

    def teach(self, row: int, token: int) -> None:
        """Let a wording teach an answer's first token, instead of staying as it is."""
        passage = self.passages[row]
        self.passages[row] = passage._replace(read_from=len(passage.ids) - 1, answer=(token,))

    def _add(self, passage: Passage) -> int:
        self.passages.append(passage)
        return len(self.passages) - 1
