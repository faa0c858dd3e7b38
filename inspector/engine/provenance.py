"""What made a result. Nothing here needs torch."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from inspector.editing.edit import Edit
from inspector.formatting import counted
from inspector.jobs import JobResult
from inspector.models.catalog import display_name
from inspector.models.info import ModelInfo


@dataclass(frozen=True)
class Weights:
    """A model, and the edits in force. Its fields are stored in workspaces."""

    model: str = ""
    identity: str = ""
    precision: str = "fp32"
    edits: tuple[str, ...] = ()  # their digests
    setup: str = ""  # a digest of the tokenizer and the config; empty where it was not recorded

    @classmethod
    def of(cls, model: ModelInfo, edits: tuple[str, ...] = ()) -> Self:
        return cls(model.name, model.identity, model.precision, edits, model.setup)

    def __str__(self) -> str:
        name = display_name(self.model)
        return f"{name} with {counted(len(self.edits), 'edit')}" if self.edits else name


@dataclass(frozen=True)
class Provenance:
    weights: Weights  # that it ran on; for a request that changes the edits, those that it led to
    request: Any = None  # the `Request`, with its prompt format and settings. None for a result from a workspace
    # Held, so that the engine can still find them by their digests after they have left the stack.
    edits: tuple[Edit, ...] = field(default=(), repr=False, compare=False)

    def stamp(self, result: object) -> None:
        """Put it on a result, or on each of several, unless that has its own."""
        for part in result if isinstance(result, tuple) else [result]:
            if isinstance(part, JobResult) and part.provenance is None:
                object.__setattr__(part, "provenance", self)


class Response[R](NamedTuple):
    result: R
    provenance: Provenance
