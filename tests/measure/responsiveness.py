"""How soon the window shows, and its longest stall and its memory during each job. On a server, use xvfb-run."""

import time

STARTED = time.perf_counter()  # before the imports, which are most of the start

# ruff: noqa: E402
import argparse
import itertools
import os
import tempfile

import psutil
from PySide6.QtCore import QTimer

import inspector.cli.main  # noqa: F401 - the command imports this first
from inspector.benchmarks.items import Selection
from inspector.gui import app


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--text", help="a file of sentences to score in the Benchmark tab")
    options = parser.parse_args()
    scratch = tempfile.TemporaryDirectory()
    os.environ["LM_INSPECTOR_HOME"] = scratch.name

    def script(window):
        """Yields each stage's name with the condition that ends it."""
        session, edit, bench = window.session, window.edit_tab, window.bench_tab
        yield "opening the model", lambda: session.reading
        yield "tracing", lambda: window.trace_tab.main.trace and window.trace_tab.main.trace.complete
        window.tabs.setCurrentWidget(edit)
        for name, target in ("first edit ever", "baseball"), ("second edit", "golf"):
            edit.target.setText(target)
            edit.apply.click()
            yield name, lambda: edit.result
            yield "generating", lambda: edit.generations.comparisons and not session.runner.is_busy()
        if options.text:
            window.tabs.setCurrentWidget(bench)
            bench.pages.setCurrentWidget(bench.items)
            bench.tasks.add(Selection("perplexity", (options.text,)), "text")
            bench.run.click()
            for quarter in range(1, 5):
                yield (
                    f"benchmark, quarter {quarter}",
                    lambda share=quarter / 4: (
                        (result := bench.items.result) and len(result.scores) >= share * len(result.dataset.items)
                    ),
                )

    def open_window(*arguments, real=app.open_window):
        window = real(*arguments)
        print(f"window shown after {time.perf_counter() - STARTED:.2f} s")
        stages = script(window)
        stage, ticks = next(stages), [time.perf_counter()]

        def tick():
            nonlocal stage
            ticks.append(time.perf_counter())
            if stage and stage[1]():
                stall = max(later - earlier for earlier, later in itertools.pairwise(ticks))
                memory = psutil.Process().memory_info().rss / 1e9
                print(
                    f"{stage[0]:22}{ticks[-1] - ticks[0]:7.2f} s, longest stall {stall * 1e3:4.0f} ms, {memory:.2f} GB"
                )
                stage, ticks[:] = next(stages, None), ticks[-1:]
                if stage is None:
                    window.close()

        QTimer(window, interval=10, timeout=tick).start()
        return window

    app.open_window = open_window
    app.run(options.model)


if __name__ == "__main__":
    main()
