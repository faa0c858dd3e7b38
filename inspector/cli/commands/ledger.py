"""`lm-inspector ledger`: listing, labelling and scoring checkpoints, and moving results between computers."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from inspector.benchmarks.tasks.registry import SIX_AXES
from inspector.cli import common
from inspector.cli.output import ledger as ledger_views
from inspector.errors import InspectorError
from inspector.formatting import counted
lazy from inspector.ledger.checkpoints import Checkpoint, last_part, words

app = typer.Typer(help="Compare the checkpoints of training runs.", no_args_is_help=True, rich_markup_mode=None)
Matching = Annotated[str, Argument(metavar="WHICH", help="A run, a recipe, a folder, a number, or a pattern with *.")]


def _print(listed: list[Checkpoint], as_json: bool, otherwise: str = "No checkpoints are listed.") -> None:
    if as_json:
        print(json.dumps({"checkpoints": list(map(asdict, listed))}))
    elif listed:
        headers = "No.", "Checkpoint", "Run", "Recipe", "Seed", "Cohort", "Words"
        rows = (
            (
                str(each.id),
                last_part(each.name),
                each.run,
                each.recipe,
                "?" if each.seed is None else str(each.seed),
                each.cohort,
                words(each.exposure) or "?",
            )
            for each in listed
        )
        common.console().print(common.table(headers, rows))
    else:
        common.console().print(otherwise)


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
    _print(added, as_json, "These checkpoints are all listed already.")


@app.command("list")
def list_checkpoints(matching: Matching = "*", as_json: common.AsJson = False) -> None:
    """Show checkpoints and their labels."""
    with common.ledger() as ledger:
        listed = ledger.checkpoints(matching)
    _print(listed, as_json)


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
        ledger.label(chosen := ledger.checkpoints(matching), words_per_step=words_per_step, **labels)
        listed, ids = ledger.checkpoints(), {each.id for each in chosen}
    runs = {each.run for each in listed if each.id in ids}
    _print([each for each in listed if each.run in runs], as_json)


@app.command()
def remove(matching: Matching, as_json: common.AsJson = False) -> None:
    """Take checkpoints off the list. Their files and their results stay."""
    with common.ledger() as ledger:
        ledger.remove(chosen := ledger.checkpoints(matching))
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
    common.say(
        f"Scored {counted(sum(each.here for each in chosen), 'checkpoint')}. Try: lm-inspector ledger scores", as_json
    )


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


ledger_views.add_to(app)
