"""LM Inspector: see where a language model stores a fact, rewrite it, and measure what the rewrite did."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspector.api.inspector import Inspector, load
    from inspector.api.ledger import Ledger
    from inspector.errors import InspectorError
    from inspector.facts.fact import Fact, Probe
    from inspector.models.decoding import Decoding
    from inspector.text.prompts import Answer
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
    "Answer": "text.prompts",
    "read_workspace": "workspace.files",
    "Fact": "facts.fact",
    "Probe": "facts.fact",
    "Ledger": "api.ledger",
    "Decoding": "models.decoding",
    "InspectorError": "errors",
    "compare_traces": "tracing.roles",
    "summarise": "tracing.summary",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the window and `--help` do not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"inspector.{_HOMES.get(name, 'api.inspector')}"), name)
