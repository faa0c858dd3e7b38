"""A form for any editor's settings, made from its `options()`. Each editor has one set, which all tabs use."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QSignalBlocker, Qt, SignalInstance
from PySide6.QtGui import QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QGridLayout, QLabel, QLineEdit, QSpinBox, QWidget

from inspector.editing.edit import Scalar
from inspector.editing.methods.editor import Editor, LayerEditor, Setting
from inspector.editing.methods.registry import EDITORS, describe_changes, editor_title
from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.style import theme
from inspector.gui.widgets.basic import Notice, as_tooltip, button, column, fill, follow_theme, label, row, scrolling
from inspector.gui.widgets.editor_picker import editor_box
from inspector.workspace.state import EditChoices

DEFAULT = "Default"  # for a setting that is left to the editor


class _NumberBox(QSpinBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling past a setting must not change it


class _ChoiceBox(QComboBox):
    """Its item without data asks for a file."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._chosen = ""
        for value, title in (setting.choices or {}).items():
            self.addItem(title, value)
        if setting.takes_file:
            self.addItem("A text file…")
        self.activated.connect(self._ask_for_file)

    def chosen(self) -> str:
        self._chosen = self.currentData() or self._chosen
        return self._chosen

    def choose(self, value: Scalar) -> None:
        self._chosen = str(value)
        if self.findData(self._chosen) < 0:
            self.insertItem(0, Path(self._chosen).name, self._chosen)
        self.setCurrentIndex(self.findData(self._chosen))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def _ask_for_file(self) -> None:
        if self.currentData() is None:
            path, _ = QFileDialog.getOpenFileName(self, self.accessibleName(), "", "Text (*.txt *.md);;All files (*)")
            self.choose(path or self._chosen)


class _Field(NamedTuple):
    control: QWidget
    read: Callable[[], Scalar]
    show: Callable[[Scalar], object]
    changed: SignalInstance


def _number_field(setting: Setting, default: Scalar) -> _Field:
    """Where the default is None, the number below the lowest stands for it."""
    unset = int(setting.lowest) - 1
    box = _NumberBox(minimum=unset if default is None else unset + 1, maximum=int(setting.highest))
    box.setKeyboardTracking(False)
    box.setSpecialValueText(DEFAULT if default is None else "")

    def read() -> Scalar:
        return None if box.value() == unset else box.value()

    def show(value: Scalar) -> None:
        number = unset if value is None else int(value)
        box.setValue(min(max(number, unset), box.maximum()))  # Qt cannot take every number that a file may hold

    return _Field(box, read, show, box.valueChanged)


def _typed_field(setting: Setting, default: Scalar) -> _Field:
    """For text, and for real numbers, whose sizes differ too much for a spin box. Empty is the default."""
    line = QLineEdit(maxLength=500, placeholderText=DEFAULT if default is None else str(default))
    line.setAcceptDrops(False)

    def read() -> Scalar:
        text = line.text().strip()
        try:
            return setting.checked(text) if text else default
        except InspectorError:
            return text

    def show(value: Scalar) -> None:
        line.setText("" if value == default else str(value))

    return _Field(line, read, show, line.textChanged)


def _field(setting: Setting, default: Scalar) -> _Field:
    if setting.kind is bool:
        check = QCheckBox()
        return _Field(check, check.isChecked, lambda value: check.setChecked(bool(value)), check.toggled)
    if setting.kind is int:
        return _number_field(setting, default)
    if setting.choices or setting.takes_file:
        box = _ChoiceBox(setting)
        return _Field(box, box.chosen, box.choose, box.currentIndexChanged)
    return _typed_field(setting, default)


