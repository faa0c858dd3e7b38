"""What stands behind a figure: its configuration, its measurements, and the identifiers and hashes of its sources."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from inspector.benchmarks import wording
from inspector.benchmarks.store.summaries import RunSummary
from inspector.benchmarks.tasks.registry import TASKS
from inspector.ledger.checkpoints import words
from inspector.ledger.measures import headline
from inspector.ledger.standings import LedgerEntry, Standings
from inspector.ledger.views import lacks


class Section(NamedTuple):
    title: str
    lines: dict[str, str]
    run: str = ""  # the key of the stored result that it describes


def _pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def of_result(summary: RunSummary) -> Section:
    run = summary.run
    hub = TASKS[summary.about.task].hub
    metrics = (f"{wording.METRICS[name]} {wording.score(name, value)}" for name, value in summary.metrics.items())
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


def _score(standings: Standings, entrant: LedgerEntry) -> str:
    """With the sum that makes it, or the reasons why there is none."""
    measure = standings.measure
    value = standings.values[entrant]
    if value is None:
        return f"none. {'; '.join(lacks(standings, entrant))}."
    if not measure.is_aggregate:
        return measure.number(value)
    axes = [measure.number(headline(summary).value) for summary in measure.results(entrant.weights).values()]
    return f"{measure.number(value)} = ({' + '.join(axes)}) / {len(axes)}"


def _of_checkpoint(standings: Standings, entrant: LedgerEntry) -> Section:
    seed = "unknown" if entrant.seed is None else entrant.seed
    lines = {
        standings.measure.title: _score(standings, entrant),
        "Labels": f"recipe {entrant.recipe}, seed {seed}, cohort {entrant.cohort}",
        "Checkpoint": entrant.checkpoint.name,
        "Weights hash": entrant.checkpoint.identity or "not opened yet",
    }
    if entrant.weights.edits:
        lines["Edit hashes"] = ", ".join(entrant.weights.edits)
    age = "an unknown exposure" if entrant.exposure is None else f"{words(entrant.exposure)} words"
    return Section(f"{entrant.run} at {age}", lines)


def evidence(standings: Standings, entrants: Sequence[LedgerEntry], task: str = "") -> list[Section]:
    """For each checkpoint a section of its own, then one for each result that its score is made of."""
    sections = []
    for entrant in entrants:
        sections.append(_of_checkpoint(standings, entrant))
        results = standings.measure.results(entrant.weights)
        sections += [of_result(summary) for name, summary in results.items() if task in ("", name)]
    return sections
