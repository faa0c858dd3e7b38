"""The `lm-inspector` command."""

import atexit
import io
import os
import sys
from typing import Annotated
lazy from importlib import metadata

import typer

from inspector.cli import common
from inspector.cli.commands import bank, ledger
from inspector.cli.commands.app import install_desktop, open_files, prepare, report
from inspector.cli.commands.bench import bench, results
from inspector.cli.commands.edit import card, edit, edit_many, export
from inspector.cli.commands.experiments import editors, sweep
from inspector.cli.commands.generate import generate
from inspector.cli.commands.trace import trace, trace_average
from inspector.cli.commands.train import train
from inspector.errors import InspectorError
lazy from inspector.gui.app import run

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in trace, trace_average, edit, edit_many, card, editors, train, sweep, export, generate, bench, results:
    app.command()(command)
app.command("open")(open_files)
for other in report, prepare, install_desktop:
    app.command()(other)
app.add_typer(ledger.app, name="ledger")
app.add_typer(bank.app, name="bank")


@app.callback(invoke_without_command=True)
def window(
    context: typer.Context,
    model: common.Model = None,
    device: common.Device = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """See where a language model stores a fact, and rewrite it. Without a command, opens the window."""
    if version:
        print(metadata.version("lm-inspector"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise typer.Exit(run(model, device))
    # Options given before the command count as if they followed it.
    given = {name: value for name, value in {"model": model, "device": device}.items() if value}
    context.default_map = {context.invoked_subcommand: given}


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a narrow terminal encoding must not cost a finished result
    try:
        try:
            app(prog_name="lm-inspector")
        finally:
            sys.stdout.flush()
    except InspectorError as error:
        sys.exit(f"Error: {common.as_text(str(error))}")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit would try to flush it again
        place = f"Cannot use {error.filename}" if error.filename else "Cannot write the output"
        sys.exit(1 if isinstance(error, BrokenPipeError) else common.as_text(f"Error: {place}: {error.strerror}."))


def program() -> None:
    """`main` as a whole process, which is spared the second that Python would take to tear down torch's objects."""
    status = 1

    def leave() -> None:
        sys.stderr.flush()
        os._exit(status)

    atexit.register(leave)  # before torch is imported, so that the libraries' own handlers run first
    try:
        main()
    except SystemExit as end:
        status = 1 if isinstance(end.code, str) else end.code or 0
        raise
