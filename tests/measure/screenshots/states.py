"""A screenshot of every tab, empty, busy, filled and in error, in both themes, for looking over. It needs a display.

Run it again with QT_SCALE_FACTOR=2 and --size 1920x1080 for a large, high-DPI screen.
"""

import argparse
import gc
import os
import tempfile
import time
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from inspector.benchmarks.spec import TaskSpec
from inspector.gui.app import open_window
from inspector.lessons.lesson import lessons
from inspector.workspace.entries import FormValues
from tests.measure.screenshots.manual import wait


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--size", default="1280x720")
    parser.add_argument("--home", help="an LM_INSPECTOR_HOME to use in place of an empty one")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    scratch = tempfile.TemporaryDirectory()
    os.environ["LM_INSPECTOR_HOME"] = options.home or scratch.name
    gc.disable()
    QApplication([])
    window = open_window("/no/such/model", "cpu")
    window.resize(*map(int, options.size.split("x")))
    trace, edit, bench, workspace = window.trace_tab, window.edit_tab, window.bench_tab, window.workspace_tab

    def until(condition):
        while not condition():
            QApplication.processEvents()
            time.sleep(0.005)

    def shoot(name, page):
        window.show_page(page)
        for theme in "dark", "light":
            window.choose_theme(theme)
            for _ in range(3):
                QApplication.processEvents()
            window.grab().save(str(options.out / f"{name}-{theme}.png"))

    wait(window)
    shoot("trace-error", trace)
    window.prompt_bar.notice.say("")
    for name, tab in ("trace", trace), ("edit", edit), ("benchmark", bench), ("workspace", workspace):
        shoot(f"{name}-empty", tab)
    window.show_page(trace)
    window.session.load("gpt2")
    until(lambda: trace.main.trace)
    shoot("trace-busy", trace)
    for name in "main", "severed", "lens", "inside":
        window.show_page(page := getattr(trace, name))
        wait(window, lambda page=page: page.entry)
        shoot(f"trace-{name}", page)
    window.saver.fill_in(FormValues(window.session.text, target="word " * 70))
    window.show_page(edit)
    wait(window)
    edit.apply.click()
    wait(window)
    shoot("edit-error", edit)
    edit.target.setText("baseball")
    edit.apply.click()
    until(edit.curve.isVisible)
    shoot("edit-busy", edit)
    wait(window)
    shoot("edit-filled", edit)
    shoot("edit-probes", edit.probes)
    window.show_page(bench)
    bench.settings.sample.setValue(30)
    bench.run.click()
    until(lambda: len(bench.stored.results) > 1)
    shoot("benchmark-busy", bench)
    shoot("workspace-busy", workspace)
    wait(window)
    shoot("benchmark-filled", bench)
    for name in "items", "differences", "ledger", "checkpoints", "bank", "runs":
        shoot(f"benchmark-{name}", getattr(bench, name))
    bench.score([TaskSpec("choices", ("/no/such/file.csv",))])
    wait(window)
    shoot("benchmark-error", bench.chart)
    window.show_page(workspace)
    workspace.table.selectRow(len(workspace.table.rows) - 1)
    workspace.note.setPlainText("Both sites are clear here. Use this one on Monday.")
    shoot("workspace-filled", workspace)
    window.opener.open(Path(__file__))
    workspace.table.selectRow(0)
    shoot("workspace-error", workspace)
    window.notice.say("")
    window.show_page(trace.main)
    window.prompt_bar.examples.click()
    wait(window)
    window.prompt_bar.gallery.grab().save(str(options.out / "gallery.png"))
    window.prompt_bar.gallery.hide()
    window.presenting.setChecked(True)
    window.setWindowState(Qt.WindowState.WindowNoState)  # at this size, not the screen's
    window.resize(*map(int, options.size.split("x")))
    for name, page in ("trace", trace.main), ("edit", edit.generations):
        window.show_page(page)
        wait(window)
        shoot(f"presenting-{name}", page)
    for number, lesson in enumerate(lessons().values(), 1):
        window.lesson.start(lesson)
        for at in range(len(lesson.steps)):
            window.lesson.go(at)
            wait(window, lambda: window.lesson.figures)
            window.grab().save(str(options.out / f"lesson-{number}-{at + 1}.png"))
            print(lesson.title, at + 1, window.lesson.text.text(), window.lesson.failing)
    window.close()
    window.session.runner.worker.wait()


if __name__ == "__main__":
    main()
