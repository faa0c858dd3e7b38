"""Results as JSON and CSV."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from inspector.benchmarks.comparisons import Difference
from inspector.benchmarks.editors.results import AnyResult, EditingResult
from inspector.benchmarks.editors.table import published
from inspector.errors import InspectorError
from inspector.stats import Estimate
from inspector.storage.files import check_destination, write_atomically, write_csv
from inspector.storage.paths import user_path
from inspector.storage.serialization import plain

FORMAT = "lm-inspector-results"
VERSION = 1


def _bounds(estimate: Estimate) -> list[float] | None:
    return None if math.isnan(estimate.low) else [estimate.low, estimate.high]


def _particulars(result: AnyResult) -> dict[str, Any]:
    if isinstance(result, EditingResult):
        return {
            "method": result.method,
            "unedited": {name: estimate.value for name, estimate in result.unedited.items()},
            "paper": published(result, result.method) or None,
        }
    groups = {
        group: {"accuracy": accuracy.value, "interval": _bounds(accuracy), "n": count}
        for group, (accuracy, count) in result.by_group().items()
    }
    return {"chance": result.chance, "cut": result.cut, "groups": groups}


def summary_record(result: AnyResult) -> dict[str, Any]:
    run = plain(result.run)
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
        "run": run,
    }


def difference_record(difference: Difference) -> dict[str, Any]:
    ratio = difference.perplexity_ratio
    flips = [] if difference.after.about.is_text else difference.changes
    return {
        "kind": difference.kind,
        "before": difference.before.run.key,
        "after": difference.after.run.key,
        "metric": difference.after.compared_by(difference.normalised),
        "difference": difference.estimate.value,
        "interval": _bounds(difference.estimate),
        "n": difference.n,
        "paired": difference.keys is not None,
        "perplexity_ratio": ratio and ratio.value,
        "lost": [key for key, change in flips if change < 0],
        "gained": [key for key, change in flips if change > 0],
    }


def _provenance(result: AnyResult) -> dict[str, Any]:
    run = result.run
    about = result.about
    columns = {
        "run": run.key,
        "model": run.contestant.name,
        "edits": " | ".join(run.contestant.edits),
        "precision": run.contestant.precision,
        "task": about.task,
        "language": about.language,
        "data": "model-written starter pack" if about.starter else about.source,
    }
    if about.kind.makes_edits:
        columns["editor"] = run.editor_title
    return columns


def _item_rows(result: AnyResult) -> list[dict[str, Any]]:
    provenance = _provenance(result)
    return [provenance | record for record in result.item_records()]


def _summary_row(result: AnyResult) -> dict[str, Any]:
    row = _provenance(result) | {
        "shots": result.about.shots,
        "limit": result.run.selection.limit,
        "sample": result.run.selection.sample,
        "n": len(result.scores),
        "partial": result.partial,
        "chance": result.chance,
    }
    for name, estimate in result.metrics.items():
        low, high = _bounds(estimate) or (None, None)
        row |= {name: estimate.value, f"{name}_low": low, f"{name}_high": high}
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
        content = {
            "format": FORMAT,
            "version": VERSION,
            "runs": [summary_record(result) | {"items": result.item_records()} for result in results],
            "differences": list(map(difference_record, differences)),
        }
        write_atomically(path, json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace"))
    elif items:
        write_csv(path, [row for result in results for row in _item_rows(result)])
    else:
        write_csv(path, [_summary_row(result) for result in results])
