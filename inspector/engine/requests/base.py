"""What a request is. The API finishes one, the window submits it, a workspace stores it, and a script prints it."""

from inspector import lazy

__lazy_modules__ = lazy.EVERYTHING

import copy
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self, get_type_hints

from inspector.editing.edited_model import EditedModel
from inspector.editing.stack import EditStack
from inspector.engine.engine import Engine
from inspector.engine.provenance import Provenance, Response, Weights
from inspector.errors import InspectorError
from inspector.facts.fact import Fact
from inspector.facts.readers import as_records, facts_field
from inspector.facts.records import FactRecords
from inspector.jobs import Job, Progress, as_job, in_background, mapped
from inspector.storage.paths import PathLike, user_path
from inspector.storage.serialization import plain, register, typed
from inspector.text.prompt_format import PLAIN, PromptFormat

KINDS: dict[str, type["Request[Any]"]] = {}


def absolute(path: PathLike) -> str:
    """A request may run later, in another working directory."""
    return str(user_path(path).resolve())


def provenance_of(edited: EditedModel, request: "Request[Any]") -> Provenance:
    return Provenance(Weights.of(edited.model.info, edited.digests), request, edited.edits)


@dataclass(frozen=True, kw_only=True)
class Request[R]:
    """Its fields are plain values, and are a stored format. `R` is the type of its result."""

    kind: ClassVar[str]  # its name in JSON
    # For "Copy as Python": what its result is called, and a statement that shows it.
    script: ClassVar[tuple[str, str]] = "result", "print(result)"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    def start(self, engine: Engine, /) -> Job[Response[R]]:
        raise NotImplementedError

    def _set(self, name: str, value: object) -> None:
        """For `__post_init__`, to bring a field into its one form."""
        object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class Command[R](Request[R]):
    """It works on the engine itself: on its model, its stack of edits, or its files."""

    changes_edits: ClassVar[bool] = True

    def run(self, engine: Engine) -> R | Job[R]:
        raise NotImplementedError

    def start(self, engine: Engine, /) -> Job[Response[R]]:
        result = yield from as_job(partial(self.run, engine))
        stack = engine.open_stack
        provenance = provenance_of(stack.edited, replace(self)) if stack else Provenance(Weights(), replace(self))
        provenance.stamp(result)
        return Response(result, provenance)


@dataclass(frozen=True, kw_only=True)
class Query[R](Request[R]):
    """It changes nothing, and runs on one set of weights to its end, whatever other jobs do between its steps."""

    edits: tuple[str, ...] | None = None  # digests. None is `default_model`'s, as they are when it starts
    format: PromptFormat = PLAIN

    def default_model(self, stack: EditStack) -> EditedModel:
        return stack.live

    def run(self, edited: EditedModel) -> R | Job[R]:
        raise NotImplementedError

    def start(self, engine: Engine, /) -> Job[Response[R]]:
        edited = self.default_model(engine.stack) if self.edits is None else engine.stack.named(self.edits)
        return (yield from self.start_on(edited))

    def start_on(self, edited: EditedModel) -> Job[Response[R]]:
        """On weights that the caller has already taken."""
        edited = edited.in_format(self.format)
        provenance = provenance_of(edited, replace(self, edits=edited.digests))

        def stamped(step: Progress) -> Progress:
            provenance.stamp(step.partial)
            return step

        result = yield from mapped(edited.run(as_job(partial(self.run, edited))), stamped)
        provenance.stamp(result)
        return Response(result, provenance)


@dataclass(frozen=True, kw_only=True)
class OriginalQuery[R](Query[R]):
    """It runs on the unedited weights, in plain text."""

    def default_model(self, stack: EditStack) -> EditedModel:
        return stack.original

    def start(self, engine: Engine, /) -> Job[Response[R]]:
        if self.edits or self.format != PLAIN:
            raise InspectorError("This runs on the original weights and plain text, so give it no edits and no format.")
        return (yield from super().start(engine))


class ReadsData[D]:
    """For a request whose data can be read before there is a model, so that a bad file is refused at once."""

    def read(self) -> D:
        raise NotImplementedError

    def preloaded(self, data: D | None = None) -> Self:
        """The same request with its data in hand, which is no part of its value."""
        request = copy.copy(self)
        vars(request)["_data"] = self.read() if data is None else data
        return request

    def data(self) -> Job[D]:
        data: D | None = vars(self).get("_data")
        if data is None:
            data = yield from in_background(self.read, lambda: Progress("Reading the data"))
        return data


@dataclass(frozen=True, kw_only=True)
class ReadsFacts(ReadsData[FactRecords]):
    known: ClassVar[bool] = False  # whether each fact's target is its true answer

    facts: str | tuple[Fact, ...] | None = None  # or a file or folder; None is the starter pack, where there is one
    limit: int | None = None
    target_column: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "facts", facts_field(self.facts))

    def starter_pack(self) -> FactRecords:
        raise InspectorError("Give the path of a file of facts, or a list of inspector.Fact.")

    def read(self) -> FactRecords:
        given = self.starter_pack() if self.facts is None else self.facts
        return as_records(given, self.limit, self.known, self.target_column)


def _to_plain(request: Request[Any]) -> dict[str, Any]:
    return {"kind": request.kind} | {field.name: plain(getattr(request, field.name)) for field in fields(request)}


def _from_plain(given: dict[str, Any]) -> Request[Any]:
    values = dict(given)
    kind = KINDS[values.pop("kind")]
    types = get_type_hints(kind)
    return kind(**{name: typed(value, types[name]) for name, value in values.items()})


register(Request, _to_plain, _from_plain)
