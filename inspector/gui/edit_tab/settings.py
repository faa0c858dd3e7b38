"""The Edit tab's expert settings."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QFileDialog, QFormLayout, QWidget

from inspector.editing.methods.layers import default_layer
from inspector.editing.methods.registry import MAX_STEPS, OWN_LAYERS, EditSettings
from inspector.gui.core.binding import Form
from inspector.gui.widgets.basic import label, number_box
from inspector.models.info import ModelInfo

CHOOSE_FILE = "choose"


class EditSettingsPanel(QWidget):
    def __init__(self, form: Form) -> None:
        super().__init__()
        self.layer = number_box(
            -1, 0, -1, "The brightest cell of a trace need not be the best layer to edit. MEMIT ends here."
        )
        self.layer.setSpecialValueText("Default")
        self.steps = number_box(1, MAX_STEPS, EditSettings.steps, "Learning stops earlier once the answer is learnt.")
        self.statistics = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.statistics.setToolTip("The text that tells ROME and MEMIT which directions other words use")
        self.statistics.addItem("The model's own text", "sampled")
        self.statistics.addItem("None (spills onto other facts)", "none")
        self.statistics.addItem("A text file…", CHOOSE_FILE)
        self.statistics.activated.connect(self._choose_statistics)
        self.keep_harmful = QCheckBox("Keep edits that damage the model")
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for name, widget in ("Layer", self.layer), ("Most steps", self.steps), ("Key statistics", self.statistics):
            widget.setAccessibleName(name)
            layout.addRow(label(name, "muted"), widget)
        layout.addRow(self.keep_harmful)
        form.bind("edit.layer", self.layer)
        form.bind("edit.steps", self.steps)
        form.bind("edit.keep_harmful", self.keep_harmful)
        form.link(
            "edit.statistics", self._chosen_statistics, self._show_statistics, self.statistics.currentIndexChanged
        )

    def for_method(self, method: str) -> EditSettings:
        return EditSettings(
            method,
            layer=self.layer.value() if self.layer.value() >= 0 and method not in OWN_LAYERS else None,
            steps=self.steps.value(),
            statistics=self._chosen_statistics(),
            keep_harmful=self.keep_harmful.isChecked(),
        )

    def suit(self, model: ModelInfo, method: str, layer: int) -> None:
        """`layer` is the one to show; -1 is the default."""
        self.layer.setMaximum(model.layers - 1)
        self.layer.setSpecialValueText(
            "Its own" if method in OWN_LAYERS else f"Default ({default_layer(model, method)})"
        )
        for each in self.layer, self.steps:
            each.setEnabled(method not in OWN_LAYERS)
        self.layer.setValue(layer)

    def _chosen_statistics(self) -> str:
        chosen = self.statistics.currentData()
        return "sampled" if chosen == CHOOSE_FILE else str(chosen)

    def _show_statistics(self, statistics: str) -> None:
        if self.statistics.findData(statistics) < 0:
            self.statistics.insertItem(1, Path(statistics).name, statistics)
        self.statistics.setCurrentIndex(self.statistics.findData(statistics))

    def _choose_statistics(self) -> None:
        if self.statistics.currentData() == CHOOSE_FILE:
            path, _ = QFileDialog.getOpenFileName(self, "Text for key statistics", "", "Text (*.txt *.md);;All (*)")
            self._show_statistics(path or "sampled")
