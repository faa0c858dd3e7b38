"""The Benchmark tab's expert settings."""

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QWidget

from inspector.benchmarks.items import MAX_ITEMS
from inspector.benchmarks.spec import MAX_SHOTS, TaskSpec
from inspector.benchmarks.tasks.registry import TASKS
from inspector.gui.core.binding import Form
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import button, choice_box, label, number_box
from inspector.gui.widgets.editor_settings import EditorSettings
from inspector.models.decoding import MAX_SEED
from inspector.text.language import LANGUAGES


class LanguageBox(QComboBox):
    """Lists a few languages by name, and takes any other's code."""

    def __init__(self) -> None:
        super().__init__(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        self.setCompleter(None)  # type: ignore[arg-type]  # it would turn "gu" into "Guess"
        self.setToolTip("Choose one, or type an ISO code such as fr")
        for code, name in {"": "Guess", **LANGUAGES}.items():
            self.addItem(name, code)

    def code(self) -> str:
        """Empty where the language is to be guessed."""
        text = self.currentText().strip().lower()
        codes = {self.itemText(at).lower(): self.itemData(at) for at in range(self.count())}
        return str(codes.get(text, text))

    def show_code(self, code: str) -> None:
        at = self.findData(code)
        self.setCurrentIndex(at)
        self.setEditText(code if at < 0 else self.itemText(at))


class BenchSettingsPanel(QWidget):
    references_chosen = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.editor = EditorSettings(session)
        self.shots = number_box(
            0, MAX_SHOTS, 0, "Solved examples before each question. Usual: ARC 25, HellaSwag 10, MMLU 5"
        )
        self.sample = number_box(0, MAX_ITEMS, 0, "Score only this many random items of each task")
        self.sample.setSpecialValueText("All")
        self.seed = number_box(0, MAX_SEED, TaskSpec.seed, "Of the random order in which items are scored")
        self.language = LanguageBox()
        self.split = choice_box("", {"auto": "Guess", "lines": "One a line", "sentences": "Split every line"})
        self.split.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.stride = number_box(0, MAX_ITEMS, 0, "How many tokens the window over whole documents moves by")
        self.stride.setSpecialValueText("Half a window")
        self.generations = number_box(0, MAX_ITEMS, TaskSpec.generations, "Records to measure GE and RS on")
        self.references = button("Choose…", self._choose_references, tip="The ROME authors' attribute_snippets.json")
        self._references: str | None = None
        self.target_column = QLineEdit(placeholderText="Guess", maxLength=200)
        self.target_column.setToolTip("The column of edit records that holds the new answer, such as alt or answers")
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(4)
        fields: dict[str, QWidget] = {
            "Few-shot examples": self.shots,
            "Items": self.sample,
            "Seed": self.seed,
            "Your data's language": self.language,
            "Your sentences": self.split,
            "Document stride": self.stride,
            "Column to edit to": self.target_column,
            "Records with text": self.generations,
            "Reference texts": self.references,
        }
        for name, widget in fields.items():
            widget.setAccessibleName(name)
            layout.addRow(label(name, "muted"), widget)
        layout.addRow(self.editor)
        self._bind(session.form)

    def _bind(self, form: Form) -> None:
        form.bind("bench.shots", self.shots)
        form.bind("bench.sample", self.sample)
        form.bind("bench.seed", self.seed)
        form.bind("bench.split", self.split)
        form.bind("bench.stride", self.stride)
        form.bind("bench.target_column", self.target_column)
        form.bind("bench.generations", self.generations)
        form.link("bench.language", self.language.code, self.language.show_code, self.language.currentTextChanged)
        form.link("bench.references", lambda: self._references, self._show_references, self.references_chosen)

    def applied_to(self, spec: TaskSpec) -> TaskSpec:
        kind, own = TASKS[spec.task].kind, bool(spec.paths or spec.text)
        has_columns = kind.makes_edits and spec.task != "edit-records"
        return replace(
            spec,
            shots=self.shots.value() if kind.takes_examples else 0,
            sample=(spec.task != "bank" and self.sample.value()) or None,
            seed=self.seed.value(),
            language=(self.language.code() or None) if own else spec.language,
            split=self.split.currentData(),
            stride=self.stride.value() or None,
            generations=self.generations.value(),
            references=self._references if spec.task == "counterfact" else None,
            target_column=(self.target_column.text().strip() or None) if has_columns else None,
        )

    def _choose_references(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "Reference texts; cancel for none", "", "JSON (*.json)")
        self._show_references(name or None)
        self.references_chosen.emit()

    def _show_references(self, name: str | None) -> None:
        self._references = name
        self.references.setText("Chosen" if name else "Choose…")
