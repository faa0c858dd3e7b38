import gc
import threading
from functools import partial

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from inspector.engine import requests
from inspector.gui.app import open_window
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.jobs import Progress


class User:
    """Works the window with the mouse and the keyboard."""

    def __init__(self, qtbot, model):
        self.qtbot = qtbot
        self.window = open_window(model and str(model), "cpu")
        self.session, self.bar = self.window.session, self.window.prompt_bar
        self.trace_tab, self.edit_tab = self.window.trace_tab, self.window.edit_tab

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=150_000)

    def settle(self):
        self.wait(lambda: not self.session.runner.is_busy())

    def traced(self):
        self.wait(lambda: self.trace_tab.main.trace and self.trace_tab.main.trace.complete)
        self.settle()
        return self.trace_tab.main.trace

    def click(self, widget):
        assert widget.isVisible()
        assert widget.isEnabled()
        self.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton)

    def type(self, field, text, enter=False):
        field.selectAll()
        self.qtbot.keyClick(field, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(field, text)
        if enter:
            self.qtbot.keyClick(field, Qt.Key.Key_Return)

    def start_edit(self, target):
        self.window.tabs.setCurrentWidget(self.edit_tab)
        self.type(self.edit_tab.target, target)
        self.click(self.edit_tab.apply)

    def edit(self, target):
        self.start_edit(target)
        self.settle()
        assert self.edit_tab.result, self.edit_tab.notice.text()
        return self.edit_tab.result

    def compared(self, count=1):
        generations = self.edit_tab.generations
        self.wait(lambda: len(generations.comparisons) == count and not self.session.runner.is_busy())
        return generations.comparisons

    def in_worker(self, call):
        """What `call` gives for the engine, between two steps of the jobs."""
        results = []
        work = partial(call, self.session.runner.worker.scheduler.engine)
        self.session.runner.submit(WorkerTask(Lane.COMMAND, work, on_done=results.append, on_error=pytest.fail))
        self.wait(lambda: results)
        return results[0]

    def close(self):
        self.window.close()
        assert self.session.runner.worker.wait(30_000), "the worker outlived the window"

    def dispose(self):
        self.close()
        self.window.deleteLater()
        self.session.deleteLater()
        vars(self).clear()


@pytest.fixture
def start(qtbot, qapp, monkeypatch):
    monkeypatch.setattr(QMessageBox, "question", lambda *words: pytest.fail(f"An unexpected question: {words[2]}"))
    gc.disable()  # as in the application
    users = []
    yield lambda model: users.append(User(qtbot, model)) or users[-1]
    for user in filter(vars, users):
        user.dispose()
    qapp.processEvents()
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()


@pytest.fixture
def user(start, folder):
    user = start(folder)
    user.traced()
    user.edit_tab.settings.keep_harmful.setChecked(True)  # any edit damages a random model
    return user


@pytest.fixture
def hold(monkeypatch):
    """Keeps a request's job idling after its first partial result, until the returned event is set."""

    def patch(name):
        module = requests.tracing if hasattr(requests.tracing, name) else requests.editing
        function = getattr(module, name)
        release = threading.Event()

        def held(*args, **kwargs):
            job = function(*args, **kwargs)
            for progress in job:
                yield progress
                if progress.partial is not None:
                    break
            while not release.wait(0.005):
                yield Progress("Held", 0.5)
            return (yield from job)

        monkeypatch.setattr(module, name, held)
        return release

    return patch


@pytest.fixture
def name(monkeypatch, tmp_path):
    """Answers the next question of where to save."""

    def answer(text):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / text), ""))
        return tmp_path / text

    return answer


@pytest.fixture
def answer(start, monkeypatch):
    """Answers questions with yes or no from now on, and returns the list of those that are asked."""

    def reply(yes):
        asked = []
        button = QMessageBox.StandardButton.Yes if yes else QMessageBox.StandardButton.No
        monkeypatch.setattr(QMessageBox, "question", lambda *words: asked.append(words[2]) or button)
        return asked

    return reply


@pytest.fixture
def tab(user):
    tab = user.window.bench_tab
    user.window.tabs.setCurrentWidget(tab)
    user.settle()
    return tab
