"""Every feature through Python, the command line and the window, each in a process of its own. Use xvfb-run."""

import time

STARTED = time.perf_counter()  # before the imports, which are most of the start

# ruff: noqa: E402
import argparse
import itertools
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tests.measure.speed.features import TRAINING_STEPS, features

PAUSE = 0.45  # longer than the window waits for typing to stop


def note(name, seconds, **more):
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps({"name": name, "seconds": seconds, "peak": peak, **more}), flush=True)


def in_python(model, chosen):
    import inspector

    lm = inspector.load(model)
    note("Starting and loading", time.perf_counter() - STARTED)
    lm.predict("So")  # as the window has done by now
    for feature in chosen:
        start = time.perf_counter()
        feature.python(lm)
        note(feature.name, time.perf_counter() - start)


def on_the_command_line(model, chosen):
    def run(*arguments):
        start, words = time.perf_counter(), [sys.executable, "-m", "inspector", *map(str, arguments)]
        output = subprocess.run(words, capture_output=True, text=True).stdout
        return time.perf_counter() - start, output

    for name, arguments in ("--help", ["--help"]), ("A wrong argument", ["trace", "So", "--samples", "0"]):
        note(name, min(run(*arguments)[0] for _ in range(3)))
    note("Starting and loading", run("generate", "So", "--max-tokens", 1, "--model", model)[0])
    for feature in (each for each in chosen if each.command):
        note(feature.name, json.loads(run(*feature.command, "--model", model, "--json")[1])["seconds"])


def in_the_window(model, chosen):
    from PySide6.QtCore import QTimer

    import inspector.cli.main  # noqa: F401 - the command imports this first
    from inspector.editing.methods.hypernetworks.recipes import RECIPES
    from inspector.gui import app
    from inspector.gui.core.worker import Lane, Worker

    RECIPES.update({key: replace(recipe, steps=TRAINING_STEPS) for key, recipe in RECIPES.items()})
    ticks, steps, busy = [], [], []

    def timed_step(*arguments, step=Worker._step):
        """Cancel takes effect when the step that is running ends."""
        start, outcome = time.perf_counter(), step(*arguments)
        steps.append(time.perf_counter() - start)
        return outcome

    def settled(runner):
        quiet = time.perf_counter()
        while time.perf_counter() - quiet < PAUSE:
            quiet = time.perf_counter() if runner.is_busy() else quiet
            yield

    def report(name, seconds):
        note(name, seconds, stall=max(b - a for a, b in itertools.pairwise(ticks)), step=max(steps, default=0))

    def script(window):
        runner, lane = window.session.runner, Lane.MODEL
        runner.changed.connect(lambda: busy.append((time.perf_counter(), runner.is_busy(lane))))
        window.show_page(window.workspace_tab)
        while not window.session.reading:
            yield
        report("Starting and loading", time.perf_counter() - STARTED)
        for feature in chosen:
            lane = Lane[feature.lane]
            for _ in feature.window(window):
                yield from settled(runner)
                ticks[:], steps[:], busy[:] = [time.perf_counter()], [], [(time.perf_counter(), False)]
            yield from settled(runner)  # with all that follows from it, such as a report card
            report(feature.name, sum(end - start for (start, on), (end, _) in itertools.pairwise(busy) if on))
        window.close()

    def open_window(*arguments, real=app.open_window):
        window = real(*arguments)
        note("Showing the window", time.perf_counter() - STARTED)
        acting = script(window)
        ticks.append(time.perf_counter())
        sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(1))
        QTimer(window, interval=10, timeout=lambda: (ticks.append(time.perf_counter()), next(acting, None))).start()
        return window

    app.open_window, Worker._step = open_window, timed_step
    app.run(model)


SIDES = {"python": in_python, "command": on_the_command_line, "window": in_the_window}


def measure(side, options):
    """In an empty home, but for the cache if one is given."""
    with tempfile.TemporaryDirectory() as home:
        if options.cache:
            (Path(home) / "cache").symlink_to(options.cache.resolve())
        words = [sys.executable, "-m", "tests.measure.speed.surfaces", options.data.resolve(), "--inside", side]
        words += ["--model", options.model, "--only", options.only, *["--cache", "."] * bool(options.cache)]
        environment = os.environ | {"LM_INSPECTOR_HOME": home, "PYTHONPATH": str(Path(__file__).parents[2])}
        output = subprocess.run(words, cwd=home, env=environment, stdout=subprocess.PIPE, text=True).stdout
    return {each["name"]: each for each in map(json.loads, output.splitlines())}


def medians(runs):
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in figures if key != "name"}
        for name, figures in runs[0].items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the public sets that features.py names")
    parser.add_argument("--model", default="gpt2")
    parser.add_argument("--only", default="", help="a pattern for the features' names")
    parser.add_argument("--sides", nargs="+", default=list(SIDES), choices=SIDES)
    parser.add_argument(
        "--cache", type=Path, help="a cache with key statistics; the features that fill it are left out"
    )
    parser.add_argument("--repeats", type=int, default=1, help="the sides take turns, and the median is shown")
    parser.add_argument("--inside", choices=SIDES, help=argparse.SUPPRESS)
    options = parser.parse_args()
    chosen = [each for each in features(options.data) if re.search(options.only, each.name)]
    chosen = [each for each in chosen if not (each.once and options.cache)]
    if options.inside:
        SIDES[options.inside](options.model, chosen)
        return
    rounds = [{side: measure(side, options) for side in options.sides} for _ in range(options.repeats)]
    found = {side: medians([each.get(side, {}) for each in rounds]) for side in SIDES}
    print("| Seconds | Python | Command | Window | Longest stall | Longest step | Peak GB: Python, window |")
    starts = "--help", "A wrong argument", "Showing the window", "Starting and loading"
    for name in *starts, *(each.name for each in chosen):
        python, command, window = (found[side].get(name, {}) for side in SIDES)
        cells = [each.get("seconds") for each in (python, command, window)] + [window.get("stall"), window.get("step")]
        peaks = ", ".join(f"{each['peak']:.2f}" for each in (python, window) if each)
        print("|", " | ".join([name, *("" if each is None else f"{each:.2f}" for each in cells), peaks]), "|")


if __name__ == "__main__":
    main()
