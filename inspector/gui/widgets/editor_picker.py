"""Choosing one editor, or several."""

from collections.abc import Mapping

from PySide6.QtWidgets import QCheckBox, QComboBox

from inspector.editing.methods.registry import EDITORS
from inspector.gui.widgets.basic import as_tooltip, choice_box


def editor_box(name: str = "Editor") -> QComboBox:
    box = choice_box(name, {method: editor.title for method, editor in EDITORS.items()})
    box.setToolTip(as_tooltip("\n".join(f"{editor.title}: {editor.about}" for editor in EDITORS.values())))
    return box


def editor_checks() -> dict[str, QCheckBox]:
    checks = {}
    for method, editor in EDITORS.items():
        checks[method] = QCheckBox(editor.title)
        checks[method].setToolTip(editor.about)
    return checks


def ticked(checks: Mapping[str, QCheckBox]) -> list[str]:
    return [method for method, check in checks.items() if check.isChecked()]
