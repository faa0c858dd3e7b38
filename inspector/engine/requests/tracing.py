"""Requests for every kind of trace."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from dataclasses import dataclass, field
from typing import Any, Self

from inspector.editing.edited_model import EditedModel
from inspector.editing.stack import EditStack
from inspector.engine.requests.base import Query, ReadsFacts, provenance_of
from inspector.engine.requests.prompting import AboutPrompt
from inspector.errors import InspectorError
from inspector.experiments.trace_edits import trace_edits
from inspector.facts.records import FactRecords, bundled_facts
from inspector.jobs import Job
from inspector.text.prompts import Answer, Prompt
from inspector.tracing.average import average
from inspector.tracing.average_results import Average
from inspector.tracing.causal_trace import heads, severed, trace
from inspector.tracing.logit_lens import lens
from inspector.tracing.results import Heads, Lens, Severed, Trace
from inspector.tracing.roles import TraceDifference
from inspector.tracing.settings import TraceSettings


@dataclass(frozen=True, kw_only=True)
class AboutAnswer[R](AboutPrompt[R]):
    """What every kind of trace is asked."""

    answer: str | Answer | None = None  # None is the likeliest next token
    settings: TraceSettings = field(default_factory=TraceSettings)

    @classmethod
    def about(cls, traced: Trace, **more: Any) -> Self:
        """A closer look at a trace: with its tokens, answer and settings, and on the weights that made it."""
        if traced.provenance is None:
            raise InspectorError("Give a trace as `trace` returns it, which knows the weights that made it.")
        edits = traced.provenance.weights.edits
        return cls.of(traced.prompt, answer=traced.answer, settings=traced.settings, edits=edits, **more)

    def asked(self, edited: EditedModel) -> tuple[Prompt, Answer | None]:
        prompt = self.tokenized(edited)
        if isinstance(self.answer, Answer | None):
            return prompt, self.answer
        return prompt, edited.tokenizer.answer(prompt, self.answer)


@dataclass(frozen=True, kw_only=True)
class TraceRequest(AboutAnswer[Trace]):
    kind = "trace"
    script = "trace", "print(inspector.summarise(trace).sentence)"

    def run(self, edited: EditedModel) -> Job[Trace]:
        return trace(edited.model, *self.asked(edited), self.settings)


@dataclass(frozen=True, kw_only=True)
class SeveredRequest(AboutAnswer[Severed]):
    kind = "severed"
    script = "severed", "print({path: grid.effect for path, grid in severed.paths.items()})"

    token: int | None = None  # None is the subject's last

    def run(self, edited: EditedModel) -> Job[Severed]:
        return severed(edited.model, *self.asked(edited), self.settings, self.token)


@dataclass(frozen=True, kw_only=True)
class LensRequest(AboutAnswer[Lens]):
    kind = "lens"
    script = "lens", "print(lens.sayings['hidden'].words[:, :, 0])"

    def run(self, edited: EditedModel) -> Job[Lens]:
        return lens(edited.model, *self.asked(edited))


@dataclass(frozen=True, kw_only=True)
class HeadsRequest(AboutAnswer[Heads]):
    kind = "heads"
    script = "heads", "print(heads.effects.effect)"

    token: int
    layer: int

    def run(self, edited: EditedModel) -> Job[Heads]:
        return heads(edited.model, *self.asked(edited), self.settings, self.token, self.layer)


@dataclass(frozen=True, kw_only=True)
class TraceEditsRequest(AboutAnswer[TraceDifference]):
    """The same trace on the original and on the edited weights."""

    kind = "trace_edits"
    script = "difference", "print(difference.effects)"

    new: bool = False  # without an `answer`: trace the edit's new one, not the old

    def default_model(self, stack: EditStack) -> EditedModel:
        return stack.edited

    def run(self, edited: EditedModel) -> Job[TraceDifference]:
        difference = yield from trace_edits(edited, *self.asked(edited), self.new, self.settings)
        for side, traced in (edited.original, difference.before), (edited, difference.after):
            request = TraceRequest.of(traced.prompt, answer=traced.answer, settings=self.settings, edits=side.digests)
            provenance_of(side, request).stamp(traced)
        return difference


@dataclass(frozen=True, kw_only=True)
class TraceAverageRequest(ReadsFacts, Query[Average]):
    kind = "trace_average"
    script = "average", "print(average.sentence)"
    known = True

    count: int | None = None  # stop after this many facts that the model knows
    settings: TraceSettings = field(default_factory=TraceSettings)
    reuse: bool = False  # a finished average; an interrupted one always goes on

    def starter_pack(self) -> FactRecords:
        return bundled_facts()

    def run(self, edited: EditedModel) -> Job[Average]:
        records = yield from self.data()
        job = average(edited.model, edited.tokenizer, edited.digests, records, self.settings, self.count, self.reuse)
        return (yield from job)
