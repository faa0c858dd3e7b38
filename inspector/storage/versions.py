"""Refusing what a later release wrote."""

from pathlib import Path

from inspector.errors import InspectorError


def refuse_newer(path: Path, version: int, supported: int) -> None:
    """Raise if the file's format `version` is past the highest that this release reads."""
    if version > supported:
        raise InspectorError(f"{path.name} was saved by a newer LM Inspector. Upgrade to open it.")
