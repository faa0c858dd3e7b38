"""Several editors on one fact, side by side, as in the paper's Pierre Curie comparison."""

import time
from collections.abc import Sequence
from dataclasses import replace

from inspector.editing.evaluation.generations import compare
from inspector.editing.evaluation.probes import probed
from inspector.editing.evaluation.report_card import report_card
from inspector.editing.evaluation.report_card_results import EditorComparison, EditorTrial
from inspector.editing.methods.base import compute_edit, warm_up
from inspector.editing.methods.hypernetworks.recipes import trained
from inspector.editing.methods.registry import METHODS, TRAINED, EditSettings, method_named
from inspector.editing.stack import ORIGINAL, EditStack
from inspector.errors import InspectorError
from inspector.facts.fact import Fact, tokenize_fact
from inspector.jobs import Job, Progress, retold
from inspector.models.decoding import Decoding

MAX_PROMPTS, TOKENS = 3, 25


def compare_editors(stack: EditStack, fact: Fact, methods: Sequence[str]) -> Job[EditorComparison]:
    """Each editor starts from the original weights, and the stack stays as it is. Partial results are `EditorComparison`s."""
    model, methods = stack.model, list(dict.fromkeys(map(method_named, methods)))
    if not methods:
        raise InspectorError("Choose at least one editor.")
    tokenized = tokenize_fact(model.tokenizer, fact)
    fact = yield from probed(stack, tokenized.fact)
    texts = [text for text in dict.fromkeys(fact.openings) if text != fact.prompt][: MAX_PROMPTS - 1]
    prompts = [tokenized.prompt, *(model.tokenizer.free_prompt(text, [tokenized.prompt.subject]) for text in texts)]
    decoding = Decoding(min(TOKENS, model.info.context - max(len(prompt.ids) for prompt in prompts)))
    so_far = EditorComparison(fact, tuple(prompt.text for prompt in prompts), (), ())

    def attempt(method: str) -> Job[tuple[EditorTrial, tuple[str, ...]]]:
        yield from warm_up(stack, EditSettings(method))  # so that the time is the edit's own
        start = time.perf_counter()
        edit, _ = yield from compute_edit(stack, (), [fact], EditSettings(method))
        seconds = time.perf_counter() - start
        pairs = yield from compare(stack, prompts, decoding, ORIGINAL, stack.weights_with([edit]))
        card = yield from report_card(stack, edit, [edit])
        recipe = trained(model.info.identity, method).recipe.name if method in TRAINED else ""
        return EditorTrial(method, seconds, card, tuple(each.after for each in pairs), recipe=recipe), tuple(
            each.before for each in pairs
        )

    for done, method in enumerate(methods):
        try:
            tried, unedited = yield from retold(attempt(method), METHODS[method], done / len(methods))
        except InspectorError as error:
            tried, unedited = EditorTrial(method, problem=str(error)), so_far.unedited
        so_far = replace(so_far, unedited=unedited, attempts=(*so_far.attempts, tried))
        yield Progress(METHODS[method], (done + 1) / len(methods), so_far)
    return so_far
