"""The editing jobs: compute an edit, check it on trial weights, and only then put it on the stack."""

import math
from typing import NamedTuple

from inspector.editing.compute import check_count, checkpoint_for, compute_edit
from inspector.editing.edit import Edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.drift import perplexity_change, unrelated_losses
from inspector.editing.evaluation.generations import compare
from inspector.editing.methods.editor import HARMFUL_BROAD, Editor
from inspector.editing.results import BatchResult, EditResult
from inspector.editing.stack import EditStack
from inspector.errors import InspectorError
from inspector.facts.ask import ask, hold, own_question
from inspector.facts.fact import Fact, usable, with_probes
from inspector.facts.records import FactRecords
from inspector.jobs import Job
from inspector.models.decoding import Decoding
from inspector.text.prompt_format import PromptFormat

NEGLIGIBLE = 0.005  # a rise in perplexity
CHECKING = "Checking the edit"


class _Harm(NamedTuple):
    """Rises in perplexity on unrelated text."""

    change: float  # by this edit
    total: float  # by all edits, over the original weights
    earlier: float  # by those before it

    def check(self, limit: float) -> None:
        if self.change > limit:
            raise InspectorError(
                f"This edit would raise perplexity on unrelated text by {self.change:,.0%}, so it was not applied. "
                "Try a more specific subject, another layer or another editor, or choose to keep harmful edits."
            )
        # Many mild edits add up. But harm that the user chose to keep is not held against one that adds next to none.
        adds_none_to_kept = self.earlier > HARMFUL_BROAD and self.change < NEGLIGIBLE
        if self.total > max(limit, HARMFUL_BROAD) and not adds_none_to_kept:
            raise InspectorError(
                f"With the edits before it, this one would raise perplexity on unrelated text by {self.total:,.0%} "
                "over the original weights, so it was not applied. Switch some of them off, or choose to keep harmful "
                "edits."
            )


def _with_edit(base: EditedModel, edit: Edit) -> EditedModel:
    """As it will be once the stack has taken the edit, which holds none twice."""
    return base if edit.digest in base.digests else base.plus(edit)


def _harm(base: EditedModel, trial: EditedModel) -> Job[_Harm]:
    sides = [base.original, base, trial] if base.edits else [base, trial]
    losses = yield from unrelated_losses(sides, CHECKING)
    original = losses[0]
    before, after = losses[-2:]
    if not math.isfinite(after):
        raise InspectorError("The edited model's output is not finite, so the edit was not applied.")
    return _Harm(
        change=perplexity_change(before, after),
        total=perplexity_change(original, after),
        earlier=perplexity_change(original, before),
    )


def rewrite(
    stack: EditStack, fact: Fact, editor: Editor, prompt_format: PromptFormat, keep_harmful: bool, shown_tokens: int
) -> Job[EditResult]:
    """Make the model follow a prompt with its target. If this fails or is cancelled, nothing has changed."""
    model = stack.model
    base = stack.edited.in_format(prompt_format)
    tokenized = with_probes(base.tokenizer, fact)
    edit, optimisation = yield from compute_edit(base, [fact], editor)
    trial = _with_edit(base, edit)
    harm = yield from _harm(base, trial)
    if not keep_harmful:
        harm.check(editor.harm_limit)
    (before,) = yield from base.run_steps(ask(model, [own_question(tokenized)]), CHECKING)
    (after,) = yield from trial.run_steps(ask(model, [own_question(tokenized)]), CHECKING)
    room = model.info.context - len(tokenized.prompt.ids)
    length = min(max(shown_tokens, len(tokenized.target.ids) + 1), room)
    (texts,) = yield from compare(base, trial, [tokenized.prompt], Decoding(length))
    stack.push(edit)
    return EditResult(
        edit, texts.before, texts.after, before.probability, after.probability, harm.change, optimisation, harm.total
    )


def rewrite_many(
    stack: EditStack, records: FactRecords, editor: Editor, prompt_format: PromptFormat, keep_harmful: bool
) -> Job[BatchResult]:
    """Write many facts as one edit. Those that the model cannot read are named.

    If it is stopped or refused, the same call goes on from the last fact that was learnt.
    """
    check_count(len(records.facts) or 1)  # with none, `usable` says why
    base = stack.edited.in_format(prompt_format)
    readable, skipped = usable(base.original.tokenizer, records.facts, records.skipped)
    facts = [tokenized.fact for tokenized in readable]
    checkpoint = checkpoint_for(base, facts, editor)
    edit, _ = yield from compute_edit(base, facts, editor, checkpoint)
    trial = _with_edit(base, edit)
    harm = yield from _harm(base, trial)
    if not keep_harmful:
        harm.check(editor.harm_limit if len(edit.facts) == 1 else HARMFUL_BROAD)
    held = yield from trial.run_steps(hold(stack.model, trial.tokenizer, edit.facts), CHECKING)
    stack.push(edit)
    checkpoint.discard()
    return BatchResult(edit, tuple(held), harm.change, skipped, harm.total, checkpoint.resumed, records.notes)
