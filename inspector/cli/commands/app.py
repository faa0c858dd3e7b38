"""The commands around the window: opening files in it, reports, preparing lessons, and the menu entry."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from inspector.cli import common
from inspector.jobs import finish
lazy from inspector.gui.app import run
lazy from inspector.gui.desktop_entry import install
lazy from inspector.lessons import prepare as preparing
lazy from inspector.workspace.files import read_workspace
lazy from inspector.workspace.html_report import write_report


def open_files(
    files: Annotated[
        list[Path] | None, Argument(parser=common.existing_path, help="Workspaces, edit files, lessons, data.")
    ] = None,
    model: common.Model = None,
    device: common.Device = None,
) -> None:
    """Open the window on files, as if they were dropped on it."""
    raise typer.Exit(run(model, device, files or ()))


def report(
    workspace: Annotated[Path, Argument(parser=common.existing_path, help="A .lmspace file.")],
    out: Annotated[Path, Option(parser=common.path, help="The HTML file to write.", show_default=False)],
    replace: common.Replace = False,
    as_json: common.AsJson = False,
) -> None:
    """Write a workspace as one HTML file. It needs no model."""
    contents = read_workspace(workspace)
    write_report(out, workspace.stem, list(contents.entries.values()), replace=replace)
    for problem in contents.damaged:
        common.console(stderr=True).print(f"Left out, as it is damaged: {problem}")
    common.say(f"Wrote {out}.", as_json)


def prepare(device: common.Device = None, as_json: common.AsJson = False) -> None:
    """Download and compute all that the lessons need, so that they run offline."""
    with common.watching() as show:
        message = finish(preparing.prepare(device), show)
    common.say(message, as_json)


def install_desktop(
    remove: Annotated[bool, Option("--remove", help="Take them away again.")] = False, as_json: common.AsJson = False
) -> None:
    """Add LM Inspector to the Linux desktop's menu, with its icon and file type."""
    common.say("\n".join(f"{'Removed' if remove else 'Wrote'} {path}" for path in install(remove)), as_json)
