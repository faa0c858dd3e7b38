"""The Edit tab's expert settings."""

from PySide6.QtWidgets import QCheckBox, QWidget

from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import column
from inspector.gui.widgets.editor_settings import EditorSettings

MAX_FORM_HEIGHT = 170  # so that an edit's verdict, below it, stays in view on a small screen


class EditSettingsPanel(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.editor = EditorSettings(session, MAX_FORM_HEIGHT)
        self.keep_harmful = QCheckBox("Keep edits that damage the model")
        self.setLayout(column(self.editor, self.keep_harmful))
        session.form.bind("edit.keep_harmful", self.keep_harmful)
