"""The About box, with the works to cite."""

from contextlib import suppress
from importlib import metadata

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QTextBrowser, QWidget

from inspector.gui.widgets.basic import column, fill
from inspector.gui.widgets.markup import html
from inspector.storage.paths import resource


def _versions() -> str:
    installed = []
    for name in "lm-inspector", "torch", "transformers", "PySide6-Essentials":
        with suppress(metadata.PackageNotFoundError):
            installed.append(f"{name} {metadata.version(name)}")
    return ", ".join(installed)


class About(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("About LM Inspector")
        self.text = QTextBrowser(openExternalLinks=True)
        self.text.setAccessibleName("About, with citations")
        template = resource("about.md").read_text(encoding="utf-8")
        self.text.setMarkdown(template.replace("{versions}", html(t"{_versions()}")))
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        fill(self, column(self.text, buttons), margin=12)
        self.resize(680, 560)
