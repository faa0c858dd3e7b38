"""The ledger's views in the terminal."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from inspector.cli import common

if TYPE_CHECKING:
    from inspector.ledger.standings import LedgerEntry, Standings

Measure = Annotated[str | None, Option(help="five-axis, six-axis, bank or a task. Default: five-axis.")]
Cohort = Annotated[str | None, Option(help="Default: each in turn.")]
Data = Annotated[list[str] | None, Option(help="The id in brackets of other data to compare on; may be repeated.")]
Seeds = Annotated[str | None, Option(help="The seeds that means are over, as in 1,2,3.")]
_HELP = {
    "scores": "Each checkpoint's score, with its axes.",
    "curves": "Each run's score by exposure.",
    "peaks": "Each run's best checkpoint, with its age and the run's coverage.",
    "means": "Means over the same seeds at the same exposure.",
}


def _checkpoint_record(standings: Standings, entrant: LedgerEntry) -> dict[str, Any]:
    from inspector.ledger.measures import headline

    measure, checkpoint = standings.measure, entrant.checkpoint
    results = measure.results(entrant.weights)
    lacks = {task: lack for task in measure.axes if (lack := measure.lack(task, entrant.weights))}
    return {
        **{name: getattr(checkpoint, name) for name in ("id", "name", "identity", "seed", "exposure")},
        "run": entrant.run,
        "recipe": entrant.recipe,
        "score": standings.values[entrant],
        "axes": {task: None if task in lacks else headline(results[task]).value for task in measure.axes},
        "lacks": lacks,
        "sources": {name: counts for each in results.values() for name, counts in each.sources.items()},
        "results": [each.run.key for each in results.values()],
    }


def _records(name: str, standings: Standings, seeds: list[int]) -> list[dict[str, Any]]:
    def record(entrant: LedgerEntry) -> dict[str, Any]:
        return _checkpoint_record(standings, entrant)

    if name == "scores":
        return list(map(record, standings.entrants))
    if name == "curves":
        return [
            {"run": each.peak.entrant.run, "points": [record(point.entrant) for point in each.points]}
            for each in standings.curves
        ]
    if name == "peaks":
        return [
            record(each.peak.entrant) | {"scored": len(each.points), "listed": len(each.listed)}
            for each in standings.curves
        ]
    return [
        {"recipe": each.recipe, "exposure": each.exposure, "mean": each.value, "sd": each.spread, "n": len(each.points)}
        | {"points": [record(point.entrant) for point in each.points]}
        for each in standings.means(seeds)
    ]


def _print(name: str, standings: Standings, seeds: list[int]) -> None:
    from inspector.ledger import views

    console, view, measure = common.console(), views.view(name, standings, seeds), standings.measure
    over = f", seeds {views.seed_list(standings.seeds(seeds))}" if name == "means" and standings.seeds(seeds) else ""
    console.print(f"{measure.title}, cohort {standings.cohort}{over}", style="bold")
    rows = [[figure.text for figure in row] for row in view.rows]
    if name == "curves" and rows:
        values = [row[-1].value or 0 for row in view.rows]
        for row, value in zip(rows, values, strict=True):
            row.append("·" * round(24 * (value - min(values)) / (max(values) - min(values) or 1)) + "●")
    if rows:
        console.print(common.table(view.headers + [""] * (name == "curves"), rows))
    others = [views.seed_list(each) for each in standings.seed_sets if each != standings.seeds(seeds)]
    console.print("\n".join([*view.notes, *[f"Other --seeds: {'; '.join(others[:5])}."] * bool(over and others), ""]))


def _command(name: str) -> Callable[..., None]:
    def show(
        measure: Measure = None,
        cohort: Cohort = None,
        data: Data = None,
        seeds: Seeds = None,
        as_json: common.AsJson = False,
    ) -> None:
        from inspector.ledger import views
        from inspector.ledger.checkpoints import parse_seed

        wanted = [seed for seed in map(parse_seed, (seeds or "").split(",")) if seed is not None]
        with common.ledger() as ledger:
            register = ledger.register()
        cohorts = [register.standings(measure, each, data or ()) for each in ([cohort] if cohort else register.cohorts)]
        chosen = register.standings(measure, cohort, data or ()).measure
        if as_json:
            used = {task: axis and axis.id for task, axis in chosen.axes.items()}
            found = {each.cohort: _records(name, each, wanted) for each in cohorts}
            print(json.dumps({"measure": chosen.name, "data": used, "cohorts": found}))
            return
        for standings in cohorts:
            _print(name, standings, wanted)
        editions = [
            f"{'Data' if each is chosen.axes[task] else '  not pooled with it'}: {each.title}"
            for task, stored in chosen.choices.items()
            for each in sorted(stored, key=lambda each: each is not chosen.axes[task])
        ]
        lines = [views.ABOUT[name], views.TERMS.get(chosen.name, ""), *editions]
        empty = "The ledger is empty. Try: lm-inspector ledger add FOLDER"
        common.console().print("\n".join(filter(None, lines)) if cohorts else empty, style="dim")

    return show


def evidence(
    matching: Annotated[
        str, Argument(metavar="WHICH", help="A run, a recipe, a folder, a number, or a pattern with *.")
    ],
    measure: Measure = None,
    data: Data = None,
    as_json: common.AsJson = False,
) -> None:
    """The measurements, sources and hashes behind checkpoints' scores."""
    from inspector.ledger.evidence import evidence as sections_of

    with common.ledger() as ledger:
        register, ids = ledger.register(), {each.id for each in ledger.checkpoints(matching)}
    sections = []
    for cohort in register.cohorts:
        standings = register.standings(measure, cohort, data or ())
        sections += sections_of(standings, [each for each in standings.entrants if each.checkpoint.id in ids])
    if as_json:
        print(json.dumps({"evidence": [each._asdict() for each in sections]}))
        return
    for section in sections:
        lines = (f"  {name}: {text}" for name, text in section.lines.items())
        common.console().print(section.title, style="" if section.run else "bold")
        common.console().print("\n".join(lines), soft_wrap=True)


def add_to(app: typer.Typer) -> None:
    for name, text in _HELP.items():
        app.command(name, help=text)(_command(name))
    app.command()(evidence)
