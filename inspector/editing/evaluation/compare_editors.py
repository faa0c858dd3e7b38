"""Several editors on one fact, side by side, as in the paper's Pierre Curie comparison."""

import time
from collections.abc import Sequence
from dataclasses import replace

from inspector.editing.compute import compute_edit, warm_up
from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.generations import compare
from inspector.editing.evaluation.probes import probed
from inspector.editing.evaluation.report_card import report_card
from inspector.editing.evaluation.report_card_results import EditorComparison, EditorTrial
from inspector.editing.methods.editor import Editor
from inspector.errors import InspectorError
from inspector.facts.fact import Fact, tokenize_fact
from inspector.jobs import Job, Progress, retold
from inspector.models.decoding import Decoding

MAX_PROMPTS = 3
TOKENS = 25


def compare_editors(original: EditedModel, fact: Fact, editors: Sequence[Editor]) -> Job[EditorComparison]:
    """Each editor starts from the original weights, and no edit is kept. Partial results are comparisons too."""
    if not editors:
        raise InspectorError("Choose at least one editor.")
    info = original.model.info
    tokenized = tokenize_fact(original.tokenizer, fact)
    fact = yield from probed(original, tokenized.fact)
    texts = [text for text in dict.fromkeys(fact.openings) if text != fact.prompt][: MAX_PROMPTS - 1]
    tokenizer = original.tokenizer.using(original.format, [tokenized.prompt.subject])
    prompts = [tokenized.prompt, *map(tokenizer.free_prompt, texts)]
    decoding = Decoding(min(TOKENS, info.context - max(len(prompt.ids) for prompt in prompts)))

    def tried(editor: Editor) -> Job[tuple[EditorTrial, tuple[str, ...]]]:
        """With the unedited continuations."""
        yield from warm_up(original, editor)  # so that the time is the edit's own
        start = time.perf_counter()
        edit, _ = yield from compute_edit(original, [fact], editor)
        seconds = time.perf_counter() - start
        edited = original.plus(edit)
        pairs = yield from compare(original, edited, prompts, decoding)
        card = yield from report_card(edited, edit)
        after = tuple(pair.after for pair in pairs)
        trial = EditorTrial(editor.name, seconds, card, after, recipe=str(edit.settings.get("recipe", "")))
        return trial, tuple(pair.before for pair in pairs)

    so_far = EditorComparison(fact, tuple(prompt.text for prompt in prompts), (), ())
    editors = list(dict.fromkeys(editors))
    for done, editor in enumerate(editors):
        try:
            trial, unedited = yield from retold(tried(editor), editor.title, done / len(editors))
        except InspectorError as error:
            trial = EditorTrial(editor.name, problem=str(error))
            unedited = so_far.unedited
        so_far = replace(so_far, unedited=unedited, attempts=(*so_far.attempts, trial))
        yield Progress(editor.title, (done + 1) / len(editors), so_far)
    return so_far
