"""Asking for files."""

import re
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from inspector.storage.tables import SUFFIXES

TABLES = f"Tables ({' '.join('*' + suffix for suffix in SUFFIXES)});;All files (*)"


def ask_where_to_save(parent: QWidget, title: str, suggestion: str, types: str) -> Path | None:
    """A name without an ending gets the chosen type's, unless that would replace a file that was not asked about."""
    name, chosen = QFileDialog.getSaveFileName(parent, title, suggestion, types)
    if not name:
        return None
    path, ending = Path(name), re.findall(r"\*(\.\w+)", chosen + types)[0]
    while not path.suffix and path.with_suffix(ending).exists():
        path = path.with_name(f"{path.name} new")
    return path if path.suffix else path.with_suffix(ending)
