"""Which editors to score, and how."""

from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from inspector.benchmarks.spec import UNEDITED, TaskSpec
from inspector.benchmarks.tasks.registry import TASKS
from inspector.editing.methods.registry import EDITORS
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import STRETCH, choice_box, column, label, row
from inspector.gui.widgets.editor_picker import editor_checks, ticked
from inspector.gui.widgets.train_offer import TrainOffer

COLUMNS = 3


def makes_edits(spec: TaskSpec) -> bool:
    return TASKS[spec.task].kind.makes_edits


class EditorPicker(QWidget):
    picked = Signal(str)  # the editor that was just ticked

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.methods = editor_checks() | {UNEDITED: QCheckBox("Unedited")}
        orders = {"separate": "One edit at a time", "sequential": "All edits in sequence"}
        self.mode = choice_box("How edits are made", orders)
        at_once = ", ".join(editor.title for editor in EDITORS.values() if editor.writes_at_once)
        self.mode.setToolTip(
            f"Each record on fresh weights, or all on one model. All at once are written by: {at_once}"
        )
        self.offer = TrainOffer(session, lambda: ticked(self.methods))
        session.form.bind("bench.methods", self.methods)
        session.form.bind("bench.edit_order", self.mode)
        grid = QGridLayout()
        for at, (method, check) in enumerate(self.methods.items()):
            grid.addWidget(check, *divmod(at, COLUMNS))
            check.toggled.connect(partial(self._follow_tick, method))
        heading = row(label("Editors", "heading"), STRETCH, self.mode)
        self.setLayout(column(heading, grid, self.offer))

    def applied_to(self, spec: TaskSpec) -> list[TaskSpec]:
        """An editing task comes once for each ticked editor, with that editor's settings."""
        if not makes_edits(spec):
            return [spec]
        spec = replace(spec, sequential=self.mode.currentData() == "sequential")
        return [self._with_editor(spec, method) for method in ticked(self.methods)]

    def _with_editor(self, spec: TaskSpec, method: str) -> TaskSpec:
        if method == UNEDITED:
            return replace(spec, method=method)
        changed: dict[str, Any] = self._session.form.state.edit.choices.editor(method).changed_settings
        layer = changed.pop("layer", None)
        return replace(spec, method=method, layer=layer, settings=tuple(changed.items()))

    def _follow_tick(self, method: str, is_ticked: bool) -> None:
        self.offer.refresh()
        if is_ticked:
            self.picked.emit(method)
