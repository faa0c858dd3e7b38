"""Which models to run, and which of them was adapted from which."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QFileDialog,
    QInputDialog,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QWidget,
)

from inspector.gui.bench_tab.results_model import StoredResults
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import STRETCH, column, fill, label, menu_button, row
from inspector.models.catalog import SUGGESTIONS, canonical_name, display_name
from inspector.workspace.state import ListedModel

NAME = Qt.ItemDataRole.UserRole


class ModelPicker(QWidget):
    changed = Signal()

    def __init__(self, session: Session, stored: StoredResults) -> None:
        super().__init__()
        self._session = session
        self._stored = stored
        self.list = QListWidget()
        self.list.setAccessibleName("Models to run")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.base = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.base.setAccessibleName("Adapted from")
        self.base.setToolTip("The model that the selected one was trained from")
        self._adaptation = fill(QWidget(), row(label("Adapted from", "muted"), self.base, stretch=self.base))
        self.menu = QMenu(self)
        for model in SUGGESTIONS:
            self.menu.addAction(f"{model.label}   ({model.size})", partial(self.add, model.hub_id))
        self.menu.addSeparator()
        self.menu.addAction("A Hugging Face id…", self._ask_for_id)
        self.menu.addAction("A folder…", lambda: self.add(QFileDialog.getExistingDirectory(self, "A model's folder")))
        self.menu.addSeparator()
        self.menu.addAction("Remove the unticked models", self._remove_unticked)
        add = menu_button("Add", self.menu)
        self.setLayout(column(row(label("Models", "heading"), STRETCH, add), self.list, self._adaptation))
        self._append(None)
        self.list.currentRowChanged.connect(self._refresh)
        self.base.activated.connect(self._mark)
        session.state_changed.connect(self._refresh)
        stored.bases_changed.connect(self._refresh)
        session.form.link("bench.models", self._listed, self._show_listed, self.changed, self.list.itemChanged)

    @property
    def names(self) -> list[str | None]:
        """Of the ticked models; None is the open one."""
        return [item.data(NAME) for item in self._items if item.checkState() == Qt.CheckState.Checked]

    def add(self, name: str) -> None:
        if not name.strip():
            return
        name = canonical_name(name.strip())
        if name not in (item.data(NAME) for item in self._items):
            self._append(name)
            self.changed.emit()

    def _ask_for_id(self) -> None:
        name, _ = QInputDialog.getText(self, "Add a model", "Its id:")
        self.add(name)

    def _listed(self) -> tuple[ListedModel, ...]:
        return tuple(ListedModel(item.data(NAME), item.checkState() == Qt.CheckState.Checked) for item in self._items)

    def _show_listed(self, models: tuple[ListedModel, ...]) -> None:
        ticks: dict[str | None, bool] = {None: True}  # the open model is always first
        ticks |= {model.name: model.ticked for model in models}
        with QSignalBlocker(self.list):
            self.list.clear()
            for name, ticked in ticks.items():
                self._append(name, ticked)

    def _remove_unticked(self) -> None:
        self._show_listed(tuple(model for model in self._listed() if model.ticked or model.name is None))
        self.changed.emit()

    @property
    def _items(self) -> list[QListWidgetItem]:
        return [self.list.item(index) for index in range(self.list.count())]

    def _name(self, item: QListWidgetItem) -> str:
        info = self._session.state.info
        return item.data(NAME) or (info.name if info else "")

    def _append(self, name: str | None, ticked: bool = True) -> None:
        item = QListWidgetItem(display_name(name or ""))
        item.setData(NAME, name)
        item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
        self.list.addItem(item)
        self.list.setFixedHeight(min(self.list.count(), 3) * self.list.sizeHintForRow(0) + 14)
        self.list.setCurrentItem(item)
        self._refresh()

    def _refresh(self) -> None:
        first = self.list.item(0)
        state = "open, edited" if self._session.state.showing_edited else "open"
        first.setText(f"{display_name(self._name(first)) or 'No model'} ({state})")
        current = self._name(self.list.currentItem())
        base = self._stored.bases.get(current)
        self.base.clear()
        self.base.addItem("None")
        for name in dict.fromkeys([*map(self._name, self._items), base]):
            if name and name != current:
                self.base.addItem(display_name(name), name)
        self.base.setCurrentIndex(max(self.base.findData(base), 0))
        self._adaptation.setVisible(self.base.count() > 1)

    def _mark(self) -> None:
        self._stored.mark_adapted(self._name(self.list.currentItem()), self.base.currentData())
