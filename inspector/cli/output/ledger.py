"""The ledger in the terminal, as tables and as JSON."""

import json
from collections.abc import Sequence
from typing import Any

from inspector.cli import common
from inspector.ledger import views
from inspector.ledger.checkpoints import Checkpoint, last_part, words
from inspector.ledger.evidence import Section
from inspector.ledger.measures import Measure, headline
from inspector.ledger.standings import LedgerEntry, Point, Standings
from inspector.storage.serialization import plain

CURVE_WIDTH = 24


def _checkpoint_row(checkpoint: Checkpoint) -> list[str]:
    seed = "?" if checkpoint.seed is None else str(checkpoint.seed)
    labels = checkpoint.run, checkpoint.recipe, seed, checkpoint.cohort, words(checkpoint.exposure) or "?"
    return [str(checkpoint.id), last_part(checkpoint.name), *labels]


def print_checkpoints(listed: list[Checkpoint], as_json: bool, otherwise: str = "No checkpoints are listed.") -> None:
    if as_json:
        print(json.dumps({"checkpoints": list(map(plain, listed))}))
    elif listed:
        headers = "No.", "Checkpoint", "Run", "Recipe", "Seed", "Cohort", "Words"
        common.console().print(common.table(headers, map(_checkpoint_row, listed)))
    else:
        common.console().print(otherwise)


def _entrant_record(standings: Standings, entrant: LedgerEntry) -> dict[str, Any]:
    measure = standings.measure
    results = measure.results(entrant.weights)
    lacks = measure.lacks(entrant.weights)
    return {
        "id": entrant.checkpoint.id,
        "name": entrant.checkpoint.name,
        "identity": entrant.checkpoint.identity,
        "seed": entrant.seed,
        "exposure": entrant.exposure,
        "run": entrant.run,
        "recipe": entrant.recipe,
        "score": standings.values[entrant],
        "axes": {task: None if task in lacks else headline(results[task]).value for task in measure.axes},
        "lacks": {task: str(lack) for task, lack in lacks.items()},
        "sources": {name: counts for summary in results.values() for name, counts in summary.sources.items()},
        "results": [summary.run.key for summary in results.values()],
    }


def _records(view: str, standings: Standings, seeds: list[int]) -> list[dict[str, Any]]:
    def record(point: Point) -> dict[str, Any]:
        return _entrant_record(standings, point.entrant)

    if view == "scores":
        return [_entrant_record(standings, entrant) for entrant in standings.entrants]
    if view == "curves":
        return [
            {"run": curve.peak.entrant.run, "points": list(map(record, curve.points))} for curve in standings.curves
        ]
    if view == "peaks":
        return [
            record(curve.peak) | {"scored": len(curve.points), "listed": len(curve.listed)}
            for curve in standings.curves
        ]
    return [
        {
            "recipe": mean.recipe,
            "exposure": mean.exposure,
            "mean": mean.value,
            "sd": mean.spread,
            "n": len(mean.points),
            "points": list(map(record, mean.points)),
        }
        for mean in standings.means(seeds)
    ]


def print_view_json(view: str, measure: Measure, cohorts: Sequence[Standings], seeds: list[int]) -> None:
    used = {task: axis.id if axis else None for task, axis in measure.axes.items()}
    records = {standings.cohort: _records(view, standings, seeds) for standings in cohorts}
    print(json.dumps({"measure": measure.name, "data": used, "cohorts": records}))


def _dots(values: Sequence[float]) -> list[str]:
    """A curve on its side, from the lowest value to the highest."""
    lowest = min(values)
    span = max(values) - lowest or 1
    return ["·" * round(CURVE_WIDTH * (value - lowest) / span) + "●" for value in values]


def _print_cohort(view: str, standings: Standings, wanted_seeds: list[int]) -> None:
    table = views.view(view, standings, wanted_seeds)
    title = f"{standings.measure.title}, cohort {standings.cohort}"
    headers = [heading.text for heading in table.headings]
    rows = [[figure.text for figure in row] for row in table.rows]
    notes = list(table.notes)
    if view == "means" and (seeds := standings.seeds(wanted_seeds)):
        title += f", seeds {views.seed_list(seeds)}"
        if others := [views.seed_list(other) for other in standings.seed_sets if other != seeds]:
            notes.append(f"Other --seeds: {'; '.join(others[:5])}.")
    if view == "curves" and rows:
        dots = _dots([row[-1].value or 0 for row in table.rows])
        headers.append("")
        rows = [[*row, dot] for row, dot in zip(rows, dots, strict=True)]
    console = common.console()
    console.print(title, style="bold")
    if rows:
        console.print(common.table(headers, rows))
    console.print("\n".join([*notes, ""]))


def print_view(view: str, measure: Measure, cohorts: Sequence[Standings], seeds: list[int]) -> None:
    if not cohorts:
        common.console().print("The ledger is empty. Try: lm-inspector ledger add FOLDER", style="dim")
        return
    for standings in cohorts:
        _print_cohort(view, standings, seeds)
    lines = [views.ABOUT[view]]
    if measure.name in views.TERMS:
        lines.append(views.TERMS[measure.name])
    for task, used in measure.axes.items():
        if used:
            lines.append(f"Data: {used.title}")
        lines += [f"  not pooled with it: {other.title}" for other in measure.choices[task] if other is not used]
    common.console().print("\n".join(lines), style="dim")


def print_evidence(sections: Sequence[Section], as_json: bool) -> None:
    if as_json:
        print(json.dumps({"evidence": [section._asdict() for section in sections]}))
        return
    for section in sections:
        lines = (f"  {name}: {text}" for name, text in section.lines.items())
        common.console().print(section.title, style="" if section.run else "bold")
        common.console().print("\n".join(lines), soft_wrap=True)
