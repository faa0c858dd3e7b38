"""What a workspace holds. The fields here, and in `Trace` and `Heatmap`, are its stored format: see docs/formats.md."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from inspector.engine.provenance import Provenance, Weights
from inspector.engine.requests import Request
from inspector.models.decoding import Decoding
from inspector.tracing.heatmaps import Heatmap, trace_heatmaps
from inspector.tracing.results import Trace
from inspector.tracing.settings import TraceSettings


@dataclass(frozen=True)
class FormValues:
    """What stands in the fields that a result depends on."""

    prompt: str = ""
    subject: tuple[int, int] | None = None
    answer: str | None = None
    target: str = ""
    others: str = ""  # more prompts to compare, one a line
    settings: TraceSettings = field(default_factory=TraceSettings)
    length: int = Decoding.max_tokens  # of generations


class EntryKind(StrEnum):
    """Its values are stored."""

    PROMPT = "prompt"
    TRACE = "trace"
    SEVERED = "severed trace"
    DIFFERENCE = "two traces"
    AVERAGE = "average"
    DETAIL = "closer look"  # at a trace, of which only the request is kept
    EDIT = "edit"
    GENERATIONS = "before and after"
    EDITORS = "editors"
    SWEEP = "sweep"


@dataclass(frozen=True, eq=False)
class Entry:
    key: str  # the same for the same work on the same weights
    kind: EntryKind
    title: str
    weights: Weights  # that it was made on; for an edit, those that it led to
    typed: FormValues = FormValues()
    text: tuple[str, ...] = ()  # paragraphs
    table: tuple[tuple[str, ...], ...] = ()  # with its headings first
    sheets: tuple[Heatmap, ...] = ()
    trace: Trace | None = None
    request: Request[Any] | None = None  # that makes it again
    time: str = field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    note: str = ""
    pinned: bool = False

    def __post_init__(self) -> None:
        Provenance(self.weights, self.request).stamp(self.trace)  # one that was read from a file has none yet

    @property
    def figures(self) -> list[Heatmap]:
        return trace_heatmaps(self.trace) if self.trace else list(self.sheets)

    @property
    def caption(self) -> str:
        """For its figures. A comparison with a pinned trace has no one prompt and model to name."""
        if self.kind is EntryKind.DIFFERENCE and self.request is None:
            return ""
        return f"{self.title} · {self.weights}"

    @property
    def when(self) -> str:
        return f"{datetime.fromisoformat(self.time):%d %b %Y, %H:%M}"
