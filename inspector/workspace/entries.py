"""What a workspace holds. The fields here, and in `Trace` and `Heatmap`, are its stored format: see docs/formats.md."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from inspector.engine.provenance import Weights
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


@dataclass(frozen=True)
class Call:
    """The method of the Python API that makes a result again, with its arguments as plain values."""

    method: str
    arguments: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Entry:
    key: str  # the same for the same work on the same weights
    kind: str
    title: str
    weights: Weights  # that it was made on; for an edit, those that it led to
    typed: FormValues = FormValues()
    text: tuple[str, ...] = ()  # paragraphs
    table: tuple[tuple[str, ...], ...] = ()  # with its headings first
    sheets: tuple[Heatmap, ...] = ()
    trace: Trace | None = None
    call: Call | None = None
    time: str = field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    note: str = ""
    pinned: bool = False

    @property
    def figures(self) -> list[Heatmap]:
        return trace_heatmaps(self.trace) if self.trace else list(self.sheets)

    @property
    def caption(self) -> str:
        """For its figures. A comparison with a pinned trace has no one prompt and model to name."""
        return "" if self.kind == "two traces" and not self.call else f"{self.title} · {self.weights}"

    @property
    def when(self) -> str:
        return f"{datetime.fromisoformat(self.time):%d %b %Y, %H:%M}"
