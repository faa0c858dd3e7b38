"""The editing jobs: compute an edit, check it on trial weights, and only then put it on the stack."""

import math
from collections.abc import Sequence

from inspector.editing.evaluation.drift import perplexity_change, unrelated_losses
from inspector.editing.evaluation.generations import compare
from inspector.editing.methods.base import check_count, checkpoint_for, compute_edit
from inspector.editing.methods.registry import EditSettings
from inspector.editing.results import BatchResult, EditResult, edited_subjects
from inspector.editing.stack import ORIGINAL, EditStack, Weights
from inspector.errors import InspectorError
from inspector.facts.ask import ask, hold, own_question
from inspector.facts.fact import Fact, usable, with_probes
from inspector.jobs import Job, labelled
from inspector.models.decoding import Decoding

HARMFUL = 0.05  # the rise in perplexity on unrelated text at which an edit is refused
HARMFUL_BROAD = 0.15  # the same for many facts, and for fine-tuning, whose usual cost users want to see
NEGLIGIBLE = 0.005
CHECKING = "Checking the edit"


def _harm(stack: EditStack, trial: Weights, facts: int, settings: EditSettings) -> Job[tuple[float, float]]:
    """How far `trial` moves perplexity on unrelated text: from the stack's weights, and from the original ones.

    Refuses weights that move it too far by either measure, since many mild edits add up.
    """
    limit = HARMFUL if facts == 1 and settings.method in ("rome", "memit") else HARMFUL_BROAD
    sides = [ORIGINAL, stack.edited, trial] if stack.active else [ORIGINAL, trial]
    *earlier, loss = yield from unrelated_losses(stack, sides, CHECKING)
    if not math.isfinite(loss):
        raise InspectorError("The edited model's output is not finite, so the edit was not applied.")
    change, total = perplexity_change(earlier[-1], loss), perplexity_change(earlier[0], loss)
    if settings.keep_harmful:
        return change, total
    if change > limit:
        raise InspectorError(
            f"This edit would raise perplexity on unrelated text by {change:,.0%}, so it was not applied. "
            "Try a more specific subject, another layer or another editor, or choose to keep harmful edits."
        )
    # Harm that the user chose to keep is not held against an edit that adds next to none.
    was_kept = perplexity_change(earlier[0], earlier[-1]) > HARMFUL_BROAD
    if total > HARMFUL_BROAD and not (was_kept and change < NEGLIGIBLE):
        raise InspectorError(
            f"With the edits before it, this one would raise perplexity on unrelated text by {total:,.0%} over the "
            "original weights, so it was not applied. Switch some of them off, or choose to keep harmful edits."
        )
    return change, total


def rewrite(
    stack: EditStack, fact: Fact, settings: EditSettings | None = None, max_tokens: int = 20
) -> Job[EditResult]:
    """Make the model follow a prompt with its target. If this fails or is cancelled, nothing has changed."""
    model, settings = stack.model, settings or EditSettings()
    tokenized = with_probes(model.tokenizer, fact, stack.subjects)
    edit, optimisation = yield from compute_edit(stack, stack.edits, [fact], settings)
    trial, replies = stack.weights_with([*stack.edits, edit]), []
    change, total = yield from _harm(stack, trial, 1, settings)
    for weights in stack.edited, trial:
        replies += yield from stack.run_on(weights, labelled(ask(model, [own_question(tokenized)]), CHECKING))
    length = min(max(max_tokens, len(tokenized.target.ids) + 1), model.info.context - len(tokenized.prompt.ids))
    (texts,) = yield from compare(stack, [tokenized.prompt], Decoding(length), stack.edited, trial)
    stack.push(edit)
    p_before, p_after = (each.probability for each in replies)
    return EditResult(edit, texts.before, texts.after, p_before, p_after, change, optimisation, total)


def rewrite_many(
    stack: EditStack, facts: Sequence[Fact], settings: EditSettings, skipped: Sequence[str] = ()
) -> Job[BatchResult]:
    """Write many facts as one edit. Those that the model cannot read are named, after any already `skipped`.

    If it is stopped or refused, the same call goes on from the last fact that was learnt.
    """
    check_count(len(facts) or 1)  # with none, `usable` says why
    model, (lessons, problems) = stack.model, usable(stack.model.tokenizer, facts, skipped)
    facts = [each.fact for each in lessons]
    checkpoint = checkpoint_for(stack, facts, settings)
    edit, _ = yield from compute_edit(stack, stack.edits, facts, settings, checkpoint)
    edits = [*stack.edits, edit]
    trial = stack.weights_with(edits)
    change, total = yield from _harm(stack, trial, len(edit.facts), settings)
    held = yield from stack.run_on(trial, labelled(hold(model, edit.facts, edited_subjects(edits)), CHECKING))
    stack.push(edit)
    checkpoint.discard()
    return BatchResult(edit, tuple(held), change, problems, total, checkpoint.resumed)
