"""Traces as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from inspector.tracing import summary
from inspector.tracing.average_results import Average, Means
from inspector.tracing.results import Floats, Heads, Lens, Severed, Trace
from inspector.tracing.roles import ROLES, TraceDifference

type Record = dict[str, Any]


def listed(values: Floats | float) -> Any:
    return np.where(np.isnan(values), np.array(None), values).tolist()  # JSON has no NaN


def _listed_by_name(grids: Mapping[str, Floats]) -> Record:
    return {name: listed(grid) for name, grid in grids.items()}


def trace_record(trace: Trace) -> Record:
    record = {
        "tokens": trace.prompt.tokens,
        "subject": trace.prompt.subject,
        "subject_span": trace.prompt.subject_span,
        "start_token": trace.prompt.has_start_token,
        "answer": trace.answer.text,
        "p_clean": trace.p_clean,
        "p_corrupted": trace.p_corrupted,
        "total_effect": trace.total_effect,
        "grids": {kind: listed(grid.probability) for kind, grid in trace.grids.items()},
        "standard_errors": {kind: listed(grid.standard_error) for kind, grid in trace.grids.items()},
        "summary": f"{summary.summarise(trace).sentence} {summary.alignment(trace)}".strip(),
        **{name: getattr(trace, name) for name in ("samples", "window", "noise", "seed")},
    }
    if trace.swap and trace.logits:
        record["swap"] = {"tokens": trace.swap.prompt.tokens, "foil": trace.swap.foil.text}
        record["logit_difference"] = vars(trace.logits) | {"effects": _listed_by_name(trace.logits.effects)}
    return record


def severed_record(severed: Severed) -> Record:
    return {path: listed(grid.probability) for path, grid in severed.paths.items()}


def lens_record(lens: Lens) -> Record:
    return {
        kind: {name: array.tolist() for name, array in vars(readout).items()} for kind, readout in lens.sayings.items()
    }


def inside_record(lens: Lens, heads: Heads) -> Record:
    return {
        "token": heads.token,
        "layer": heads.layer,
        "says": {kind: sayings.at(heads.token, heads.layer) for kind, sayings in lens.sayings.items()},
        "head_effects": listed(heads.effects.effect),
        "head_standard_errors": listed(heads.effects.standard_error),
        "attention": listed(heads.looks),
    }


def difference_record(difference: TraceDifference) -> Record:
    change = {"rows": difference.rows, "effects": _listed_by_name(difference.effects), "note": difference.note}
    return {"against": trace_record(difference.before), "difference": change}


def _with_intervals(named: Mapping[str, Means]) -> Record:
    return {name: _listed_by_name(means._asdict()) for name, means in named.items()}


def average_record(average: Average) -> Record:
    return {
        "facts": average.facts,
        "total_effect": {name: listed(value) for name, value in vars(average.total_effect).items()},
        "roles": ROLES,
        "grids": _with_intervals(average.grids),
        "severed": _with_intervals(average.paths),
        "window": average.window,
        "unknown": [fact._asdict() for fact in average.unknown],
        "skipped": average.skipped,
        "resumed": average.resumed,
        "summary": f"{average.sentence} {average.notes}".strip(),
    }
