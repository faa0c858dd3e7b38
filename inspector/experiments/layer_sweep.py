"""Where edits work: ROME at every layer and token, each on the original weights."""

import math
from collections.abc import Sequence

import numpy as np

from inspector.editing.evaluation.probes import old_answer, probed
from inspector.editing.evaluation.report_card import put_probes
from inspector.editing.methods.base import compute_edit, layers_for
from inspector.editing.methods.locate_edit.covariance import key_statistics
from inspector.editing.methods.registry import EditSettings
from inspector.editing.stack import ORIGINAL, EditStack
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep_results import SCORES, TRACES, Sweep
from inspector.facts.ask import ask, own_question
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, TokenizedFact, tokenize_fact, usable
from inspector.jobs import Job, Progress, labelled, retold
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
    return [at for at in range(prompt.subject_span[0], len(prompt.ids)) if prompt.offsets[at][1] <= following[at]]


def _by_role(prompt: Prompt) -> list[int]:
    tokens, end = _whole_tokens(prompt), prompt.subject_span[1]
    return [tokens[0], end - 1, next((at for at in tokens if at >= end), tokens[-1]), tokens[-1]]


def _cell(stack: EditStack, tokenized: TokenizedFact, token: int, layer: int) -> Job[list[float]]:
    """The scores of an edit whose key is read at `token`, as if the subject ended there."""
    fact, tokenizer = tokenized.fact, stack.model.tokenizer
    start, end = tokenized.prompt.subject_chars or (0, 0)
    end = end if token == tokenized.prompt.subject_span[1] - 1 else tokenized.prompt.offsets[token][1]
    moved = Fact(fact.prompt, fact.target, fact.prompt[start : max(end, start + 1)], subject_at=start)
    edit, _ = yield from compute_edit(stack, (), [moved], EditSettings(layer=layer))
    steps = ask(stack.model, [own_question(tokenize_fact(tokenizer, moved))])
    (reply,) = yield from stack.run_on(stack.weights_with([edit]), labelled(steps, "Scoring"))
    probes = yield from put_probes(stack, [fact], (), [edit])
    paraphrases = [each.after for each in probes if each.probe.kind == PARAPHRASE]
    neighbours = [float(each.passed) for each in probes if each.probe.kind == NEIGHBOUR]
    return [reply.probability, *(sum(each) / len(each) if each else math.nan for each in (paraphrases, neighbours))]


def _traced(stack: EditStack, tokenized: TokenizedFact) -> Job[list[np.ndarray]]:
    """The indirect effects on the old answer."""
    with stack.using(ORIGINAL):
        answer = stack.model.tokenizer.answer(tokenized.prompt, old_answer(stack.model, tokenized))
    traced = yield from stack.run_on(ORIGINAL, trace(stack.model, tokenized.prompt, answer))
    return [traced.grids[kind].effect for kind in TRACES]


def sweep(
    stack: EditStack, facts: Sequence[Fact], layers: Sequence[int] | None = None, skipped: Sequence[str] = ()
) -> Job[Sweep]:
    """By default, up to twelve evenly spaced layers. Partial results are `Sweep`s too, and a stopped sweep goes on."""
    model = stack.model
    if not 0 < len(facts) <= MAX_FACTS:
        raise InspectorError(f"A sweep takes between 1 and {MAX_FACTS:,} facts, not {len(facts):,}.")
    every = range(0, model.info.layers, math.ceil(model.info.layers / MAX_DEFAULT_LAYERS))
    layers = sorted({layers_for(model, EditSettings(layer=layer))[0] for layer in layers or every})
    lessons, problems = usable(model.tokenizer, facts, skipped)
    own = _whole_tokens(lessons[0].prompt)
    by_token = len(lessons) == 1 and len(own) <= MAX_TOKEN_ROWS
    rows = tuple(token_labels(lessons[0].prompt)[token] for token in own) if by_token else ROLES
    names = [*TRACES, *SCORES]
    checkpoint = Checkpoint(model.info, "sweep", facts, layers)
    finished = checkpoint.arrays.get("table", np.zeros((2, len(names), len(rows), len(layers))))  # of whole facts
    sums, counts = finished.copy()

    def add(where: tuple[slice | int, ...], values: object) -> None:
        sums[where] += np.nan_to_num(values)  # type: ignore[call-overload]
        counts[where] += ~np.isnan(values)  # type: ignore[call-overload]

    def so_far(done: int) -> Sweep:
        means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
        result = Sweep(rows, tuple(layers), dict(zip(names, means, strict=True)), len(lessons), done, problems)
        _ = result.sentence  # worked out here, not in the window's thread
        return result

    def sweep_fact(done: int, tokenized: TokenizedFact) -> Job[None]:
        title = f"Fact {done + 1} of {len(lessons)}" if len(lessons) > 1 else "Sweeping"
        tokenized = tokenize_fact(
            model.tokenizer, (yield from retold(probed(stack, tokenized.fact), title, done / len(lessons)))
        )
        tokens = np.array(own if by_token else _by_role(tokenized.prompt))
        effects = yield from retold(_traced(stack, tokenized), title, done / len(lessons))
        add((slice(len(TRACES)),), np.array(effects)[:, tokens][:, :, layers])
        # The two tokens that the paper is about come first.
        ordered = dict.fromkeys([tokenized.prompt.subject_span[1] - 1, int(tokens[-1]), *tokens.tolist()])
        cells = [(token, column) for token in ordered for column in range(len(layers))]
        for number, (token, column) in enumerate(cells):
            message, fraction = f"{title}, layer {layers[column]}", (done + number / len(cells)) / len(lessons)
            yield Progress(message, fraction, so_far(done))
            scores = yield from retold(_cell(stack, tokenized, token, layers[column]), message, fraction)
            for row in np.flatnonzero(tokens == token).tolist():
                add((slice(len(TRACES), None), row, column), scores)

    for layer in layers:
        yield from stack.run_on(ORIGINAL, key_statistics(model, layer, "sampled", layers))
    with checkpoint.keeping(lambda: {"table": finished}) as advance:
        for done in range(checkpoint.resumed, len(lessons)):
            yield from sweep_fact(done, lessons[done])
            finished = np.array([sums, counts])
            advance()
    checkpoint.discard()
    return so_far(len(lessons))
