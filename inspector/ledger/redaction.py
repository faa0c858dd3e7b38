"""Taking this computer's paths out of an exported ledger."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PureWindowsPath

from inspector.benchmarks.runs import Run
from inspector.ledger.checkpoints import Checkpoint, last_part, parts_of
from inspector.ledger.path_labels import ELIDED, guess, mark


def _is_path(name: str) -> bool:
    return bool(PureWindowsPath(name).anchor)  # which knows both systems' roots


def _file_name(path: str) -> str:
    return f"{ELIDED}/{last_part(path)}"


class Redaction:
    def __init__(self, listed: Iterable[Checkpoint]) -> None:
        self._recipe_folders = {checkpoint.name: 1 + checkpoint.recipe.count("/") for checkpoint in listed}

    def model(self, name: str) -> str:
        """A folder's path from its recipe's folder on. The one above is only marked, so that recipes still merge."""
        if not _is_path(name):
            return name
        parts = parts_of(name)
        recipe = guess(name).recipe
        above = recipe[: -self._recipe_folders.get(name, 1)]
        hidden = 0
        for folder in above:
            hidden = next((at + 1 for at in range(hidden, len(parts) - 1) if parts[at].startswith(folder)), hidden + 1)
        return "/".join([mark(above[-1]) if above else ELIDED, *(parts[hidden:] or parts[-1:])])

    def run(self, run: Run) -> Run:
        chosen = run.selection

        def without_paths(text: str) -> str:
            for path in chosen.paths:
                text = text.replace(path, last_part(path))
            return text

        settings = tuple(
            (name, _file_name(value) if isinstance(value, str) and len(PureWindowsPath(value).parts) > 1 else value)
            for name, value in chosen.settings
        )
        selection = replace(chosen, paths=tuple(map(_file_name, chosen.paths)), settings=settings)
        if chosen.references:  # set afterwards, since a selection makes it absolute
            object.__setattr__(selection, "references", _file_name(chosen.references))
        return replace(
            run,
            contestant=replace(run.contestant, name=self.model(run.contestant.name)),
            selection=selection,
            about=replace(run.about, notes=tuple(map(without_paths, run.about.notes))),
            protocol={
                name: without_paths(value) if isinstance(value, str) else value for name, value in run.protocol.items()
            },
        )
