"""One prompt traced before and after the edits."""

from inspector.editing.edited_model import EditedModel
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, mapped
from inspector.models.prediction import likeliest_word
from inspector.text.prompts import Answer, Prompt
from inspector.tracing.causal_trace import trace
from inspector.tracing.results import Trace
from inspector.tracing.roles import TraceDifference, compare_traces
from inspector.tracing.settings import TraceSettings


def _answer(edited: EditedModel, prompt: Prompt, new: bool) -> Answer:
    """The answer that an edit of this prompt names, or else the likeliest word of the edited or original weights."""
    facts = [fact for edit in edited.edits for fact in edit.facts if fact.prompt == prompt.text]
    if facts:
        named = facts[-1].target if new else facts[-1].true
        if named:
            return edited.tokenizer.answer(prompt, named)
    weights = edited if new else edited.original
    with weights.live():
        return likeliest_word(edited.model, prompt)


def trace_edits(
    edited: EditedModel, prompt: Prompt, answer: Answer | None, new: bool, settings: TraceSettings
) -> Job[TraceDifference]:
    """Both traces get the same tokens, answer and noise. Partial results are `TraceDifference`s too."""
    if not edited.edits:
        raise InspectorError("No edit is switched on, so there is no before and after.")
    answer = answer or _answer(edited, prompt, new)

    def first_half(step: Progress) -> Progress:
        return Progress(f"Original: {step.message}", (step.fraction or 0) / 2)

    def second_half(step: Progress) -> Progress:
        partial = compare_traces(before, step.partial) if isinstance(step.partial, Trace) else None
        return Progress(f"Edited: {step.message}", (1 + (step.fraction or 0)) / 2, partial)

    before = yield from mapped(edited.original.run(trace(edited.model, prompt, answer, settings)), first_half)
    after = yield from mapped(edited.run(trace(edited.model, prompt, answer, settings)), second_half)
    return compare_traces(before, after)
