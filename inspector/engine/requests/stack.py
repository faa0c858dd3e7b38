"""Requests that open a model, or change or save its stack of edits without computing any."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

from dataclasses import dataclass, replace
from pathlib import Path

from inspector.editing.edit import Edit
from inspector.editing.files import check_edit_destination, digests_in, load_edits, save_edits
from inspector.engine.engine import Engine
from inspector.engine.requests.base import Command, absolute
from inspector.facts.fact import Fact
from inspector.jobs import Job
from inspector.models.info import ModelInfo


@dataclass(frozen=True, kw_only=True)
class OpenModelRequest(Command[ModelInfo]):
    kind = "open_model"

    model: str | None = None  # a hub id or a folder; None suits the computer
    device: str | None = None
    download: bool = True

    def run(self, engine: Engine) -> Job[ModelInfo]:
        yield from engine.open(self.model, self.device, self.download)
        return engine.stack.model.info


@dataclass(frozen=True, kw_only=True)
class UndoRequest(Command[Edit]):
    kind = "undo"

    def run(self, engine: Engine) -> Edit:
        return engine.stack.undo()


@dataclass(frozen=True, kw_only=True)
class RedoRequest(Command[Edit]):
    kind = "redo"

    def run(self, engine: Engine) -> Edit:
        return engine.stack.redo()


@dataclass(frozen=True, kw_only=True)
class RemoveEditRequest(Command[Edit]):
    kind = "remove_edit"

    digest: str

    def run(self, engine: Engine) -> Edit:
        return engine.stack.remove(self.digest)


@dataclass(frozen=True, kw_only=True)
class AmendEditRequest(Command[None]):
    """What is None stays as it is."""

    kind = "amend_edit"

    digest: str
    on: bool | None = None
    facts: tuple[Fact, ...] | None = None  # the edit's own, with other probes or old answers

    def run(self, engine: Engine) -> None:
        edit = engine.stack.find(self.digest)
        if self.facts is not None:
            edit = replace(edit, facts=self.facts)
        engine.stack.amend(edit if self.on is None else edit.switched(self.on))


@dataclass(frozen=True, kw_only=True)
class ShowEditsRequest(Command[None]):
    """Make the edited weights live, or the original ones."""

    kind = "show_edits"
    changes_edits = False

    edited: bool

    def run(self, engine: Engine) -> None:
        engine.stack.show(self.edited)


@dataclass(frozen=True, kw_only=True)
class LoadEditsRequest(Command[None]):
    """Apply a file's edits on top of those already made."""

    kind = "load_edits"

    path: str

    def __post_init__(self) -> None:
        self._set("path", absolute(self.path))

    def run(self, engine: Engine) -> None:
        edits = load_edits(Path(self.path), engine.stack.model.info)
        engine.stack.push(*edits)
        engine.edit_files[Path(self.path)] = {edit.digest for edit in edits}


@dataclass(frozen=True, kw_only=True)
class SaveEditsRequest(Command[None]):
    """A file that holds other edits, which were neither loaded from it nor saved to it here, needs `replace`."""

    kind = "save_edits"
    changes_edits = False

    path: str
    replace: bool = False

    def __post_init__(self) -> None:
        self._set("path", absolute(self.path))

    def run(self, engine: Engine) -> None:
        path = Path(self.path)
        info = engine.stack.model.info
        digests = {edit.digest for edit in engine.stack.edits}
        held = digests_in(path, info)
        is_ours = held is not None and held <= digests | engine.edit_files.get(path, set())
        check_edit_destination(path, self.replace or is_ours)
        save_edits(path, info.name, info.identity, engine.stack.edits)
        engine.edit_files[path] = digests
