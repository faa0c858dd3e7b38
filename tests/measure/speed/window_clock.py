"""Times features in the real application, from a timer in its event loop. It takes the whole process."""

import os
import sys
from dataclasses import replace
from itertools import pairwise
from time import perf_counter

from PySide6.QtCore import QTimer

from inspector.editing.methods.hypernetworks.recipes import RECIPES
from inspector.engine.scheduler import Failed, Scheduler
from inspector.gui import app
from inspector.gui.core.worker import Lane
from tests.measure.speed.features import TRAINING_STEPS

PAUSE = 0.45  # longer than the window waits for typing to stop
TICK_MS = 10


def _give_up(*error):
    sys.__excepthook__(*error)
    os._exit(1)


class WindowClock:
    def __init__(self, features, started, note):
        self._features = features
        self._started = started
        self._note = note
        self._lane = Lane.MODEL  # that is timed
        self._failures = []
        self._reset()

    def run(self, model):
        real_open = app.open_window
        real_step = Scheduler._step

        def open_window(*arguments):
            window = real_open(*arguments)
            self._start(window)
            return window

        def timed_step(*arguments):
            start = perf_counter()
            outcome = real_step(*arguments)
            self._steps.append(perf_counter() - start)
            if isinstance(outcome, Failed):
                self._failures.append(outcome.message)
            return outcome

        RECIPES.update({key: replace(recipe, steps=TRAINING_STEPS) for key, recipe in RECIPES.items()})
        app.open_window = open_window
        Scheduler._step = timed_step
        app.run(model)

    def _reset(self):
        now = perf_counter()
        self._ticks = [now]  # a long gap between two is a stall of the window
        self._steps = []  # of jobs, in seconds: Cancel takes effect when the running one ends
        self._busy = [(now, False)]  # whether the lane was busy from each moment on

    def _start(self, window):
        def tick():
            self._ticks.append(perf_counter())
            if self._failures:  # or the time of an error would stand in the table
                raise RuntimeError(self._failures[0])
            next(script, None)

        self._note("Showing the window", perf_counter() - self._started)
        self._reset()
        script = self._script(window)
        sys.excepthook = _give_up
        QTimer(window, interval=TICK_MS, timeout=tick).start()

    def _script(self, window):
        runner = window.session.runner
        runner.changed.connect(lambda: self._busy.append((perf_counter(), runner.is_busy(self._lane))))
        window.show_page(window.workspace_tab)
        while not window.session.analysis:
            yield
        self._report("Starting and loading", perf_counter() - self._started)
        for feature in self._features:
            self._lane = Lane[feature.lane]
            for _ in feature.window(window):
                yield from self._settled(runner)
                self._reset()
            yield from self._settled(runner)  # with all that follows from it, such as a report card
            seconds = sum(end - start for (start, is_busy), (end, _) in pairwise(self._busy) if is_busy)
            self._report(feature.name, seconds)
        window.close()

    def _settled(self, runner):
        last_busy = perf_counter()
        while runner.is_busy() or perf_counter() - last_busy < PAUSE:
            if runner.is_busy():
                last_busy = perf_counter()
            yield

    def _report(self, name, seconds):
        stall = max(later - earlier for earlier, later in pairwise(self._ticks))
        self._note(name, seconds, stall=stall, step=max(self._steps, default=0))
