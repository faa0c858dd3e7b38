"""The editing jobs: compute an edit, check it on trial weights, and only then put it on the stack."""

import math
from collections.abc import Sequence

from inspector.editing.comparison import compare
from inspector.editing.editors import check_count, compute_edit
from inspector.editing.facts import Fact, usable, with_probes
from inspector.editing.methods import EditSettings
from inspector.editing.questions import ask, hold, own_question, perplexity_change, unrelated_losses
from inspector.editing.results import BatchResult, EditResult, edited_subjects
from inspector.editing.stack import EditStack, Weights
from inspector.errors import InspectorError
from inspector.jobs import Job, labelled
from inspector.models.decoding import Decoding

HARMFUL = 0.05  # the rise in perplexity on unrelated text at which an edit is refused
HARMFUL_BROAD = 0.15  # the same for many facts, and for fine-tuning, whose usual cost users want to see
CHECKING = "Checking the edit"


def _harm(stack: EditStack, trial: Weights, facts: int, settings: EditSettings) -> Job[float]:
    """How far `trial` moves perplexity on unrelated text. Refuses weights that move it too far."""
    limit = HARMFUL if facts == 1 and settings.method in ("rome", "memit") else HARMFUL_BROAD
    losses = yield from unrelated_losses(stack, [stack.edited, trial], CHECKING)
    if not math.isfinite(losses[1]):
        raise InspectorError("The edited model's output is not finite, so the edit was not applied.")
    if (change := perplexity_change(*losses)) > limit and not settings.keep_harmful:
        raise InspectorError(
            f"This edit would raise perplexity on unrelated text by {change:,.0%}, so it was not applied. "
            "Try a more specific subject, another layer or another editor, or choose to keep harmful edits."
        )
    return change


def rewrite(
    stack: EditStack, fact: Fact, settings: EditSettings | None = None, max_tokens: int = 20
) -> Job[EditResult]:
    """Make the model follow a prompt with its target. If this fails or is cancelled, nothing has changed."""
    model, settings = stack.model, settings or EditSettings()
    taught = with_probes(model.tokenizer, fact, stack.subjects)
    edit, optimisation = yield from compute_edit(stack, stack.edits, [fact], settings)
    trial, replies = stack.weights_with([*stack.edits, edit]), []
    change = yield from _harm(stack, trial, 1, settings)
    for weights in stack.edited, trial:
        replies += yield from stack.run_on(weights, labelled(ask(model, [own_question(taught)]), CHECKING))
    length = min(max(max_tokens, len(taught.target.ids) + 1), model.info.context - len(taught.prompt.ids))
    (texts,) = yield from compare(stack, [taught.prompt], Decoding(length), stack.edited, trial)
    stack.push(edit)
    p_before, p_after = (each.probability for each in replies)
    return EditResult(edit, texts.before, texts.after, p_before, p_after, change, optimisation)


def rewrite_many(
    stack: EditStack, facts: Sequence[Fact], settings: EditSettings, skipped: Sequence[str] = ()
) -> Job[BatchResult]:
    """Write many facts as one edit. Those that the model cannot read are named, after any already `skipped`."""
    check_count(len(facts) or 1)  # with none, `usable` says why
    model, (lessons, problems) = stack.model, usable(stack.model.tokenizer, facts, skipped)
    edit, _ = yield from compute_edit(stack, stack.edits, [each.fact for each in lessons], settings)
    edits = [*stack.edits, edit]
    trial = stack.weights_with(edits)
    change = yield from _harm(stack, trial, len(edit.facts), settings)
    held = yield from stack.run_on(trial, labelled(hold(model, edit.facts, edited_subjects(edits)), CHECKING))
    stack.push(edit)
    return BatchResult(edit, tuple(held), change, problems)
