"""The running job's progress, with the time left and Cancel."""

import math
import time
from typing import NamedTuple

from PySide6.QtWidgets import QProgressBar, QWidget

from inspector.gui.core.runner import Runner
from inspector.gui.style import theme
from inspector.gui.widgets.basic import button, follow_theme, hint, label, row

STEPS = 1000
SETTLING_SECONDS = 0.7  # a stage's speed is not told before


class _Sighting(NamedTuple):
    time: float
    fraction: float


class JobStatus(QWidget):
    def __init__(self, runner: Runner) -> None:
        super().__init__()
        self._runner = runner
        self._first: _Sighting | None = None  # of the present stage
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
        if fraction is None:
            self._first = None
            return ""
        now = time.monotonic()
        if self._first is None or fraction < self._fraction:  # a new stage has begun
            self._first = _Sighting(now, fraction)
        self._fraction = fraction
        elapsed = now - self._first.time
        gained = fraction - self._first.fraction
        if elapsed < SETTLING_SECONDS or gained <= 0:
            return ""
        seconds = elapsed / gained * (1 - fraction)
        return f"{math.ceil(seconds)} s left" if seconds < 90 else f"{round(seconds / 60)} min left"
