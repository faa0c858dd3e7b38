"""The one way in which an edit's prompts are put to a model: for report cards, sweeps and benchmarks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.answers import OWN, Answered
from inspector.facts.ask import Question, Reply, ask, question
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, Probe
from inspector.facts.questions import LOCALITY
from inspector.jobs import Job
from inspector.text.tokenizer import Tokenizer


class Contrast(NamedTuple):
    """A prompt with the answer that should follow it, and one that should not. Either may be unknown."""

    kind: str
    prompt: str
    wanted: str | None
    rival: str | None


class Verdict(NamedTuple):
    kind: str
    asked: Question | None  # the wanted answer, as the model read it
    wanted: Reply | None
    rival: Reply | None

    @property
    def answered(self) -> Answered:
        assert self.asked is not None
        assert self.wanted is not None
        return Answered(
            kind=self.kind,
            prompt=self.asked.prompt.text,
            answer=self.asked.answer.text.strip(),
            wanted=self.wanted.mean,
            rival=self.rival.mean if self.rival else None,
            likeliest=self.wanted.likeliest,
            said=self.wanted.said,
        )

    def answered_since(self, unedited: "Verdict") -> Answered:
        """With locality as EasyEdit defines it: agreement with the model before the edit, not accuracy."""
        if not self.kind.startswith(LOCALITY):
            return self.answered
        agreement = np.equal(unedited.target.first_choices, self.target.first_choices).mean()
        return self.answered._replace(likeliest=float(agreement))

    @property
    def success(self) -> float:
        """Where no answer is known to be right, it is enough not to say the rival."""
        return self.answered.success if self.wanted else float(not self.target.said)

    @property
    def target(self) -> Reply:
        """The reply to the edit's new answer."""
        reply = self.rival if self.kind == NEIGHBOUR else self.wanted
        assert reply is not None
        return reply


def contrast_for(fact: Fact, probe: Probe, old_answer: str) -> Contrast | None:
    """None for a generation, and for a neighbour whose own answer is the new one, which the edit cannot harm."""
    if probe.kind == PARAPHRASE:
        return Contrast(PARAPHRASE, probe.prompt, fact.target, old_answer)
    if probe.kind == NEIGHBOUR and probe.answer.strip() != fact.target.strip():
        return Contrast(NEIGHBOUR, probe.prompt, probe.answer.strip() or None, fact.target)
    return None


def questions_for(tokenizer: Tokenizer, contrast: Contrast) -> tuple[Question | None, Question | None]:
    """For the wanted answer and its rival. Refuses a prompt that does not fit the model."""
    wanted = None if contrast.wanted is None else question(tokenizer, contrast.prompt, contrast.wanted)
    rival = None if contrast.rival is None else question(tokenizer, contrast.prompt, contrast.rival)
    if wanted and contrast.kind == OWN:
        wanted = wanted._replace(whole_word=True)
    return wanted, rival


def judge(edited: EditedModel, asked: Sequence[tuple[Tokenizer, Contrast]], message: str) -> Job[list[Verdict]]:
    """All in one pass, each read by its own tokenizer."""
    pairs = [questions_for(tokenizer, contrast) for tokenizer, contrast in asked]
    questions = [known for pair in pairs for known in pair if known]
    replies = iter((yield from edited.run_steps(ask(edited.model, questions), message)))
    verdicts = []
    for (_, contrast), (wanted, rival) in zip(asked, pairs, strict=True):
        to_wanted = next(replies) if wanted else None
        to_rival = next(replies) if rival else None
        verdicts.append(Verdict(contrast.kind, wanted, to_wanted, to_rival))
    return verdicts