class EditorSettings(QWidget):
    def __init__(self, session: Session, max_height: int = 0) -> None:
        """Rows beyond `max_height`, in pixels, scroll. With 0 they all show."""
        super().__init__()
        self._session = session
        self._max_height = max_height
        self._fields: dict[str, _Field] = {}
        self._labels: dict[str, QLabel] = {}
        self._shown: object = None  # the options that the fields were last filled from
        self.method = editor_box("Editor whose settings are shown")
        self.reset = button("Defaults", self._reset, tip="Set all of this editor's settings back")
        self.notice = Notice()
        self._rows = QWidget()
        self._holder = column(self._rows)
        body = fill(QWidget(), self._holder)
        self._area = scrolling(body) if max_height else None
        heading = row(label("Settings of", "muted"), self.method, self.reset, stretch=self.method)
        self.setLayout(column(heading, self._area or body, self.notice))
        self._build()
        self.method.currentIndexChanged.connect(self._build)
        session.form.changed.connect(self._follow_state)
        session.model_opened.connect(self._build)
        follow_theme(self, self._fit)

    @property
    def controls(self) -> dict[str, QWidget]:
        """By the settings' names."""
        return {name: field.control for name, field in self._fields.items()}

    def show_editor(self, method: str) -> None:
        if method in EDITORS:
            self.method.setCurrentIndex(self.method.findData(method))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    @property
    def _editor(self) -> type[Editor]:
        return EDITORS[self.method.currentData()]

    @property
    def _choices(self) -> EditChoices:
        return self._session.form.state.edit.choices

    @property
    def _options(self) -> dict[str, Scalar]:
        return dict(self._choices.options.get(self._editor.name, {}))

    def _build(self) -> None:
        self._fields = {}
        self._labels = {}
        grid = QGridLayout()
        grid.setVerticalSpacing(3)
        grid.setColumnStretch(0, 1)
        grid.setColumnStretch(1, 1)
        defaults = self._editor().settings
        for name, setting in self._editor.options().items():
            self._add_row(grid, name, setting, defaults[name])
        if not defaults:
            grid.addWidget(label(f"{self._editor.title} has no settings.", "muted"), 0, 0, 1, 2)
        self._rows.hide()
        self._rows.deleteLater()
        self._rows = fill(QWidget(), grid)
        self._holder.addWidget(self._rows)
        self._suit_layer()
        self._show_options()
        self._fit()

    def _add_row(self, grid: QGridLayout, name: str, setting: Setting, default: Scalar) -> None:
        title = setting.label[0].upper() + setting.label[1:]
        self._labels[name] = label(title, "muted", wrap=True)
        field = _field(setting, default)
        self._fields[name] = field
        field.control.setAccessibleName(title)
        field.control.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        field.changed.connect(partial(self._take, name, default))
        tip = f"{setting.about}\nIn Python and on the command line: {name}".strip()
        for widget in self._labels[name], field.control:
            widget.setToolTip(as_tooltip(tip))
        at = grid.rowCount()
        if isinstance(field.control, _ChoiceBox):  # its texts need the whole width
            grid.addWidget(self._labels[name], at, 0, 1, 2)
            grid.addWidget(field.control, at + 1, 0, 1, 2)
        else:
            grid.addWidget(self._labels[name], at, 0)
            grid.addWidget(field.control, at, 1)

    def _suit_layer(self) -> None:
        info = self._session.state.info
        box = self.controls.get("layer")
        if info and isinstance(box, QSpinBox) and issubclass(self._editor, LayerEditor):
            box.setMaximum(info.layers - 1)
            box.setSpecialValueText(f"{DEFAULT} ({self._editor.default_layer(info)})")

    def _fit(self) -> None:
        if self._area is None:
            return
        rows = self._rows
        needed = rows.heightForWidth(self.width()) if rows.hasHeightForWidth() else rows.sizeHint().height()
        self._area.setFixedHeight(min(needed, theme.scaled(self._max_height)))

    def _take(self, name: str, default: Scalar, *_: object) -> None:
        options = self._options | {name: self._fields[name].read()}
        if options[name] == default:
            del options[name]
        self._keep(options)

    def _reset(self) -> None:
        self._keep({})

    def _keep(self, options: dict[str, Scalar]) -> None:
        self._session.form.set("edit.choices", self._choices.with_options(self._editor.name, options))

    def _follow_state(self) -> None:
        if self._options != self._shown:
            self._show_options()

    def _show_options(self) -> None:
        options = self._options
        self._shown = options
        for name, default in self._editor().settings.items():
            field = self._fields[name]
            value = options.get(name, default)
            # A workspace may hold what does not fit the field. The notice then says so.
            with QSignalBlocker(field.control), suppress(ValueError, OverflowError):
                if field.read() != value:
                    field.show(value)
            theme.mark(self._labels[name], "changed" if name in options else "")
        self.reset.setEnabled(bool(options))
        try:
            self._choices.editor(self._editor.name)
        except InspectorError as error:
            self.notice.say(str(error))
        else:
            self.notice.say("")


class ChangedSettings(QLabel):
    """Says which settings of the chosen editors are not the defaults, since their form may be out of sight."""

    def __init__(self, session: Session, chosen: Callable[[], Iterable[str]], with_layer: bool = True) -> None:
        """`chosen` gives the editors' names. It is asked again whenever the window's state changes."""
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setProperty("role", "muted")
        self._session = session
        self._chosen = chosen
        self._with_layer = with_layer
        session.form.changed.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        options = self._session.form.state.edit.choices.options
        changes = {
            method: describe_changes(method, options.get(method, {}), self._with_layer) for method in self._chosen()
        }
        self.setText(" ".join(f"{editor_title(method)} with {words}." for method, words in changes.items() if words))
        self.setVisible(bool(self.text()))
