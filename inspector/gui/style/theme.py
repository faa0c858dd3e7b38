"""The palette and the size of type in force, and the style sheet that follows from them."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from inspector.gui.style.palette import DARK, LIGHT
from inspector.storage.paths import resource

CHOICES = ("system", "light", "dark")
LARGE = 1.35  # of the type in a presentation


class _Events(QObject):
    changed = Signal()  # for what paints itself


events = _Events()
now, scale, choice = LIGHT, 1.0, "system"
_points = 0.0  # of ordinary type


def scaled(pixels: int) -> int:
    return round(pixels * scale)


def _style() -> str:
    tick = resource("tick-dark.svg" if now.is_dark else "tick-light.svg").as_posix()
    notices = (
        f'*[kind="{kind}"] {{ background: {paper}; }} QLabel[kind="{kind}"] {{ color: {ink}; }}'
        for kind, (paper, ink) in now.notices.items()
    )
    return f"""
QLabel[role="muted"] {{ color: {now.muted}; }}
QLabel[role="heading"], QLabel[kind="changed"] {{ font-weight: 600; }}
QLabel[role="figure"] {{ font-size: {scaled(20)}px; font-weight: 600; }}
QLabel[role="lead"], QLineEdit[role="lead"] {{ font-size: {scaled(15)}px; }}
QLineEdit, QPlainTextEdit, QTextBrowser, QListWidget, QTreeWidget {{
    background: {now.surface}; border: 1px solid {now.border}; border-radius: 5px; padding: 4px 6px;
}}
QLineEdit:focus, QPlainTextEdit:focus {{ border-color: {now.accent}; }}
QSpinBox, QDoubleSpinBox, QComboBox {{ min-height: 24px; }}
QPushButton {{ background: {now.surface}; border: 1px solid {now.border}; border-radius: 5px; padding: 5px 12px; }}
QPushButton:hover, QPushButton:focus {{ border-color: {now.accent}; outline: none; }}
QPushButton:checked:focus, QPushButton[role="primary"]:focus {{ border-color: {now.text}; }}
QPushButton:checked {{ background: {now.accent_pale}; border-color: {now.accent}; color: {now.accent_strong}; }}
QPushButton[role="edited"]:checked {{
    background: {now.edited}; border-color: {now.edited}; color: {now.surface};
}}
QPushButton[role="primary"] {{
    background: {now.accent}; border-color: {now.accent}; color: {now.surface}; font-weight: 600;
}}
QPushButton[role="primary"]:hover {{ background: {now.accent_strong}; }}
QPushButton:disabled, QPushButton[role="primary"]:disabled {{
    background: {now.background}; border-color: {now.border}; color: {now.disabled};
}}
QPushButton[role="line"] {{ text-align: left; border-color: transparent; padding: 2px 6px; }}
QPushButton[role="line"]:hover, QPushButton[role="line"]:focus {{ background: {now.accent_pale}; }}
QPushButton[kind="unknown"] {{ color: {now.muted}; }}
QToolButton::menu-indicator {{ image: none; }}
QPushButton::menu-indicator {{ subcontrol-position: right center; right: 6px; }}
QPushButton[role="menu"] {{ padding-right: 24px; }}
QToolButton {{ border: none; color: {now.muted}; padding: 3px 0; }}
QToolButton:hover, QToolButton:focus {{ color: {now.accent}; }}
QTabWidget::pane {{ background: {now.surface}; border: 1px solid {now.border}; border-radius: 6px; }}
QTabBar::tab {{ padding: 7px 20px; color: {now.muted}; font-weight: 600; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {now.accent}; border-bottom-color: {now.accent}; }}
QTabWidget#pages::pane {{ border: none; padding-top: 8px; }}
#pages > QTabBar::tab {{ padding: 4px 14px; font-weight: 400; }}
QTableView {{ border: 1px solid {now.border}; border-radius: 5px; }}
QTableView, QListWidget {{ selection-background-color: {now.accent_pale}; selection-color: {now.text}; outline: none; }}
QHeaderView::section {{ background: {now.background}; color: {now.muted}; border: none; padding: 3px 4px; }}
QFrame[role="card"] {{ background: {now.background}; border-radius: 6px; }}
QScrollArea {{ background: transparent; border: none; }}
QProgressBar {{ background: {now.border}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {now.accent}; border-radius: 3px; }}
QScrollBar {{ background: transparent; border: none; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {now.border}; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 6px; }}
QScrollBar::handle:hover {{ background: {now.disabled}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QCheckBox::indicator, QAbstractItemView::indicator {{
    width: 12px; height: 12px; border: 1px solid {now.muted}; border-radius: 3px; background: {now.surface};
}}
QCheckBox::indicator:checked, QAbstractItemView::indicator:checked {{
    background: {now.accent}; border-color: {now.accent}; image: url("{tick}");
}}
QAbstractItemView::indicator:indeterminate {{ background: {now.accent_soft}; }}
QCheckBox::indicator:disabled {{ border-color: {now.border}; }}
QStatusBar::item {{ border: none; }}
QTableView:focus, QListWidget:focus, QTreeWidget:focus, QTextBrowser:focus {{ border-color: {now.accent}; }}
QTabBar::tab:selected:focus {{ background: {now.accent_pale}; }}
QToolTip {{ background: {now.surface}; color: {now.text}; border: 1px solid {now.border}; }}
QFrame[role="lesson"] {{ background: {now.accent_pale}; border-radius: 6px; }}
QFrame[role="popup"] {{ background: {now.surface}; border: 1px solid {now.border}; }}
Notice {{ border-radius: 5px; padding: 7px 8px; }}
Tile {{ background: {now.background}; border-radius: 6px; }}
{"".join(notices)}
"""


def mark(widget: QWidget, kind: str) -> None:
    """Colour a widget as an error, a warning or a success."""
    if widget.property("kind") != kind:
        widget.setProperty("kind", kind)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def _palette() -> QPalette:
    roles = QPalette.ColorRole
    palette = QPalette(QColor(now.surface), QColor(now.background))
    for role in roles.WindowText, roles.Text, roles.ButtonText:
        palette.setColor(role, now.text)
        palette.setColor(QPalette.ColorGroup.Disabled, role, now.disabled)
    for role in roles.Base, roles.HighlightedText:
        palette.setColor(role, now.surface)
    for role in roles.Highlight, roles.Link, roles.Accent:
        palette.setColor(role, now.accent)
    palette.setColor(roles.PlaceholderText, now.muted)
    return palette


def apply(chosen: str | None = None, large: bool | None = None) -> None:
    """What is not given stays as it is."""
    global now, scale, choice, _points
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    font = application.font()
    if not _points:
        _points = max(font.pointSizeF(), 10)
        application.setStyle("Fusion")
        application.styleHints().colorSchemeChanged.connect(lambda: apply())
    choice = chosen or choice
    if large is not None:
        scale = LARGE if large else 1
    now = DARK if choice == "dark" or (choice == "system" and system_is_dark()) else LIGHT
    if (style := _style()) != application.styleSheet():
        application.setStyleSheet("")  # under a style sheet, widgets keep the font and the palette that they had
        font.setPointSizeF(_points * scale)
        application.setFont(font)
        application.setPalette(_palette())
        application.setStyleSheet(style)
        events.changed.emit()


def system_is_dark() -> bool:
    return QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark


@contextmanager
def styled_afterwards() -> Iterator[None]:
    """For building many widgets: under a style sheet, each is styled again whenever it gets a new parent."""
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    style = application.styleSheet()
    application.setStyleSheet("")
    try:
        yield
    finally:
        application.setStyleSheet(style)


@contextmanager
def on_paper() -> Iterator[None]:
    """What is drawn inside has the light colours, whatever the window's."""
    global now
    shown = now
    now = LIGHT
    try:
        yield
    finally:
        now = shown
