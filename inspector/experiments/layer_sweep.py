"""Where edits work: ROME at every layer and token, each on the original weights."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from inspector.editing.compute import compute_edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.evaluation.probes import old_answer, probed
from inspector.editing.evaluation.report_card import put_probes
from inspector.editing.methods.rome import Rome
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep_results import SCORES, TRACES, Sweep
from inspector.facts.ask import ask, own_question
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, TokenizedFact, tokenize_fact, usable
from inspector.facts.records import FactRecords
from inspector.jobs import Job, Progress, mapped, retold
from inspector.stats import Floats
from inspector.storage.checkpoint import Checkpoint
from inspector.text.prompts import Prompt
from inspector.tracing.causal_trace import trace
from inspector.tracing.roles import token_labels

ROLES = ("first subject token", "last subject token", "next token", "last token")
MAX_TOKEN_ROWS = 10  # a longer prompt is swept by role
MAX_DEFAULT_LAYERS = 12
MAX_FACTS = 1000


def _whole_tokens(prompt: Prompt) -> list[int]:
    """From the subject on. Of tokens that share a character, only the last can end a subject."""
    following = [start for start, _ in prompt.offsets[1:]] + [len(prompt.text)]
    tokens = range(prompt.subject_span[0], len(prompt.ids))
    return [token for token in tokens if prompt.offsets[token][1] <= following[token]]


def _by_role(prompt: Prompt) -> list[int]:
    """One token for each of `ROLES`."""
    tokens = _whole_tokens(prompt)
    _, subject_end = prompt.subject_span
    after_subject = next((token for token in tokens if token >= subject_end), tokens[-1])
    return [tokens[0], subject_end - 1, after_subject, tokens[-1]]


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values) if values else math.nan


def _cell(original: EditedModel, tokenized: TokenizedFact, token: int, editor: Rome) -> Job[list[float]]:
    """The scores of an edit whose key is read at `token`, as if the subject ended there."""
    fact = tokenized.fact
    prompt = tokenized.prompt
    start, end = prompt.subject_chars or (0, 0)
    if token != prompt.subject_span[1] - 1:
        end = prompt.offsets[token][1]
    moved = Fact(fact.prompt, fact.target, fact.prompt[start : max(end, start + 1)], subject_at=start)
    edit, _ = yield from compute_edit(original, [moved], editor)
    edited = original.plus(edit)
    asking = ask(edited.model, [own_question(tokenize_fact(original.tokenizer, moved))])
    (reply,) = yield from edited.run_steps(asking, "Scoring")
    probes = yield from put_probes(original, edited, [fact])
    paraphrases = [result.after for result in probes if result.probe.kind == PARAPHRASE]
    neighbours = [float(result.passed) for result in probes if result.probe.kind == NEIGHBOUR]
    return [reply.probability, _mean(paraphrases), _mean(neighbours)]


def _traced(original: EditedModel, tokenized: TokenizedFact) -> Job[Floats]:
    """The indirect effects on the old answer, as [kind, token, layer]."""
    with original.live():
        answer = original.tokenizer.answer(tokenized.prompt, old_answer(original.model, tokenized))
    traced = yield from original.run(trace(original.model, tokenized.prompt, answer))
    return np.array([traced.grids[kind].effect for kind in TRACES])


def _fact_grids(
    original: EditedModel,
    tokenized: TokenizedFact,
    tokens: Sequence[int],
    layers: Sequence[int],
    editor: Rome,
    grids: Floats,
) -> Job[None]:
    """Fill in one fact's `grids`, [trace or score, row, layer]. Progress has a partial result before each cell."""
    with_probes = yield from retold(probed(original, tokenized.fact), "Suggesting probes", 0)
    tokenized = tokenize_fact(original.tokenizer, with_probes)
    effects = yield from retold(_traced(original, tokenized), "Tracing", 0)
    grids[: len(TRACES)] = effects[:, tokens][:, :, layers]
    # The two tokens that the paper is about come first.
    ordered = dict.fromkeys([tokenized.prompt.subject_span[1] - 1, tokens[-1], *tokens])
    cells = list(product(ordered, enumerate(layers)))
    for number, (token, (column, layer)) in enumerate(cells):
        yield Progress(f"layer {layer}", number / len(cells), grids)
        trial = _cell(original, tokenized, token, replace(editor, layer=layer))
        scores = yield from retold(trial, f"layer {layer}", number / len(cells))
        grids[len(TRACES) :, np.equal(tokens, token), column] = np.array(scores)[:, None]


def _with_fact(table: Floats, grids: Floats) -> Floats:
    """`table` is [sum or count, trace or score, row, layer]. NaN in `grids` is no value."""
    return table + np.array([np.nan_to_num(grids), ~np.isnan(grids)])


def sweep(
    original: EditedModel, records: FactRecords, layers: Sequence[int] | None = None, editor: Rome | None = None
) -> Job[Sweep]:
    """By default, up to twelve evenly spaced layers. Partial results are `Sweep`s too, and a stopped sweep goes on."""
    info = original.model.info
    editor = editor or Rome()
    if not 0 < len(records.facts) <= MAX_FACTS:
        raise InspectorError(f"A sweep takes between 1 and {MAX_FACTS:,} facts, not {len(records.facts):,}.")
    evenly = range(0, info.layers, math.ceil(info.layers / MAX_DEFAULT_LAYERS))
    # ROME refuses a layer that the model lacks.
    layers = sorted({Rome(layer=layer).layers(original.model)[0] for layer in layers or evenly})
    facts, skipped = usable(original.tokenizer, records.facts, records.skipped)
    own_tokens = _whole_tokens(facts[0].prompt)
    by_token = len(facts) == 1 and len(own_tokens) <= MAX_TOKEN_ROWS
    rows = tuple(token_labels(facts[0].prompt)[token] for token in own_tokens) if by_token else ROLES
    names = [*TRACES, *SCORES]
    shape = len(names), len(rows), len(layers)

    def result(table: Floats, done: int) -> Sweep:
        sums, counts = table
        means = np.divide(sums, counts, out=np.full(shape, np.nan), where=counts > 0)
        grids = dict(zip(names, means, strict=True))
        found = Sweep(rows, tuple(layers), grids, len(facts), done, skipped, records.notes)
        _ = found.sentence  # worked out here, not in the window's thread
        return found

    def overall_progress(table: Floats, done: int, step: Progress) -> Progress:
        title = f"Fact {done + 1} of {len(facts)}" if len(facts) > 1 else "Sweeping"
        so_far = result(_with_fact(table, step.partial), done) if isinstance(step.partial, np.ndarray) else None
        return Progress(f"{title}, {step.message}", (done + (step.fraction or 0)) / len(facts), so_far, step.warning)

    for layer in layers:
        yield from editor.covariance(original, layer, later=layers)
    settings = editor.recorded_settings(info)
    with Checkpoint(info.fingerprint, "sweep", info.precision, records.facts, layers, settings) as checkpoint:
        table = checkpoint.arrays.get("table", np.zeros((2, *shape)))
        for done in range(checkpoint.resumed, len(facts)):
            grids = np.full(shape, np.nan)
            tokens = own_tokens if by_token else _by_role(facts[done].prompt)
            filling = _fact_grids(original, facts[done], tokens, layers, editor, grids)
            yield from mapped(filling, partial(overall_progress, table, done))
            table = _with_fact(table, grids)
            checkpoint.reached(done + 1, partial(dict, table=table))
    checkpoint.discard()
    return result(table, len(facts))
