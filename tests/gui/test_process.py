"""What shows only in a process of its own: the order of its start, and its exit."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.workspaces import version_1_workspace

# The real command, with `watch(window)` called as soon as the window is open.
PROGRAM = """
import sys, threading
from PySide6.QtCore import QTimer
from inspector.cli.main import program
from inspector.gui import app

def open_window(*arguments, real=app.open_window):
    window = real(*arguments)
    watch(window)
    return window

def when(window, condition, action):
    timer = QTimer(window, interval=5)
    timer.timeout.connect(lambda: condition() and (timer.stop(), action()))
    timer.start()

{watch}
app.open_window = open_window
program()
"""
CLOSE_WHEN = """
def watch(window):
    window.trace_tab.settings.samples.setValue(1000)
    when(window, lambda: {condition}, lambda: print("closed", window.close()))
"""
IMPORTS = """
from inspector.gui.window import MainWindow
events = []
MainWindow.paintEvent = lambda *_: events or events.append("painted")

class Finder:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("torch", "transformers"):
            events.append("window's thread" if threading.current_thread() is threading.main_thread() else "worker")

sys.meta_path.insert(0, Finder())

def watch(window):
    tab = window.edit_tab

    def edit():
        window.show_page(tab)
        tab.settings.keep_harmful.setChecked(True)
        tab.target.setText("golf")
        tab.apply.click()
        when(window, lambda: tab.result and not window.session.runner.is_busy(), end)

    def end():
        print(*dict.fromkeys(events), sep=", ")
        window.close()

    when(window, lambda: window.trace_tab.entry, edit)
"""
WITHOUT_A_WORKER = """
from PySide6.QtWidgets import QApplication, QFileDialog, QTabWidget
from inspector.gui.core.worker import Worker
from inspector.gui.shell.about import About
from inspector.gui.shell.disk_usage import DiskUse
from inspector.lessons.lesson import lessons

Worker.start = lambda self: None
QFileDialog.getSaveFileName = lambda *_: (sys.argv[-1] + ".html", "")

def use(window):
    tab = window.workspace_tab
    for row in range(len(tab.table.rows)):
        tab.table.selectRow(row)
        tab.copy.click()
        tab.revisit.click()
        window.show_page(tab)
    print(len(tab.table.rows), "TraceRequest" in QApplication.clipboard().text())
    window.documents.report()
    for tabs in window.findChildren(QTabWidget):
        for page in map(tabs.widget, range(tabs.count())):
            window.show_page(page)
            window.grab()
    About(window), DiskUse(window)
    window.lesson.start(next(iter(lessons().values())))
    print({"torch", "transformers"} & sys.modules.keys(), window.close())

def watch(window):
    when(window, window.isVisible, lambda: use(window))
"""


def output(watch, *arguments):
    """It must end well, and with nothing on standard error."""
    command = [sys.executable, "-c", PROGRAM.format(watch=watch), "--device", "cpu", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, cwd=Path(__file__).parents[2])
    complaints = [line for line in done.stderr.splitlines() if not line.startswith("This plugin does not support")]
    assert (done.returncode, complaints) == (0, [])  # that is Qt's platform without a screen
    return done.stdout


@pytest.mark.parametrize("condition", ["True", "window.trace_tab.main.trace"])
def test_closing_in_mid_job_exits_cleanly(folder, condition):
    assert output(CLOSE_WHEN.format(condition=condition), "--model", folder) == "closed True\n"


def test_the_window_is_painted_before_torch_is_imported_and_only_the_worker_imports_it(folder):
    assert output(IMPORTS, "--model", folder) == "painted, worker\n"


def test_nothing_that_can_be_done_before_the_model_is_there_imports_torch(tmp_path):
    workspace = version_1_workspace(tmp_path / "old.lmspace")
    assert output(WITHOUT_A_WORKER, "open", workspace) == "5 True\nset() True\n"
    assert (tmp_path / "old.lmspace.html").exists()
