"""The jobs behind a report card: grading one edit, and rechecking all the others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from inspector.editing.edit import Edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.drift import perplexity_change, unrelated_losses
from inspector.editing.evaluation.fluency import Sampling, fluency, sample_texts
from inspector.editing.evaluation.judge import Verdict, contrast_for, judge
from inspector.editing.evaluation.probes import old_answer, probed
from inspector.editing.evaluation.report_card_results import Card, EditStatus, Probed
from inspector.facts.ask import hold
from inspector.facts.fact import PARAPHRASE, Fact, check_probes, tokenize_fact
from inspector.jobs import Job, Progress, labelled

PROBED_FACTS = 10  # of an edit with more; all are checked for whether they hold
MAX_TEXTS = 3
TEXT_TOKENS = 60
MOVED = 0.1  # the rise in the new answer's probability at which a neighbour counts as moved
MESSAGE = "Writing the report card"


def _passed(before: Verdict, after: Verdict) -> bool:
    """A neighbour is not blamed for what it got wrong before the edit."""
    if after.kind == PARAPHRASE:
        return bool(after.success)
    rise = after.target.probability - before.target.probability
    return rise <= MOVED and after.success >= before.success


def put_probes(before: EditedModel, after: EditedModel, facts: Sequence[Fact]) -> Job[tuple[Probed, ...]]:
    """Put each fact's paraphrases and neighbours to both models."""
    edited_before = {fact.subject for edit in before.edits for fact in edit.facts}
    probes = []
    contrasts = []
    for fact in facts:
        check_probes(before.tokenizer, fact)
        with before.live():
            old = old_answer(before.model, tokenize_fact(before.tokenizer, fact), fact.subject in edited_before)
        for probe in fact.probes or ():
            if contrast := contrast_for(fact, probe, old):
                probes.append((fact, probe))
                contrasts.append(contrast)
    sides = []
    for side in before, after:
        verdicts = yield from judge(side, [(side.tokenizer, contrast) for contrast in contrasts], MESSAGE)
        sides.append(verdicts)
    return tuple(
        Probed(fact, probe, old.target.probability, new.target.probability, _passed(old, new))
        for (fact, probe), old, new in zip(probes, *sides, strict=True)
    )


def _openings(facts: Sequence[Fact]) -> list[str]:
    """About `MAX_TEXTS` prompts to generate from, shared among the facts."""
    per_fact = max(MAX_TEXTS // len(facts), 1)
    openings = [text for fact in facts for text in fact.openings[:per_fact]]
    return openings * max(MAX_TEXTS // len(openings), 1)


def report_card(edited: EditedModel, edit: Edit) -> Job[Card]:
    """Grade `edit`, which is one of `edited`'s, against the model without it. Partial results are `Card`s too."""
    after = edited.in_format(edit.format)
    before = after.with_edits([other for other in after.edits if other.digest != edit.digest])
    held = yield from after.run_steps(hold(after.model, after.tokenizer, edit.facts), MESSAGE)
    card = Card(edit, tuple(held))
    yield Progress(MESSAGE, 0, card)

    facts = []
    for fact in edit.facts[:PROBED_FACTS]:
        facts.append((yield from probed(after, fact)))
    probes = yield from put_probes(before, after, facts)
    card = replace(card, edit=replace(edit, facts=(*facts, *edit.facts[PROBED_FACTS:])), probes=probes)
    yield Progress(MESSAGE, 0, card)

    losses = yield from unrelated_losses([before, after], MESSAGE)
    card = replace(card, perplexity_change=perplexity_change(*losses))
    yield Progress(MESSAGE, 0, card)

    prompts = list(map(after.tokenizer.free_prompt, _openings(facts)))
    sampling = sample_texts([Sampling(side, prompts, seed=1) for side in (before, after)], TEXT_TOKENS)
    old, new = yield from labelled(sampling, MESSAGE)
    return replace(card, fluency=(fluency(old), fluency(new)), texts=tuple(zip(old, new, strict=True)))


def recheck(edited: EditedModel) -> Job[tuple[EditStatus, ...]]:
    """Whether each edit still holds, in its own format. A prompt that is edited again counts for the later edit."""
    latest = {(edit.format, fact.prompt): (edit, fact) for edit in edited.edits for fact in edit.facts}
    by_format = defaultdict(list)
    for edit, fact in latest.values():
        by_format[edit.format].append((edit, fact))
    by_edit: dict[Edit, list[bool]] = {edit: [] for edit in edited.edits}
    for prompt_format, own in by_format.items():
        checking = hold(edited.model, edited.in_format(prompt_format).tokenizer, [fact for _, fact in own])
        held = yield from edited.run_steps(checking, "Rechecking")
        for (edit, _), holds in zip(own, held, strict=True):
            by_edit[edit].append(holds)
    return tuple(EditStatus(edit.digest, sum(held), len(held)) for edit, held in by_edit.items())
