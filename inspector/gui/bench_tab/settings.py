"""The Benchmark tab's expert settings."""

from dataclasses import replace

from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QWidget

from inspector.benchmarks.items import LANGUAGES, MAX_ITEMS, MAX_SHOTS, Selection
from inspector.benchmarks.tasks import TASKS
from inspector.gui.widgets.basic import button, label, number_box
from inspector.models.decoding import MAX_SEED


def _choice(options: dict[str | None, str]) -> QComboBox:
    box = QComboBox()
    for value, text in options.items():
        box.addItem(text, value)
    return box


class BenchSettingsPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shots = number_box(
            0, MAX_SHOTS, 0, "Solved examples before each question. Usual: ARC 25, HellaSwag 10, MMLU 5"
        )
        self.sample = number_box(0, MAX_ITEMS, 0, "Score only this many random items of each task")
        self.sample.setSpecialValueText("All")
        self.seed = number_box(0, MAX_SEED, Selection.seed, "Of the random order in which items are scored")
        self.language = _choice({None: "Guess", **LANGUAGES})  # type: ignore[dict-item]
        self.split = _choice({"auto": "Guess", "lines": "One a line", "sentences": "Split every line"})
        self.stride = number_box(0, MAX_ITEMS, 0, "How many tokens the window over whole documents moves by")
        self.stride.setSpecialValueText("Half a window")
        self.generations = number_box(0, MAX_ITEMS, Selection.generations, "Records to measure GE and RS on")
        self.references = button("Choose…", self._choose_references, tip="The ROME authors' attribute_snippets.json")
        self._references: str | None = None
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setVerticalSpacing(4)
        fields: dict[str, QWidget] = {
            "Few-shot examples": self.shots,
            "Items": self.sample,
            "Seed": self.seed,
            "Your data's language": self.language,
            "Your sentences": self.split,
            "Document stride": self.stride,
            "Records with text": self.generations,
            "Reference texts": self.references,
        }
        for name, widget in fields.items():
            widget.setAccessibleName(name)
            form.addRow(label(name, "muted"), widget)

    def applied_to(self, selection: Selection) -> Selection:
        kind, own = TASKS[selection.task].kind, bool(selection.paths or selection.text)
        return replace(
            selection,
            shots=self.shots.value() if kind == "questions" else 0,
            sample=(selection.task != "bank" and self.sample.value()) or None,
            seed=self.seed.value(),
            language=self.language.currentData() if own else selection.language,
            split=self.split.currentData(),
            stride=self.stride.value() or None,
            generations=self.generations.value(),
            references=self._references if selection.task == "counterfact" and (own or selection.hub) else None,
        )

    def _choose_references(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Reference texts; cancel for none", "", "JSON (*.json)")
        self._references = name or None
        self.references.setText("Chosen" if name else "Choose…")
