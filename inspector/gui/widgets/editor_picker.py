"""Choosing one editor, or several."""

from collections.abc import Mapping

from PySide6.QtWidgets import QCheckBox, QComboBox

from inspector.editing.methods.registry import METHODS

ABOUT = {
    "rome": "A rank-one change at the subject's last token",
    "memit": "A change spread over several layers, for many facts at once",
    "ft": "Fine-tuning of one MLP",
    "ft+l": "Fine-tuning of one MLP, with each weight held near its old value",
    "kn": "Knowledge Neurons: turns the outputs of the few neurons behind the old answer",
    "ke": "Knowledge Editor: a trained network gates and shifts the gradient",
    "mend": "Trained networks transform the gradient's two factors",
}


def editor_box(first: str) -> QComboBox:
    box = QComboBox()
    box.setAccessibleName("Editor")
    box.setToolTip("\n".join(f"{name}: {ABOUT[method]}" for method, name in METHODS.items()))
    for method, name in METHODS.items():
        box.addItem(name, method)
    box.setCurrentIndex(box.findData(first))
    return box


def editor_checks(names: Mapping[str, str] = METHODS) -> dict[str, QCheckBox]:
    checks = {method: QCheckBox(name) for method, name in names.items()}
    for method, check in checks.items():
        check.setToolTip(ABOUT.get(method, ""))
    return checks


def ticked(checks: Mapping[str, QCheckBox]) -> list[str]:
    return [method for method, check in checks.items() if check.isChecked()]
