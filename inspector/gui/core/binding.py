"""Binding widgets to the window's state, so that what is typed or chosen lives in one value."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from operator import attrgetter
from typing import Any

from PySide6.QtCore import QObject, Signal, SignalInstance
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QPlainTextEdit, QSpinBox

from inspector.workspace.state import WindowState

type Control = QLineEdit | QPlainTextEdit | QSpinBox | QCheckBox | QComboBox | Mapping[str, QCheckBox]


def _replaced(owner: Any, path: str, value: object) -> Any:
    name, _, rest = path.partition(".")
    if rest:
        value = _replaced(getattr(owner, name), rest, value)
    return replace(owner, **{name: value})


class Form(QObject):
    """Holds the `WindowState`. A path names one of its fields, such as "edit.steps".

    A change in a widget goes to the state through `set`. A whole state goes to the widgets through `load`.
    """

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.state = WindowState()
        self._watchers: list[tuple[str, Callable[[Any], object]]] = []

    def set(self, path: str, value: object) -> None:
        if attrgetter(path)(self.state) != value:
            self.state = _replaced(self.state, path, value)
            self.changed.emit()

    def load(self, state: WindowState) -> None:
        self.state = state
        for path, show in self._watchers:
            with suppress(OverflowError):  # a number in a file may be too large for its box
                show(attrgetter(path)(state))
        self.changed.emit()

    def watch(self, path: str, show: Callable[[Any], object]) -> None:
        """Give `show` this field of every state that is loaded."""
        self._watchers.append((path, show))

    def link[T](self, path: str, read: Callable[[], T], show: Callable[[T], object], *signals: SignalInstance) -> None:
        """Keep a field and a widget alike. `signals` tell that `read` may give something new."""
        is_showing = False

        def to_widget(value: T) -> None:
            nonlocal is_showing
            is_showing = True  # a widget that is half filled in must not write back
            try:
                if read() != value:
                    show(value)
            finally:
                is_showing = False

        def to_state() -> None:
            if not is_showing:
                self.set(path, read())

        to_widget(attrgetter(path)(self.state))
        self.watch(path, to_widget)
        for signal in signals:
            signal.connect(to_state)

    def bind(self, path: str, control: Control) -> None:
        """`link` for Qt's own controls. A combo box stands for its item's data, and check boxes for the ticked keys."""
        match control:
            case QLineEdit():
                self.link(path, control.text, control.setText, control.textChanged)
            case QPlainTextEdit():
                self.link(path, control.toPlainText, control.setPlainText, control.textChanged)
            case QSpinBox():
                self.link(path, control.value, control.setValue, control.valueChanged)
            case QCheckBox():
                self.link(path, control.isChecked, control.setChecked, control.toggled)
            case QComboBox():
                self._bind_choice(path, control)
            case _:
                self._bind_checks(path, control)

    def _bind_choice(self, path: str, box: QComboBox) -> None:
        def choose(value: str) -> None:
            box.setCurrentIndex(max(box.findData(value), 0))

        self.link(path, box.currentData, choose, box.currentIndexChanged)

    def _bind_checks(self, path: str, checks: Mapping[str, QCheckBox]) -> None:
        def ticked() -> tuple[str, ...]:
            return tuple(key for key, check in checks.items() if check.isChecked())

        def tick(keys: tuple[str, ...]) -> None:
            for key, check in checks.items():
                check.setChecked(key in keys)

        self.link(path, ticked, tick, *(check.toggled for check in checks.values()))
