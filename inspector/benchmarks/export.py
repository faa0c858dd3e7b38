"""Results as JSON and CSV."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from inspector.benchmarks.comparisons import Difference
from inspector.benchmarks.editors.results import AnyResult, EditingResult, RecordOutcome
from inspector.benchmarks.editors.table import published
from inspector.benchmarks.results import Result
from inspector.errors import InspectorError
from inspector.stats import Estimate
from inspector.storage.files import check_destination, write_atomically, write_csv
from inspector.storage.paths import user_path

FORMAT, VERSION = "lm-inspector-results", 1


def _bounds(estimate: Estimate) -> list[float] | None:
    return None if math.isnan(estimate.low) else [estimate.low, estimate.high]


def _outcome_record(result: EditingResult, outcome: RecordOutcome) -> dict[str, Any]:
    rates = {name: outcome.success(kind) for name, kind in result.rates.items()}
    record = {name: value for name, value in vars(outcome).items() if name not in ("position", "awaits_texts")}
    sides = {side: tuple(each._asdict() for each in record[side]) for side in ("before", "after")}
    return record | {name: None if math.isnan(value) else value for name, value in rates.items()} | sides


def item_records(result: AnyResult) -> list[dict[str, Any]]:
    if isinstance(result, EditingResult):
        return [_outcome_record(result, outcome) for outcome in result.scores]
    records, columns = [], result.columns
    for row, (item, score) in enumerate(zip(result.items, result.scores, strict=True)):
        record: dict[str, Any] = {"key": item.key}
        if result.about.is_text:
            record |= {"text": item.choices[0], "log_likelihood": score.log_likelihoods[0], "tokens": score.tokens}
            record |= {"bytes": int(columns.bytes[row]), "perplexity": float(columns.perplexities[row])}
        else:
            record |= {"group": item.group, "context": item.context, "choices": item.choices, "answer": item.answer}
            record |= {"log_likelihoods": score.log_likelihoods, "correct": bool(columns.correct[row])}
        if result.about.kind == "picks":
            record |= {"rule": item.rule, "choice_tokens": score.lengths or None, "cut": score.cut}
        if result.about.kind == "questions":
            record |= {"correct_norm": bool(columns.correct_norm[row]), "shots": score.shots, "cut": score.cut}
        records.append(record)
    return records


def _particulars(result: AnyResult) -> dict[str, Any]:
    if isinstance(result, EditingResult):
        return {
            "method": result.method,
            "unedited": {name: estimate.value for name, estimate in result.unedited.items()},
            "paper": published(result, result.method) or None,
        }
    groups = {} if result.about.is_text else result.by_group()
    return {
        "chance": result.chance,
        "cut": result.cut,
        "groups": {
            name: {"accuracy": each.value, "interval": _bounds(each), "n": n} for name, (each, n) in groups.items()
        },
    }


def summary_record(result: AnyResult) -> dict[str, Any]:
    run = asdict(result.run)
    del run["selection"]["text"]  # its sentences are among the items
    return {
        "metrics": {name: estimate.value for name, estimate in result.metrics.items()},
        "intervals": {name: _bounds(estimate) for name, estimate in result.metrics.items()},
        "n": len(result.scores),
        "total": result.total,
        "partial": result.partial,
        "skipped": result.about.skipped,
        **_particulars(result),
        "notes": result.notes,
        "run": {"key": result.run.key, **run},
    }


def difference_record(difference: Difference) -> dict[str, Any]:
    is_text, ratio = difference.after.about.is_text, difference.perplexity_ratio
    return {
        "kind": difference.kind,
        "before": difference.before.run.key,
        "after": difference.after.run.key,
        "metric": "bits_per_byte" if is_text else "accuracy_norm" if difference.normalised else "accuracy",
        "difference": difference.estimate.value,
        "interval": _bounds(difference.estimate),
        "n": difference.n,
        "paired": difference.keys is not None,
        "perplexity_ratio": ratio and ratio.value,
        "lost": [key for key, change in difference.changes if change < 0 and not is_text],
        "gained": [key for key, change in difference.changes if change > 0 and not is_text],
    }


def _provenance(result: AnyResult) -> dict[str, Any]:
    run, about = result.run, result.about
    model = {
        "model": run.contestant.name,
        "edits": " | ".join(run.contestant.edits),
        "precision": run.contestant.precision,
    }
    task = {
        "task": about.task,
        "language": about.language,
        "data": "model-written starter pack" if about.starter else about.source,
    }
    return {"run": run.key} | model | task | ({"editor": run.editor_title} if about.kind == "edits" else {})


def _summary_row(result: AnyResult) -> dict[str, Any]:
    row = _provenance(result) | {
        "shots": result.about.shots,
        "limit": result.run.selection.limit,
        "sample": result.run.selection.sample,
        "n": len(result.scores),
        "partial": result.partial,
        "chance": result.chance if isinstance(result, Result) else None,
    }
    for name in result.metrics:
        row |= {name: result.metrics[name].value}
        row |= dict(zip((f"{name}_low", f"{name}_high"), _bounds(result.metrics[name]) or (None, None), strict=True))
    return row | {"model_identity": result.run.contestant.identity, "data_digest": result.run.data_digest}


def check_export(path: Path, sources: Iterable[str], replace: bool) -> None:
    """`sources` are the files and folders that were scored, which not even `replace` may overwrite."""
    if path.suffix.lower() not in (".csv", ".json"):
        raise InspectorError(f"Results are exported as .csv or .json, not as “{path.name}”.")
    if path.exists() and any(path.resolve().is_relative_to(user_path(source).resolve()) for source in sources):
        raise InspectorError(f"{path.name} is the data that is scored, so it is left alone. Choose another name.")
    check_destination(path, replace)


def export(path: Path, results: Sequence[AnyResult], items: bool, differences: Sequence[Difference] = ()) -> None:
    """JSON holds everything. CSV has a row for each item if `items`, else for each run."""
    check_export(path, (source for result in results for source in result.run.selection.paths), replace=True)
    if not results:
        raise InspectorError("There are no results to export yet.")
    if path.suffix.lower() == ".json":
        runs = [summary_record(result) | {"items": item_records(result)} for result in results]
        changes = list(map(difference_record, differences))
        write_atomically(
            path,
            json.dumps(
                {"format": FORMAT, "version": VERSION, "runs": runs, "differences": changes}, ensure_ascii=False
            ).encode(errors="backslashreplace"),
        )
        return
    if items:
        rows = [
            about | record for result in results for about in [_provenance(result)] for record in item_records(result)
        ]
    else:
        rows = [_summary_row(result) for result in results]
    write_csv(path, rows)
