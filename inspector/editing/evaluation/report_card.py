"""The jobs behind a report card: grading one edit, and rechecking all the others."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from inspector.editing.evaluation.drift import perplexity_change, unrelated_losses
from inspector.editing.evaluation.fluency import fluency, sample_texts
from inspector.editing.evaluation.probes import old_answer, probed
from inspector.editing.evaluation.report_card_results import Card, EditStatus, Probed
from inspector.editing.results import Edit, edited_subjects
from inspector.editing.stack import EditStack
from inspector.facts.ask import Reply, ask, hold, question
from inspector.facts.fact import GENERATION, PARAPHRASE, Fact, check_probes, tokenize_fact
from inspector.jobs import Job, Progress, labelled

PROBED_FACTS = 10  # of an edit with more; all are checked for whether they hold
MAX_TEXTS, TEXT_TOKENS = 3, 60
MOVED = 0.1  # the rise in the new answer's probability at which a neighbour counts as moved
MESSAGE = "Writing the report card"


def _stayed(before: Sequence[Reply], after: Sequence[Reply]) -> bool:
    """Whether a neighbour kept away from the new answer. Each side has its reply to that, and perhaps to its own."""

    def lost(new: Reply, own: Reply | None = None) -> bool:
        return new.said if own is None else new.mean >= own.mean

    return after[0].probability - before[0].probability <= MOVED and lost(*after) <= lost(*before)


def put_probes(
    stack: EditStack, facts: Sequence[Fact], before: Sequence[Edit], after: Sequence[Edit]
) -> Job[tuple[Probed, ...]]:
    """Put each fact's paraphrases and neighbours to the model under both sets of edits."""
    model, asked = stack.model, []
    weights = [stack.weights_with(edits) for edits in (before, after)]
    earlier = edited_subjects(before)
    for fact in facts:
        check_probes(model.tokenizer, fact)
        with stack.using(weights[0]):
            old = old_answer(model, tokenize_fact(model.tokenizer, fact, earlier), fact.subject in earlier)
        for probe in fact.probes or ():
            rival = old if probe.kind == PARAPHRASE else probe.answer.strip()
            # A neighbour whose own answer is the new one cannot be harmed by it.
            if probe.kind != GENERATION and rival != fact.target.strip():
                asked.append((fact, probe, [fact.target, rival] if rival else [fact.target]))
    sides = []
    for each, subjects in zip(weights, (earlier, edited_subjects(after)), strict=True):
        questions = [question(model, probe.prompt, text, subjects) for _, probe, texts in asked for text in texts]
        replies = iter((yield from stack.run_on(each, labelled(ask(model, questions), MESSAGE))))
        sides.append([list(islice(replies, len(texts))) for _, _, texts in asked])
    return tuple(
        Probed(
            fact,
            probe,
            old[0].probability,
            new[0].probability,
            new[0].mean > new[-1].mean if probe.kind == PARAPHRASE else _stayed(old, new),
        )
        for (fact, probe, _), old, new in zip(asked, *sides, strict=True)
    )


def report_card(stack: EditStack, edit: Edit, edits: Sequence[Edit]) -> Job[Card]:
    """Grade `edit` among `edits`, as if it were switched on. Partial results are `Card`s too."""
    model = stack.model
    without = [each for each in edits if each.digest != edit.digest]
    within = [replace(each, on=True) if each.digest == edit.digest else each for each in edits]
    before, after, subjects = stack.weights_with(without), stack.weights_with(within), edited_subjects(within)
    held = yield from stack.run_on(after, labelled(hold(model, edit.facts, subjects), MESSAGE))
    yield Progress(MESSAGE, 0, card := Card(edit, tuple(held)))

    facts = []
    for fact in edit.facts[:PROBED_FACTS]:
        facts.append((yield from probed(stack, fact)))
    edit = replace(edit, facts=(*facts, *edit.facts[PROBED_FACTS:]))
    card = replace(card, edit=edit, probes=(yield from put_probes(stack, facts, without, within)))
    yield Progress(MESSAGE, 0, card)

    losses = yield from unrelated_losses(stack, [before, after], MESSAGE)
    yield Progress(MESSAGE, 0, card := replace(card, perplexity_change=perplexity_change(*losses)))

    openings = [text for fact in facts for text in fact.openings[: max(MAX_TEXTS // len(facts), 1)]]
    prompts = [model.tokenizer.free_prompt(text, subjects) for text in openings * max(MAX_TEXTS // len(openings), 1)]
    old, new = yield from labelled(
        sample_texts(stack, [(before, prompts, 1), (after, prompts, 1)], TEXT_TOKENS), MESSAGE
    )
    return replace(card, fluency=(fluency(old), fluency(new)), texts=tuple(zip(old, new, strict=True)))


def recheck(stack: EditStack) -> Job[tuple[EditStatus, ...]]:
    """Whether each edit that is switched on still holds. A prompt that is edited again counts for the later edit."""
    edits = stack.active
    latest = {fact.prompt: (edit, fact) for edit in edits for fact in edit.facts}
    facts = [fact for _, fact in latest.values()]
    held = yield from stack.run_on(stack.edited, labelled(hold(stack.model, facts, stack.subjects), "Rechecking"))
    by_edit: dict[Edit, list[bool]] = {edit: [] for edit in edits}
    for (edit, _), holds in zip(latest.values(), held, strict=True):
        by_edit[edit].append(holds)
    return tuple(EditStatus(edit.digest, sum(flags), len(flags)) for edit, flags in by_edit.items())
