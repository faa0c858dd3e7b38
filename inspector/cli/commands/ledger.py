"""`lm-inspector ledger`: listing, labelling and scoring checkpoints, and moving results between computers."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from inspector.cli import common
from inspector.errors import InspectorError
from inspector.formatting import counted
lazy from inspector.benchmarks.tasks.registry import SIX_AXES
lazy from inspector.cli.output.ledger import print_checkpoints, print_evidence, print_view, print_view_json
lazy from inspector.ledger.checkpoints import parse_seed
lazy from inspector.ledger.evidence import evidence

app = typer.Typer(help="Compare the checkpoints of training runs.", no_args_is_help=True, rich_markup_mode=None)
Matching = Annotated[str, Argument(metavar="WHICH", help="A run, a recipe, a folder, a number, or a pattern with *.")]
Measure = Annotated[str | None, Option(help="five-axis, six-axis, bank or a task. Default: five-axis.")]
Data = Annotated[list[str] | None, Option(help="The id in brackets of other data to compare on; may be repeated.")]
VIEWS = {
    "scores": "Each checkpoint's score, with its axes.",
    "curves": "Each run's score by exposure.",
    "peaks": "Each run's best checkpoint, with its age and the run's coverage.",
    "means": "Means over the same seeds at the same exposure.",
}


@app.command()
def add(
    place: Annotated[
        str, Argument(metavar="PLACE", help="A folder of checkpoints, or someone/model@REVISION, with * for many.")
    ],
    cohort: Annotated[str | None, Option(help="The cohort of new runs. Default: main.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """List new checkpoints, with labels read from their names."""
    with common.ledger() as ledger:
        added = ledger.add(place, cohort)
    print_checkpoints(added, as_json, "These checkpoints are all listed already.")


@app.command("list")
def list_checkpoints(matching: Matching = "*", as_json: common.AsJson = False) -> None:
    """Show checkpoints and their labels."""
    with common.ledger() as ledger:
        listed = ledger.checkpoints(matching)
    print_checkpoints(listed, as_json)


@app.command()
def label(
    matching: Matching,
    run: Annotated[str | None, Option(help="Move them to this run.")] = None,
    recipe: Annotated[str | None, Option(help="Of their whole runs.")] = None,
    seed: Annotated[int | None, Option(help="Of their whole runs.")] = None,
    cohort: Annotated[str | None, Option(help="Of their whole runs.")] = None,
    exposure: Annotated[str | None, Option(help="Words seen in training, such as 80M.")] = None,
    words_per_step: Annotated[float | None, Option(help="Work exposures out from the steps in their names.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """Correct labels."""
    given: dict[str, Any] = {"run": run, "recipe": recipe, "seed": seed, "cohort": cohort, "exposure": exposure}
    labels = {name: value for name, value in given.items() if value is not None}
    if not labels and words_per_step is None:
        raise InspectorError("Give a label to set, such as --seed or --exposure.")
    with common.ledger() as ledger:
        chosen = ledger.checkpoints(matching)
        ledger.label(chosen, words_per_step=words_per_step, **labels)
        listed = ledger.checkpoints()
    ids = {checkpoint.id for checkpoint in chosen}
    runs = {checkpoint.run for checkpoint in listed if checkpoint.id in ids}
    print_checkpoints([checkpoint for checkpoint in listed if checkpoint.run in runs], as_json)


@app.command()
def remove(matching: Matching, as_json: common.AsJson = False) -> None:
    """Take checkpoints off the list. Their files and their results stay."""
    with common.ledger() as ledger:
        chosen = ledger.checkpoints(matching)
        ledger.remove(chosen)
    common.say(f"Took {counted(len(chosen), 'checkpoint')} off the list.", as_json)


@app.command()
def score(
    context: typer.Context,
    tasks: Annotated[list[str] | None, Argument(metavar="[TASK[=PATH]]...", help="Default: the six axes.")] = None,
    data: common.Evaluation = None,
    only: Annotated[str, Option(help="A run, a recipe, a folder, a number, or a pattern with *.")] = "*",
    sample: common.Sample = None,
    device: common.Device = None,
    as_json: common.AsJson = False,
) -> None:
    """Score the listed checkpoints in turn. What is stored is not scored again."""
    device = device or context.find_root().params["device"]
    with common.ledger() as ledger:
        chosen = ledger.checkpoints(only)
        problems = ledger.score(tasks or SIX_AXES, data, chosen=chosen, device=device, sample=sample)
    if problems:
        raise InspectorError("\n".join([*problems, "All else was scored."]))
    scored = sum(checkpoint.here for checkpoint in chosen)
    common.say(f"Scored {counted(scored, 'checkpoint')}. Try: lm-inspector ledger scores", as_json)


@app.command()
def export(
    file: Annotated[Path, Argument(parser=common.path, help="A .lmledger file.")],
    replace: common.Replace = False,
    as_json: common.AsJson = False,
) -> None:
    """Write all results and labels to one file."""
    with common.ledger() as ledger:
        message = ledger.export(file, replace=replace)
    common.say(message, as_json)


@app.command("import")
def merge(files: Annotated[list[Path], Argument(parser=common.existing_path)], as_json: common.AsJson = False) -> None:
    """Merge exported ledgers into this one, without duplicates."""
    with common.ledger() as ledger:
        messages = [ledger.merge(file) for file in files]
    common.say("\n".join(messages), as_json)


def _view_command(view: str) -> Callable[..., None]:
    def show(
        measure: Measure = None,
        cohort: Annotated[str | None, Option(help="Default: each in turn.")] = None,
        data: Data = None,
        seeds: Annotated[str | None, Option(help="The seeds that means are over, as in 1,2,3.")] = None,
        as_json: common.AsJson = False,
    ) -> None:
        wanted_seeds = [seed for seed in map(parse_seed, (seeds or "").split(",")) if seed is not None]
        with common.ledger() as ledger:
            index = ledger.register()
        cohorts = [index.standings(measure, name, data or ()) for name in ([cohort] if cohort else index.cohorts)]
        first = cohorts[0] if cohorts else index.standings(measure, cohort, data or ())
        output = print_view_json if as_json else print_view
        output(view, first.measure, cohorts, wanted_seeds)

    return show


for _view, _help in VIEWS.items():
    app.command(_view, help=_help)(_view_command(_view))


@app.command("evidence")
def show_evidence(
    matching: Matching, measure: Measure = None, data: Data = None, as_json: common.AsJson = False
) -> None:
    """The measurements, sources and hashes behind checkpoints' scores."""
    with common.ledger() as ledger:
        index = ledger.register()
        ids = {checkpoint.id for checkpoint in ledger.checkpoints(matching)}
    sections = []
    for cohort in index.cohorts:
        standings = index.standings(measure, cohort, data or ())
        sections += evidence(standings, [entrant for entrant in standings.entrants if entrant.checkpoint.id in ids])
    print_evidence(sections, as_json)
