"""The job that averages causal traces over the facts that a model knows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from inspector.errors import InspectorError, require_range
from inspector.facts.ask import ask, own_question
from inspector.facts.fact import Fact, TokenizedFact, sort_out, tokenize_fact
from inspector.facts.records import FactRecords
from inspector.formatting import visible
from inspector.jobs import Job, Progress, labelled, retold
from inspector.models.model import LanguageModel
from inspector.stats import Floats
from inspector.storage import cache
from inspector.text.tokenizer import BROKEN, Tokenizer
from inspector.tracing.average_results import MAX_FACTS, Average, Unknown
from inspector.tracing.causal_trace import severed, trace
from inspector.tracing.results import KINDS, MAX_TRACED_TOKENS, PATHS, default_window
from inspector.tracing.roles import ROLES, by_role
from inspector.tracing.settings import TraceSettings

ASKED_AT_ONCE = 64
_ROLE_ROWS = len(KINDS) * len(ROLES)


def _traceable(tokenizer: Tokenizer, fact: Fact) -> TokenizedFact:
    tokenized = tokenize_fact(tokenizer, fact)
    if len(tokenized.prompt.ids) - tokenized.prompt.subject_span[0] > MAX_TRACED_TOKENS:
        raise InspectorError(f"It has more than {MAX_TRACED_TOKENS} tokens from the subject on.")
    return tokenized


def _known(
    model: LanguageModel, tokenizer: Tokenizer, facts: Sequence[Fact], count: int
) -> Job[tuple[list[TokenizedFact], list[Unknown], list[str]]]:
    """The first `count` facts that the model knows, and those before the last that it does not know or cannot read."""
    known: list[TokenizedFact] = []
    unknown = []
    problems = []
    for start in range(0, len(facts), ASKED_AT_ONCE):
        readable, more = sort_out(facts[start : start + ASKED_AT_ONCE], partial(_traceable, tokenizer))
        problems += more
        steps = ask(model, list(map(own_question, readable)))
        replies = yield from labelled(steps, "Finding the facts that the model knows", start / len(facts), 0)
        for tokenized, reply in zip(readable, replies, strict=True):
            if reply.said:
                known.append(tokenized)
            else:
                said = model.tokenizer.continuation(tokenized.prompt.ids, reply.instead).replace(BROKEN, "…")
                unknown.append(Unknown(tokenized.prompt.text, tokenized.target.text.strip(), visible(said)))
            if len(known) == count:
                return known, unknown, problems
    return known, unknown, problems


def _trace_fact(model: LanguageModel, tokenized: TokenizedFact, settings: TraceSettings) -> Job[Floats]:
    """[row, layer]: the three grids by role, the severed paths, and the total effect in every column."""
    traced = yield from trace(model, tokenized.prompt, tokenized.target, settings)
    cut = yield from severed(model, tokenized.prompt, tokenized.target, settings, paths=PATHS[1:])
    intact = traced.grids["hidden"].effect[cut.token]
    grids = [by_role(tokenized.prompt, traced.grids[kind].effect) for kind in KINDS]
    paths = [intact, *(cut.paths[path].effect for path in PATHS[1:])]
    return np.vstack([*grids, *paths, np.full_like(intact, traced.total_effect)])


def _none_known(count: int, unknown: Sequence[Unknown], problems: Sequence[str]) -> InspectorError:
    message = f"The model knows none of these {count:,} facts."
    if unknown:
        message += f" After “{unknown[0].prompt}” it says “{unknown[0].said}”."
    elif problems:
        message += f" {problems[0]}"
    return InspectorError(message)


def average(
    model: LanguageModel,
    tokenizer: Tokenizer,
    edits: Sequence[str],
    given: FactRecords,
    settings: TraceSettings,
    count: int | None = None,
    reuse: bool = False,
) -> Job[Average]:
    """Trace the first `count` known facts. Partial results are `Average`s too.

    Each fact's trace is kept, so an interrupted run goes on. A finished one is redone unless `reuse`.
    `edits` are the digests of those that are live.
    """
    settings = replace(settings, swap=None, foil=None)
    _ = model.family  # refuses what cannot be traced
    require_range("The number of facts", MAX_FACTS if count is None else count, 1, MAX_FACTS)
    known, unknown, problems = yield from _known(model, tokenizer, given.facts, count or MAX_FACTS)
    if not known:
        raise _none_known(len(given.facts), unknown, problems)
    window = settings.window or default_window(model.info.layers)
    conditions = model.info.precision, list(edits), settings.samples, window, settings.noise, settings.seed
    keys = [
        f"trace by role, {conditions}, {fact.prompt.ids, fact.prompt.subject_span, fact.target.ids}" for fact in known
    ]
    if not reuse and all(cache.has(model.info.fingerprint, key) for key in keys):
        cache.discard(model.info.fingerprint, keys)
    rows: list[Floats] = []
    resumed = 0

    def so_far() -> Average:
        table = np.array(rows)  # [fact, row, layer]
        result = Average(
            total_effects=table[:, -1, 0],
            effects=table[:, :_ROLE_ROWS].reshape(len(rows), len(KINDS), len(ROLES), -1),
            severed=table[:, _ROLE_ROWS:-1],
            planned=len(known),
            unknown=tuple(unknown),
            window=window,
            skipped=(*given.skipped, *problems),
            resumed=resumed,
            starter=given.starter,
            guesses=given.notes,
        )
        _ = result.sentence, result.grids, result.paths, result.total_effect  # here, not in the window's thread
        return result

    for tokenized, key in zip(known, keys, strict=True):
        title = f"Fact {len(rows) + 1:,} of {len(known):,}"
        fraction = len(rows) / len(known)
        if (stored := cache.load(model.info.fingerprint, key)) is not None:
            rows.append(stored)
            resumed += 1
            yield Progress(title, fraction)
            continue
        if rows:
            yield Progress(title, fraction, so_far())
        rows.append((yield from retold(_trace_fact(model, tokenized, settings), title, fraction)))
        cache.store(model.info.fingerprint, key, rows[-1])
    return so_far()
