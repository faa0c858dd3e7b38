"""LM Inspector: see where a language model stores a fact, rewrite it, and measure what the rewrite did."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspector.api import Inspector, load
    from inspector.editing.facts import Fact, Probe
    from inspector.errors import InspectorError
    from inspector.ledger_api import Ledger
    from inspector.models.decoding import Decoding
    from inspector.models.prompts import Answer
    from inspector.tracing.roles import compare_traces
    from inspector.tracing.summary import summarise
    from inspector.workspace.files import read_workspace

__all__ = [
    "Answer",
    "Decoding",
    "Fact",
    "Inspector",
    "InspectorError",
    "Ledger",
    "Probe",
    "compare_traces",
    "load",
    "read_workspace",
    "summarise",
]

_HOMES = {
    "Answer": "models.prompts",
    "read_workspace": "workspace.files",
    "Fact": "editing.facts",
    "Probe": "editing.facts",
    "Ledger": "ledger_api",
    "Decoding": "models.decoding",
    "InspectorError": "errors",
    "compare_traces": "tracing.roles",
    "summarise": "tracing.summary",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the window and `--help` do not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"inspector.{_HOMES.get(name, 'api')}"), name)
