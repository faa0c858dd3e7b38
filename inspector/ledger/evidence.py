"""What stands behind a figure: its configuration, its measurements, and the identifiers and hashes of its sources."""

from collections.abc import Sequence
from typing import NamedTuple

from inspector.benchmarks import wording
from inspector.benchmarks.store.summaries import RunSummary
from inspector.benchmarks.tasks.registry import TASKS
from inspector.ledger.checkpoints import words
from inspector.ledger.measures import title_of
from inspector.ledger.standings import LedgerEntry, Standings
from inspector.ledger.views import lacks


class Section(NamedTuple):
    title: str
    lines: dict[str, str]
    run: str = ""  # the key of the stored result that it describes


def _pairs(values: dict[str, object] | dict[str, str] | dict[str, int | bool | str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def of_result(summary: RunSummary) -> Section:
    run, hub = summary.run, TASKS[summary.about.task].hub
    metrics = (f"{wording.METRICS[name]} {wording.score(name, each)}" for name, each in summary.metrics.items())
    lines = {
        "Measured": f"{'; '.join(metrics)}; n = {wording.count(summary)}",
        "By source": ", ".join(f"{name} {right:,} / {n:,}" for name, (right, n) in summary.sources.items()),
        "Source": ", ".join(run.selection.paths) or (hub.repository if hub else run.about.edition),
        "Data hash": run.data_digest,
        "Protocol": f"{run.contestant.precision}, {_pairs(run.protocol)}",
        "Scored": f"as {run.contestant.name}; {_pairs(run.environment)}",
        "Notes": " ".join(summary.notes),
    }
    return Section(f"{run.title}, {run.about.edition}", {name: text for name, text in lines.items() if text}, run.key)


def evidence(standings: Standings, entrants: Sequence[LedgerEntry], task: str = "") -> list[Section]:
    """For each checkpoint a section of its own, then one for each result that its score is made of."""
    measure, sections = standings.measure, []
    for entrant in entrants:
        value, results = standings.values[entrant], measure.results(entrant.weights)
        score = f"none. {'; '.join(lacks(standings, entrant))}." if value is None else measure.number(value)
        if value is not None and measure.is_aggregate:
            axes = " + ".join(measure.number(each.metrics["accuracy"].value) for each in results.values())
            score += f" = ({axes}) / {len(results)}"
        seed = "unknown" if entrant.seed is None else entrant.seed
        lines = {
            title_of(measure.name): score,
            "Labels": f"recipe {entrant.recipe}, seed {seed}, cohort {entrant.cohort}",
            "Checkpoint": entrant.checkpoint.name,
            "Weights hash": entrant.checkpoint.identity or "not opened yet",
        } | ({"Edit hashes": ", ".join(entrant.weights.edits)} if entrant.weights.edits else {})
        age = "an unknown exposure" if entrant.exposure is None else f"{words(entrant.exposure)} words"
        sections.append(Section(f"{entrant.run} at {age}", lines))
        sections += [of_result(summary) for name, summary in results.items() if task in ("", name)]
    return sections
