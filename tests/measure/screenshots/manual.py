"""Works the real window on gpt2 and saves the manual's screenshots. On a server, run it under xvfb-run."""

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


def wait(window, condition=lambda: True):
    """Until the condition holds and the worker has been idle for longer than any pause after typing."""
    busy = time.monotonic()
    while time.monotonic() - busy < 0.6:
        QApplication.processEvents()
        time.sleep(0.01)
        if window.session.runner.is_busy() or not condition():
            busy = time.monotonic()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs"))
    parser.add_argument("--home", help="an LM_INSPECTOR_HOME to use in place of an empty one")
    parser.add_argument("--ledger", type=Path, help="an exported ledger with BLiMP, for the learning curves")
    options = parser.parse_args()
    scratch = tempfile.TemporaryDirectory()
    os.environ["LM_INSPECTOR_HOME"] = options.home or scratch.name
    gc.disable()
    QApplication([])
    window = open_window("gpt2", "cpu")
    edit, bench = window.edit_tab, window.bench_tab

    def shoot(name, condition=lambda: True):
        wait(window, condition)
        window.grab().save(str(options.out / f"{name}.png"))

    shoot("trace", lambda: window.trace_tab.main.trace)
    window.trace_tab.pages.setCurrentWidget(window.trace_tab.severed)
    shoot("severed", lambda: window.trace_tab.severed.result)
    window.trace_tab.main.card.edit.click()
    edit.target.setText("baseball")
    edit.generations.others.setPlainText("Michael Jordan is famous for playing\nLionel Messi plays the sport of")
    edit.generations.length.setValue(20)
    edit.apply.click()
    shoot("edit")
    edit.generations.measure.click()
    shoot("differences")
    bench.pages.setCurrentWidget(bench.chart)
    shoot("benchmark")
    bench.chart.chosen.emit(bench.stored.panels[-1].bars[0].result.run.key)
    shoot("sentences")

    for item, selection in bench.tasks.leaves:
        item.setCheckState(
            0, Qt.CheckState.Checked if selection == TaskSpec("edit-records") else Qt.CheckState.Unchecked
        )
    for method in "memit", "ft", "ft+l":
        bench.editors.methods[method].setChecked(True)
    bench.settings.sample.setValue(10)
    window.tabs.setCurrentWidget(edit)
    edit.show_page(edit.probes)
    shoot("probes")
    edit.stack.undo.trigger()
    for method in "ke", "mend":  # about ten minutes each, unless --home has them
        edit.show_page(edit.training)
        wait(window)
        edit.training.offer(method)
        edit.training.run.click()
        shoot("training")
    for name, page in ("editors", edit.comparison), ("sweep", edit.sweep):
        edit.show_page(page)
        page.run.click()
        shoot(name)
    window.tabs.setCurrentWidget(bench)
    bench.run.click()
    shoot("edit-records")
    window.show_page(history := window.workspace_tab)
    history.table.selectRow(len(history.table.rows) - 1)
    history.note.setPlainText("Both sites are clear here. Use this one on Monday.")
    shoot("workspace")
    if options.ledger:
        bench.runs.import_ledgers([options.ledger])
        wait(window)
        window.show_page(bench.ledger)
        bench.ledger.measure.setCurrentIndex(bench.ledger.measure.findData("blimp"))
        bench.ledger.measure.activated.emit(0)
        bench.ledger.cohort.setCurrentIndex(0)
        bench.ledger.view.buttons["curves"].click()
        shoot("curves")
    window.choose_theme("dark")
    window.lesson.start(list(lessons().values())[2])
    window.lesson.go(2)
    shoot("lesson", lambda: window.lesson.figures)
    window.close()
    window.session.runner.worker.wait()


if __name__ == "__main__":
    main()
