"""Opens the installed window on gpt2, and traces, edits and benchmarks in it. Run it outside the checkout."""

import gc
import os
import tempfile
import time

from PySide6.QtWidgets import QApplication

import inspector
from inspector.gui.app import open_window
from inspector.lessons.lesson import lessons


def wait(condition):
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        QApplication.processEvents()
        time.sleep(0.01)


with tempfile.TemporaryDirectory() as home:
    os.environ.setdefault("LM_INSPECTOR_HOME", home)
    gc.disable()
    QApplication([])
    window = open_window("gpt2")
    trace, edit, bench = window.trace_tab, window.edit_tab, window.bench_tab
    print(inspector.__file__, f"has {len(lessons())} lessons")
    wait(lambda: trace.entry)
    print(trace.main.sentence.text())
    trace.main.card.edit.click()
    edit.target.setText("baseball")
    edit.apply.click()
    wait(lambda: edit.result)
    print(edit.notice.text())
    window.show_page(bench)
    bench.settings.sample.setValue(10)
    bench.run.click()
    wait(lambda: not window.session.runner.is_busy())
    print(len(bench.stored.results), "benchmark results", bench.notice.text())
    window.close()
    window.session.runner.worker.wait()
