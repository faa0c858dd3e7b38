"""Colours and the style sheet."""

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

BACKGROUND, SURFACE, BORDER = "#f4f5f8", "#ffffff", "#d3d7e0"
TEXT, MUTED, DISABLED = "#1c2030", "#5d6478", "#a2a8b8"
ACCENT, ACCENT_DARK, ACCENT_PALE = "#4f46c8", "#3c34a8", "#e9e7fb"
ACCENT_SOFT, SURPRISE = "#a9a4ea", "#f28a2e"
LANGUAGES = {"en": "#7fb0e8", "de": "#f5ad66"}
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
EDITED = "#b45309"
# Orange and blue stay apart for colour-blind viewers.
REMOVED, ADDED = "#ffe3c7", "#d3e6ff"
NOTICES = {"error": ("#fdecec", "#9b1c1c"), "warning": ("#fff4dc", "#7a4a00"), "success": ("#e6f6ea", "#17602e")}

STYLE = f"""
QLabel[role="muted"] {{ color: {MUTED}; }}
QLabel[role="heading"] {{ font-weight: 600; }}
QLabel[role="figure"] {{ font-size: 20px; font-weight: 600; }}
QLabel[role="lead"], QLineEdit[role="lead"] {{ font-size: 15px; }}
QLineEdit, QPlainTextEdit, QTextBrowser, QListWidget, QTreeWidget {{
    background: {SURFACE}; border: 1px solid {BORDER}; border-radius: 5px; padding: 4px 6px;
}}
QLineEdit:focus, QPlainTextEdit:focus {{ border-color: {ACCENT}; }}
QSpinBox, QDoubleSpinBox, QComboBox {{ min-height: 24px; }}
QPushButton {{ background: {SURFACE}; border: 1px solid {BORDER}; border-radius: 5px; padding: 5px 12px; }}
QPushButton:hover, QPushButton:focus {{ border-color: {ACCENT}; outline: none; }}
QPushButton:checked {{ background: {ACCENT_PALE}; border-color: {ACCENT}; color: {ACCENT_DARK}; }}
QPushButton[role="edited"]:checked {{ background: {EDITED}; border-color: {EDITED}; color: white; }}
QPushButton[role="primary"] {{ background: {ACCENT}; border-color: {ACCENT}; color: white; font-weight: 600; }}
QPushButton[role="primary"]:hover, QPushButton[role="primary"]:focus {{ background: {ACCENT_DARK}; }}
QPushButton:disabled, QPushButton[role="primary"]:disabled {{
    background: {BACKGROUND}; border-color: {BORDER}; color: {DISABLED};
}}
QPushButton::menu-indicator {{ subcontrol-position: right center; right: 6px; }}
QPushButton[role="menu"] {{ padding-right: 24px; }}
QToolButton {{ border: none; color: {MUTED}; padding: 3px 0; }}
QToolButton:hover, QToolButton:focus {{ color: {ACCENT}; }}
QTabWidget::pane {{ background: {SURFACE}; border: 1px solid {BORDER}; border-radius: 6px; }}
QTabBar::tab {{ padding: 7px 20px; color: {MUTED}; font-weight: 600; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {ACCENT}; border-bottom-color: {ACCENT}; }}
QTabWidget#pages::pane {{ border: none; padding-top: 8px; }}
#pages > QTabBar::tab {{ padding: 4px 14px; font-weight: 400; }}
QTableView {{ border: 1px solid {BORDER}; border-radius: 5px; }}
QTableView, QListWidget {{ selection-background-color: {ACCENT_PALE}; selection-color: {TEXT}; outline: none; }}
QHeaderView::section {{ background: {BACKGROUND}; color: {MUTED}; border: none; padding: 3px 4px; }}
QFrame[role="card"] {{ background: {BACKGROUND}; border-radius: 6px; }}
QScrollArea {{ background: transparent; border: none; }}
QProgressBar {{ background: {BORDER}; border: none; border-radius: 3px; max-height: 6px; }}
QProgressBar::chunk {{ background: {ACCENT}; border-radius: 3px; }}
QScrollBar {{ background: transparent; border: none; }}
QScrollBar:vertical {{ width: 10px; }}
QScrollBar:horizontal {{ height: 10px; }}
QScrollBar::handle {{ background: {BORDER}; border-radius: 3px; margin: 2px; min-height: 24px; min-width: 6px; }}
QScrollBar::handle:hover {{ background: {DISABLED}; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QStatusBar::item {{ border: none; }}
"""


def apply(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(QColor(SURFACE), QColor(BACKGROUND))
    role = QPalette.ColorRole
    for each in role.WindowText, role.Text, role.ButtonText:
        palette.setColor(each, TEXT)
        palette.setColor(QPalette.ColorGroup.Disabled, each, DISABLED)
    for each, colour in (role.Base, SURFACE), (role.Highlight, ACCENT), (role.PlaceholderText, "#80879a"):
        palette.setColor(each, colour)
    palette.setColor(role.HighlightedText, SURFACE)
    application.setPalette(palette)
    font = application.font()
    font.setPointSizeF(max(font.pointSizeF(), 10))
    application.setFont(font)
    application.setStyleSheet(STYLE)
