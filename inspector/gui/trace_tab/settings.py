"""The Trace tab's expert settings."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QLineEdit, QSpinBox, QWidget

from inspector.gui.core.binding import Form
from inspector.gui.widgets.basic import choice_box, label, number_box, row
from inspector.models.decoding import MAX_SEED
from inspector.tracing.results import TITLES
from inspector.tracing.settings import MAX_NOISE, MAX_SAMPLES, MAX_WINDOW, TraceSettings


class TraceSettingsPanel(QWidget):
    changed = Signal()

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.samples = number_box(1, MAX_SAMPLES, TraceSettings.samples, "How many draws of noise are averaged")
        self.layer_window = number_box(0, MAX_WINDOW, 0, "How many MLP or attention layers are restored together")
        self.noise = QDoubleSpinBox(decimals=3, maximum=MAX_NOISE, singleStep=0.05)
        self.noise.setKeyboardTracking(False)
        self.noise.setToolTip("The noise's standard deviation. Auto is three times that of the token embeddings.")
        self.seed = number_box(0, MAX_SEED, TraceSettings.seed)
        self.layer_window.setSpecialValueText("Auto")
        self.noise.setSpecialValueText("Auto")
        self.swap = QLineEdit(
            placeholderText="another subject, in place of noise", clearButtonEnabled=True, maxLength=200
        )
        self.foil = QLineEdit(placeholderText="the model's own", maxLength=200)
        self.foil.setEnabled(False)
        self.foil.setToolTip("The swapped prompt's answer, for the logit difference")
        self.swap.textChanged.connect(self._suit_corruption)
        layout = row()
        for name, field, share in ("Swap in", self.swap, 2), ("Its answer", self.foil, 1):
            field.setAccessibleName(name)
            field.textChanged.connect(self.changed)
            layout.addWidget(label(name, "muted"))
            layout.addWidget(field, share)
        boxes: dict[str, QSpinBox | QDoubleSpinBox] = {
            "Samples": self.samples,
            "Window": self.layer_window,
            "Noise": self.noise,
            "Seed": self.seed,
        }
        for name, box in boxes.items():
            box.setAccessibleName(name)
            box.valueChanged.connect(self.changed)
            layout.addLayout(row(8, label(name, "muted"), box))
        self.setLayout(layout)
        form.link("typed.settings", lambda: self.settings, self.show_settings, self.changed)

    @property
    def settings(self) -> TraceSettings:
        swap = self.swap.text().strip() or None
        foil = self.foil.text().strip() or None
        return replace(self.noisy, swap=swap, foil=foil) if swap else self.noisy

    @property
    def noisy(self) -> TraceSettings:
        """Without any swap."""
        window = self.layer_window.value() or None
        noise = self.noise.value() or None
        return TraceSettings(self.samples.value(), window, noise, self.seed.value())

    def show_settings(self, settings: TraceSettings) -> None:
        self.swap.setText(settings.swap or "")
        self.foil.setText(settings.foil or "")
        self.samples.setValue(settings.samples)
        self.layer_window.setValue(settings.window or 0)
        self.noise.setValue(settings.noise or 0)
        self.seed.setValue(settings.seed)

    def _suit_corruption(self, swap: str) -> None:
        self.foil.setEnabled(bool(swap.strip()))


def kind_box() -> QComboBox:
    return choice_box("Kind of state", TITLES)
