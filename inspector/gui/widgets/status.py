"""The running job's progress, with the time left and Cancel."""

import math
import time

from PySide6.QtWidgets import QProgressBar, QWidget

from inspector.gui.core.runner import Runner
from inspector.gui.style import theme
from inspector.gui.widgets.basic import button, follow_theme, hint, label, row

STEPS = 1000


class JobStatus(QWidget):
    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner = runner
        self._stage: tuple[float, float] | None = None  # when the stage was first seen, and how far it was
        self._fraction = 0.0
        self.message = hint()
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedWidth(220)
        self.bar.setAccessibleName("Progress")
        self.time_left = label(role="muted")
        self.time_left.setMinimumWidth(80)
        self.cancel = button("Cancel", runner.cancel, tip="Stop the running job (Esc)")
        self.cancel.setShortcut("Esc")
        self.setLayout(row(10, self.message, self.bar, self.time_left, self.cancel, 10, stretch=self.message))
        follow_theme(self, lambda: self.setMinimumHeight(theme.scaled(34)))
        runner.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        progress = self._runner.visible
        for widget in self.bar, self.time_left, self.cancel:
            widget.setVisible(progress is not None)
        self.message.setText(f"{progress.message}…" if progress else "Ready")
        fraction = progress.fraction if progress else None
        self.bar.setMaximum(0 if progress and fraction is None else STEPS)
        self.bar.setValue(round((fraction or 0) * STEPS))
        self.time_left.setText(self._estimate(fraction))

    def _estimate(self, fraction: float | None) -> str:
        now = time.monotonic()
        if fraction is None or fraction < self._fraction or self._stage is None:
            self._stage = None if fraction is None else (now, fraction)
        self._fraction = fraction or 0.0
        if self._stage is None or now - self._stage[0] < 0.7 or self._fraction <= self._stage[1]:
            return ""
        seconds = (now - self._stage[0]) / (self._fraction - self._stage[1]) * (1 - self._fraction)
        return f"{math.ceil(seconds)} s left" if seconds < 90 else f"{round(seconds / 60)} min left"
