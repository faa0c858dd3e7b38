"""The model picker, and the switch between original and edited weights."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QWidget

from inspector.engine.requests.stack import ShowEditsRequest
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import button, hint, label, row
from inspector.models.catalog import SUGGESTIONS, display_name, short_name
from inspector.storage.paths import user_path


class ModelPicker(QComboBox):
    """Lists suggestions with their sizes, and takes any hub id or path."""

    def __init__(self, session: Session) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self._session = session
        self.setAccessibleName("Model")
        self.setMinimumWidth(300)
        self.setCompleter(None)  # type: ignore[arg-type]
        for model in SUGGESTIONS:
            self.addItem(f"{model.label}   ({model.size})", model.label)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        self.setCurrentIndex(-1)
        edit = self.lineEdit()
        assert edit is not None
        edit.setPlaceholderText("A Hugging Face id or a folder")
        edit.returnPressed.connect(lambda: self.open_model(self.currentText()))
        self.activated.connect(lambda index: self.open_model(self.itemData(index)))
        session.load_began.connect(lambda name: self._show(short_name(name)))
        session.load_ended.connect(self._show_open_model)

    def open_model(self, name: str) -> None:
        name = name.strip()
        info = self._session.state.info
        self._show(name)
        is_open = info and short_name(name) == short_name(info.name) and self._session.is_ready
        if is_open and not user_path(name).is_dir():  # a folder's files may have changed
            return
        if name:
            self._session.load(name)

    def wheelEvent(self, event: object) -> None:
        """Scrolling past must not start a download."""

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            self.showPopup()  # stepping through the list would open each model in turn
        else:
            super().keyPressEvent(event)

    def _show(self, name: str) -> None:
        self.setCurrentIndex(-1)
        self.setEditText(name)

    def _show_open_model(self) -> None:
        if info := self._session.state.info:
            self._show(short_name(info.name))


class WeightsSwitch(QWidget):
    """Always shows which weights are live."""

    def __init__(self, session: Session, names_model: bool = False) -> None:
        super().__init__()
        self._session = session
        self._names_model = names_model
        self.name = label(role="muted")
        self.original = button("Original", lambda: self.show_edited(False), tip="Use the unedited weights (Ctrl+T)")
        self.edited = button("Edited", lambda: self.show_edited(True), "edited", "Use the edited weights (Ctrl+T)")
        for side in self.original, self.edited:
            side.setCheckable(True)
        layout = row(self.name, 6, self.original, self.edited)
        layout.setSpacing(2)
        self.setLayout(layout)
        session.state_changed.connect(self._refresh)
        self._refresh()

    def show_edited(self, edited: bool) -> None:
        self._refresh()  # the buttons show what is live, not what was asked for
        if self._session.state.active:
            self._session.command(ShowEditsRequest(edited=edited))

    def toggle(self) -> None:
        self.show_edited(not self._session.state.showing_edited)

    def _refresh(self) -> None:
        state = self._session.state
        self.name.setText(display_name(self._session.weights.model) if self._names_model else "Weights")
        self.original.setChecked(not state.showing_edited)
        self.edited.setChecked(state.showing_edited)
        self.edited.setEnabled(bool(state.active))
        self.edited.setText(f"Edited ({len(state.active)})" if state.active else "Edited")


class ModelBar(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.picker = ModelPicker(session)
        self.details = hint()
        self.switch = WeightsSwitch(session)
        folder = button("Folder…", self.choose_folder, tip="Open a model saved with save_pretrained")
        self.setLayout(row(self.picker, folder, 4, self.details, self.switch))
        session.state_changed.connect(lambda: self.details.setText(str(session.state.info or "")))

    def choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Open a model's folder"):
            self.picker.open_model(folder)
