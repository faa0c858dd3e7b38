"""Every job that a model can be given, as a frozen dataclass. Importing them does not import torch."""

from typing import Any

# Importing a module makes its requests known to `KINDS`.
from inspector.engine.requests import benchmarks, editing, prompting, stack, tracing
from inspector.engine.requests.base import KINDS, Request
from inspector.engine.requests.benchmarks import QueuedModel

__all__ = ["KINDS", "QueuedModel", "Request", "benchmarks", "editing", "prompting", "stack", "tracing"]


def __getattr__(name: str) -> type[Request[Any]]:
    """Each request by its class's name, so that a new one need not be listed."""
    for request in KINDS.values():
        if request.__name__ == name:
            return request
    raise AttributeError(f"There is no request {name}.")
