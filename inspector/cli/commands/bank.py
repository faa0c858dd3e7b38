"""`lm-inspector bank`: freezing a clear-answer bank, and its review."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from inspector.benchmarks.spec import TaskSpec
from inspector.cli import common
from inspector.errors import InspectorError
lazy from inspector.benchmarks.bank_review import EXPORTED, NoVerdictError
lazy from inspector.benchmarks.tasks.bank import Bank, open_bank

app = typer.Typer(
    help="Make a clear-answer bank. Score it with: bench bank --data FILE", no_args_is_help=True, rich_markup_mode=None
)
BankFile = Annotated[Path, Argument(metavar="BANK", parser=common.existing_path)]
Out = Annotated[Path, Option(parser=common.path, help="The new file.", show_default=False)]


def _print(bank: Bank, as_json: bool) -> None:
    if as_json:
        fields = {"hash": bank.hash, "size": len(bank.items), "sources": bank.counts, "reviewed": bank.reviewed}
        print(json.dumps({"name": bank.name, **fields, "history": bank.history}))
    else:
        common.console().print("\n".join([str(bank), *bank.history]))


@app.command()
def freeze(
    tasks: Annotated[list[str], Argument(metavar="TASK[=PATH]...", help="Any mix of tasks with questions.")],
    out: Out,
    data: common.Evaluation = None,
    sample: common.Sample = None,
    seed: Annotated[int, Option(help="Seed of the sample.")] = TaskSpec.seed,
    as_json: common.AsJson = False,
) -> None:
    """Freeze tasks' questions into one hashed .lmbank file."""
    with common.ledger() as ledger:
        bank = ledger.freeze_bank(out, tasks, data, sample=sample, seed=seed)
    _print(bank, as_json)


@app.command()
def candidates(bank: BankFile, out: Out, as_json: common.AsJson = False) -> None:
    """Write a bank's questions as CSV, for a review of whether each answer is clear."""
    with common.ledger() as ledger:
        ledger.export_candidates(bank, out)
    common.say(EXPORTED.format(out), as_json)


@app.command()
def verdicts(
    bank: BankFile,
    reviews: Annotated[
        list[Path], Argument(metavar="REVIEW...", parser=common.existing_path, help="Tables with id and verdict.")
    ],
    out: Out,
    blank: Annotated[str | None, Option(help="keep or drop: the verdict of questions that have none.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """Freeze the questions that a review keeps into a new bank."""
    try:
        with common.ledger() as ledger:
            kept = ledger.apply_verdicts(bank, reviews, out, blank)
    except NoVerdictError as error:
        raise InspectorError(f"{error} Finish the review, or add --blank keep or --blank drop.") from error
    _print(kept, as_json)


@app.command()
def show(bank: BankFile, as_json: common.AsJson = False) -> None:
    """A bank's hash, its counts by source, and how it was made."""
    _print(open_bank(bank), as_json)
