"""Labels, buttons and layouts with this program's habits. Users' text is never read as HTML."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSpinBox,
    QSplitter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from inspector.gui.style import theme
from inspector.gui.widgets.markup import html

STRETCH = None
type Part = QWidget | QLayout | int | None  # a number is a gap in pixels


class _Hint(QLabel):
    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        self.setToolTip(as_tooltip(self.text()) if shown != self.text() else "")
        with QPainter(self) as painter:
            painter.setPen(theme.now.muted)
            painter.drawText(self.rect(), self.alignment(), shown)


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


def hint(text: str = "") -> QLabel:
    """A remark that takes what room is left in its row, and never widens the window."""
    widget = _Hint(text, textFormat=Qt.TextFormat.PlainText)
    widget.setProperty("role", "muted")
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return widget


def follow_theme(widget: QWidget, restyle: Callable[[], object]) -> None:
    """Call `restyle` now, and after each change of the colours or the type for as long as `widget` lives."""
    connection = theme.events.changed.connect(restyle)
    widget.destroyed.connect(lambda: QObject.disconnect(connection))
    restyle()


def narrow[W: QWidget](widget: W, width: int) -> W:
    """Of a fixed width, which grows with the type."""
    follow_theme(widget, lambda: widget.setFixedWidth(theme.scaled(width)))
    return widget


def controls(*parts: Part) -> QWidget:
    """A row that a presentation hides."""
    return control(fill(QWidget(), row(*parts)))


def control[W: QWidget](widget: W) -> W:
    """Have a presentation hide a widget. Nothing else may show or hide it."""
    widget.setProperty("control", True)
    return widget


def is_control(widget: QWidget) -> bool:
    return bool(widget.property("control"))


def button(text: str, on_click: Callable[[], object], role: str = "", tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setProperty("role", role)
    widget.setToolTip(tip)
    widget.clicked.connect(lambda: on_click())
    return widget


def add_action(
    menu: QMenu, text: str, command: Callable[[], object], keys: str | QKeySequence.StandardKey = ""
) -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: command())
    return action


def start_typing_in(field: QLineEdit) -> None:
    field.setFocus()
    field.selectAll()


def menu_button(text: str, menu: QMenu) -> QPushButton:
    widget = QPushButton(text)
    widget.setProperty("role", "menu")
    widget.setMenu(menu)
    menu.setParent(widget, menu.windowFlags())
    return widget


def flat_menu(text: str, menu: QMenu) -> QToolButton:
    widget = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
    widget.setText(f"{text} ▾")
    widget.setMenu(menu)
    return widget


def halves(left: QWidget, right: QWidget) -> QSplitter:
    splitter = QSplitter(childrenCollapsible=False, handleWidth=12)
    splitter.addWidget(left)
    splitter.addWidget(right)
    splitter.setSizes([1000, 1000])
    return splitter


def number_box(lowest: int, highest: int, value: int, tip: str = "") -> QSpinBox:
    widget = QSpinBox(minimum=lowest, maximum=highest, value=value)
    widget.setKeyboardTracking(False)
    widget.setToolTip(tip)
    return widget


def choice_box(name: str, texts: Mapping[str, str]) -> QComboBox:
    box = QComboBox()
    box.setAccessibleName(name)
    offer(box, texts)
    return box


def offer(box: QComboBox, texts: Mapping[str, str], chosen: str | None = None) -> None:
    """List values under their texts. Unless another is `chosen`, the current one stays if it can."""
    chosen = chosen or box.currentData()
    if list(texts) != [box.itemData(at) for at in range(box.count())]:
        box.clear()
        for value, text in texts.items():
            box.addItem(text, value)
    box.setCurrentIndex(max(box.findData(chosen), 0))


def as_tooltip(text: str) -> str:
    return html(t'<p style="white-space: pre-wrap">{text}</p>')


def without_mnemonics(text: str) -> str:
    """For users' text on a button or in a menu, where & would underline the next letter."""
    return text.replace("&", "&&")


def _filled[Box: QBoxLayout](box: Box, parts: tuple[Part, ...], stretch: QWidget | QLayout | None) -> Box:
    box.setContentsMargins(0, 0, 0, 0)
    box.setSpacing(8)
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, int):
            box.addSpacing(part)
        elif isinstance(part, QWidget):
            is_hint_in_row = isinstance(part, _Hint) and isinstance(box, QHBoxLayout)
            box.addWidget(part, int(part is stretch or is_hint_in_row))
        else:
            box.addLayout(part, int(part is stretch))
    return box


def row(*parts: Part, stretch: QWidget | QLayout | None = None) -> QHBoxLayout:
    return _filled(QHBoxLayout(), parts, stretch)


def column(*parts: Part, stretch: QWidget | QLayout | None = None) -> QVBoxLayout:
    return _filled(QVBoxLayout(), parts, stretch)


def fill(widget: QWidget, layout: QLayout, margin: int = 0) -> QWidget:
    layout.setContentsMargins(margin, margin, margin, margin)
    widget.setLayout(layout)
    return widget


def scrolling(content: QWidget) -> QScrollArea:
    """Lets `content` grow taller than the room there is."""
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(content)
    content.setAutoFillBackground(False)
    return area


class Notice(QLabel):
    """An error, warning or success in place. It takes no room while there is nothing to say."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.hide()

    def say(self, text: str, kind: str = "error") -> None:
        self.setText(text)
        theme.mark(self, kind)
        self.setVisible(bool(text))


class Switch(QWidget):
    """A row of buttons, of which one is down."""

    chosen = Signal()

    def __init__(self, texts: Mapping[str, str]) -> None:
        super().__init__()
        self.buttons = {value: button(text, self.chosen.emit) for value, text in texts.items()}
        for choice in self.buttons.values():
            choice.setCheckable(True)
            choice.setAutoExclusive(True)
        layout = row(*self.buttons.values())
        layout.setSpacing(2)
        self.setLayout(layout)
        next(iter(self.buttons.values())).setChecked(True)

    @property
    def current(self) -> str:
        return next(value for value, choice in self.buttons.items() if choice.isChecked())

    def choose(self, value: str) -> None:
        """The first button stands for a value that has none."""
        self.buttons.get(value, next(iter(self.buttons.values()))).setChecked(True)


class Advanced(QToolButton):
    """Shows and hides a tab's expert settings."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__()
        self.setCheckable(True)
        control(self)
        self._panel = panel
        self.toggled.connect(self._show)
        self._show(False)

    def _show(self, shown: bool) -> None:
        self.setText("▾ Advanced" if shown else "▸ Advanced")
        self._panel.setVisible(shown)
