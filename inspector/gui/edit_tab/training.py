"""Training an editor for the open model, with its loss as it goes."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QLineEdit, QMessageBox, QStackedWidget, QWidget

from inspector.editing.methods.hypernetworks.recipes import EDIT_WEIGHT, NAMES, Training, stored_training
from inspector.editing.methods.registry import EDITORS
from inspector.engine.requests.editing import EndTrainingRequest, TrainRequest
from inspector.errors import InspectorError
from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.style import theme
from inspector.gui.widgets.basic import STRETCH, Notice, button, choice_box, column, label, row
from inspector.gui.widgets.dialogs import SourceBox
from inspector.gui.widgets.figure import remembered
from inspector.gui.widgets.plot import StaticPlot

INVITATION = (
    "Some editors are networks that learn to edit one model. Click Train, and their loss will appear here.\n"
    "The reduced recipe suits a CPU. The published one takes hours to days on a GPU.\n"
    "A file of a thousand records or more, such as CounterFact, trains a better editor than the starter pack."
)
MAX_POINTS = 150


class LossCurve(StaticPlot):
    def __init__(self) -> None:
        super().__init__("Loss by training step")
        self.getAxis("bottom").setLabel("step")
        self.getAxis("left").setLabel(f"{EDIT_WEIGHT} × edit loss + drift")
        self._legend = self.addLegend(offset=(-10, 2), colCount=3)

    @remembered
    def show_training(self, training: Training) -> None:
        self.clear()
        self._legend.setLabelTextColor(theme.now.text)
        self.records = [validation._asdict() for validation in training.validations]
        size = max(training.step // MAX_POINTS, 5)  # single steps are too noisy to read
        whole_groups = training.losses[: training.step // size * size]
        means = np.reshape(whole_groups, (-1, size)).mean(axis=1)
        middles = (np.arange(len(means)) + 0.5) * size
        self.plot(middles, means, pen=theme.now.accent_soft, name="training", antialias=True)
        steps = [validation.step for validation in training.validations]
        losses = [validation.loss for validation in training.validations]
        dots = {"symbol": "o", "symbolSize": 6, "symbolPen": None, "symbolBrush": theme.now.accent}
        self.plot(steps, losses, pen=pg.mkPen(theme.now.accent, width=2), name="held out", antialias=True, **dots)
        last = max(training.step, 10)
        plain = training.plain.loss if training.plain else 0
        dashed = pg.mkPen(theme.now.edited, style=Qt.PenStyle.DashLine)
        self.plot([0, last], [plain, plain], pen=dashed, name="plain gradient step")
        self.setRange(xRange=(0, last), yRange=(0, 1.35 * max(plain, *losses[:1])), padding=0.02)


class TrainingPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.training: Training | None = None
        trainable = {name: editor.title for name, editor in EDITORS.items() if editor.needs_training}
        self.method = choice_box("Editor to train", trainable)
        self.recipe = choice_box("Recipe", {name: name.capitalize() for name in NAMES})
        self.source = SourceBox("Records to train on")
        self.column = QLineEdit(placeholderText="Column: guess", maxLength=200)
        self.column.setMaximumWidth(130)
        self.column.setAccessibleName("Column to edit to")
        self.column.setToolTip("The file's column of new answers, such as alt")
        self.run = button("Train", self._run_or_stop, "primary")
        self.settle = button("Use the best so far", lambda: self._settle(True), tip="End this training here")
        self.discard = button("Discard…", self._discard, tip="Forget this stopped training")
        self.afresh = button("Start afresh…", self._start_afresh)
        self.notice = Notice()
        self.summary = label(wrap=True)
        self.curve = LossCurve()
        empty = label(INVITATION, "muted", wrap=True)
        empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._states = QStackedWidget()
        self._states.addWidget(empty)
        self._states.addWidget(self.curve)
        top = row(self.method, self.recipe, self.source, self.column, STRETCH, self.run)
        below = row(self.summary, column(self.settle, self.discard, self.afresh), stretch=self.summary)
        self.setLayout(column(top, self.notice, self._states, below, stretch=self._states))
        session.form.bind("edit.training_method", self.method)
        session.form.bind("edit.training_recipe", self.recipe)
        self.source.bind(session.form, "edit.training_file")
        session.form.bind("edit.training_column", self.column)
        self.method.activated.connect(self._show_stored)
        session.model_opened.connect(self._change_model)
        session.runner.changed.connect(self._enable)
        self._enable()

    def offer(self, method: str) -> None:
        if not self._is_running:
            self.method.setCurrentIndex(self.method.findData(method))
            self._show_stored()

    def showEvent(self, event: QShowEvent) -> None:
        if not self._is_running:
            self._show_stored()

    @property
    def _is_running(self) -> bool:
        return self._session.runner.is_busy(Lane.TRAINING)

    def _change_model(self) -> None:
        self._session.runner.discard(Lane.TRAINING)  # which saves it
        self._show_stored()

    def _show_stored(self) -> None:
        info = self._session.state.info
        method = self.method.currentData()
        found = None
        self.notice.say("")
        try:
            if info:
                found = stored_training(info.identity, method, finished=False) or stored_training(info.identity, method)
        except InspectorError as error:
            self.notice.say(str(error))
        if found:
            self.recipe.setCurrentIndex(self.recipe.findData(found.recipe.name))
            self.source.choose(found.path or None)
        self._take(found)

    def _take(self, training: Training | None) -> None:
        self.training = training
        self.summary.setText(training.summary if training else "")
        self._states.setCurrentIndex(training is not None)
        if training:
            self.curve.show_training(training)
        self._enable()

    def _run_or_stop(self) -> None:
        if self._is_running:
            self._session.runner.cancel(Lane.TRAINING)
        else:
            self._start(afresh=False)

    def _settle(self, keep: bool) -> None:
        request = EndTrainingRequest(method=self.method.currentData(), keep=keep)
        self._submit(WorkerTask(Lane.TRAINING, request, on_done=self._finish))

    def _discard(self) -> None:
        if self._agrees("Discard", "Forget this stopped training? An editor that was finished before it stays."):
            self._settle(False)

    def _start_afresh(self) -> None:
        if self._agrees("Start afresh", "Begin another training? Once it is finished, it replaces this editor."):
            self._start(afresh=True)

    def _agrees(self, title: str, question: str) -> bool:
        return QMessageBox.question(self, title, question) == QMessageBox.StandardButton.Yes

    def _start(self, afresh: bool) -> None:
        request = TrainRequest(
            method=self.method.currentData(),
            recipe=self.recipe.currentData(),
            facts=self.source.currentData(),
            target_column=(self.column.text().strip() or None) if self.source.currentData() else None,
            afresh=afresh,
        )
        self._submit(WorkerTask(Lane.TRAINING, request, "Training", self._finish, self._take))

    def _submit(self, task: WorkerTask) -> None:
        task.on_error = self._fail
        task.on_cancelled = self._show_stored
        self.notice.say("")
        self._session.runner.submit(task)

    def _fail(self, message: str) -> None:
        if self.training:  # what was shown live may have been saved since
            self._show_stored()
        self.notice.say(message)

    def _finish(self, training: Training | None) -> None:
        self._take(training)
        if training:
            self.notice.say(f"{training.title} is ready. Choose it as the editor on the left.", "success")

    def _enable(self) -> None:
        running = self._is_running
        known = self.training
        stopped = not running and known is not None and not known.finished
        verb = "Resume" if stopped else "Train"
        self.run.setText("Stop" if running else verb)
        self.run.setEnabled(self._session.is_ready and (running or known is None or stopped))
        self.settle.setVisible(stopped)
        self.discard.setVisible(stopped)
        self.afresh.setVisible(not running and not stopped and (known is not None or not self.notice.isHidden()))
        for box in self.method, self.recipe, self.source:
            box.setEnabled(not running)
