"""The About box, with the works to cite."""

import html
from importlib import metadata

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QTextBrowser, QWidget

from inspector.gui.widgets.basic import column, fill
from inspector.storage.paths import resource


class About(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("About LM Inspector")
        names = "lm-inspector", "torch", "transformers", "PySide6-Essentials"
        versions = ", ".join(
            f"{name} {each.version}" for name in names for each in list(metadata.distributions(name=name))[:1]
        )
        self.text = QTextBrowser(openExternalLinks=True)
        self.text.setAccessibleName("About, with citations")
        self.text.setMarkdown(
            resource("about.md").read_text(encoding="utf-8").replace("{versions}", html.escape(versions))
        )
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        fill(self, column(self.text, buttons), margin=12)
        self.resize(680, 560)
