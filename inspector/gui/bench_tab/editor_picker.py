"""Which editors to score, and how."""

from dataclasses import replace

from PySide6.QtWidgets import QGridLayout, QWidget

from inspector.benchmarks.spec import UNEDITED, TaskSpec
from inspector.benchmarks.tasks.registry import TASKS
from inspector.editing.methods.registry import METHODS
from inspector.gui.core.session import Session
from inspector.gui.widgets.basic import STRETCH, choice_box, column, label, row
from inspector.gui.widgets.editor_picker import editor_checks, ticked
from inspector.gui.widgets.train_offer import TrainOffer


def makes_edits(selection: TaskSpec) -> bool:
    return TASKS[selection.task].kind == "edits"


class EditorPicker(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.methods = editor_checks(METHODS | {UNEDITED: "Unedited"})
        orders = {"separate": "One edit at a time", "sequential": "All edits in sequence"}
        self.mode = choice_box("How edits are made", orders)
        session.form.bind("bench.methods", self.methods)
        session.form.bind("bench.edit_order", self.mode)
        self.mode.setToolTip("Each record on fresh weights, or all on one model, which MEMIT writes at once")
        grid, self.offer = QGridLayout(), TrainOffer(session, lambda: ticked(self.methods))
        for at, check in enumerate(self.methods.values()):
            grid.addWidget(check, *divmod(at, 3))
            check.toggled.connect(self.offer.refresh)
        self.setLayout(column(row(label("Editors", "heading"), STRETCH, self.mode), grid, self.offer))

    def applied_to(self, selection: TaskSpec) -> list[TaskSpec]:
        if not makes_edits(selection):
            return [selection]
        return [
            replace(selection, method=each, sequential=bool(self.mode.currentIndex())) for each in ticked(self.methods)
        ]
