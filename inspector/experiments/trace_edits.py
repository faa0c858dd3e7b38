"""One prompt traced before and after the edits."""

from dataclasses import replace

from inspector.editing.stack import ORIGINAL, EditStack
from inspector.errors import InspectorError
from inspector.jobs import Job, Progress, mapped
from inspector.models.prediction import likeliest_word
from inspector.text.prompts import Answer, Prompt
from inspector.tracing.causal_trace import trace
from inspector.tracing.results import Trace, TraceSettings
from inspector.tracing.roles import TraceDifference, compare_traces


def _answer(stack: EditStack, prompt: Prompt, new: bool) -> Answer:
    """The answer that an edit of this prompt names, or else the likeliest word of the edited or original weights."""
    facts = [fact for edit in stack.active for fact in edit.facts if fact.prompt == prompt.text]
    if named := facts and (facts[-1].target if new else facts[-1].true):
        return stack.model.tokenizer.answer(prompt, named)
    with stack.using(stack.edited if new else ORIGINAL):
        return likeliest_word(stack.model, prompt)


def trace_edits(
    stack: EditStack, prompt: Prompt, answer: str | Answer | None, new: bool, settings: TraceSettings
) -> Job[TraceDifference]:
    """Both traces get the same tokens, answer and noise. Partial results are `TraceDifference`s too."""
    if not stack.active:
        raise InspectorError("No edit is switched on, so there is no before and after.")
    model, edited, edits = stack.model, stack.edited, stack.active
    traced = (
        model.tokenizer.answer(prompt, answer) if isinstance(answer, str) else answer or _answer(stack, prompt, new)
    )
    job = stack.run_on(ORIGINAL, trace(model, prompt, traced, settings))
    before = yield from mapped(job, lambda step: Progress(f"Original: {step.message}", (step.fraction or 0) / 2))

    def beside(step: Progress) -> Progress:
        partial = compare_traces(before, step.partial) if isinstance(step.partial, Trace) else None
        return Progress(f"Edited: {step.message}", (1 + (step.fraction or 0)) / 2, partial)

    after = yield from mapped(stack.run_on(edited, trace(model, prompt, traced, settings)), beside)
    after = replace(after, edits=tuple(edit.digest for edit in edits))
    stack.hold_for(after, edits)
    return compare_traces(before, after)
