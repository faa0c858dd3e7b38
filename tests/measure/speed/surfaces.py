"""Every feature through Python, the command line and the window, each in a process of its own. Use xvfb-run."""

import time

STARTED = time.perf_counter()  # before the imports, which are most of the start

# ruff: noqa: E402
import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.measure.speed.features import features

REPOSITORY = Path(__file__).parents[3]
STARTS = "--help", "A wrong argument", "Showing the window", "Starting and loading"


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


def command(*arguments):
    """Its seconds, and the process."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "inspector", *map(str, arguments)], capture_output=True, text=True)
    return time.perf_counter() - start, done


def on_the_command_line(model, chosen):
    for name, arguments in ("--help", ["--help"]), ("A wrong argument", ["trace", "So", "--samples", "0"]):
        note(name, min(command(*arguments)[0] for _ in range(3)))
    note("Starting and loading", command("generate", "So", "--max-tokens", 1, "--model", model)[0])
    for feature in chosen:
        if feature.command:
            _, done = command(*feature.command, "--model", model, "--json")
            if done.returncode:
                sys.exit(f"{feature.name}: {done.stderr}")
            note(feature.name, json.loads(done.stdout)["seconds"])


def in_the_window(model, chosen):
    import inspector.cli.main  # noqa: F401 - the command imports this first
    from tests.measure.speed.window_clock import WindowClock

    WindowClock(chosen, STARTED, note).run(model)


SIDES = {"python": in_python, "command": on_the_command_line, "window": in_the_window}


def measure(side, options):
    """In an empty home, but for the cache if one is given."""
    words = [sys.executable, "-m", "tests.measure.speed.surfaces", options.data.resolve(), "--inside", side]
    words += ["--model", options.model, "--only", options.only]
    with tempfile.TemporaryDirectory() as home:
        if options.cache:
            (Path(home) / "cache").symlink_to(options.cache.resolve())
            words += ["--cache", "cache"]
        environment = os.environ | {"LM_INSPECTOR_HOME": home, "PYTHONPATH": str(REPOSITORY)}
        done = subprocess.run(words, cwd=home, env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return {figures["name"]: figures for figures in map(json.loads, done.stdout.splitlines())}


def medians(runs):
    return {
        name: {key: statistics.median(run[name][key] for run in runs) for key in figures if key != "name"}
        for name, figures in runs[0].items()
    }


def table_row(name, python, command_line, window):
    seconds = [side.get("seconds") for side in (python, command_line, window)]
    seconds += [window.get("stall"), window.get("step")]
    cells = ["" if value is None else f"{value:.2f}" for value in seconds]
    peaks = ", ".join(f"{side['peak']:.2f}" for side in (python, window) if side)
    return f"| {' | '.join([name, *cells, peaks])} |"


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
    chosen = [feature for feature in features(options.data) if re.search(options.only, feature.name)]
    if options.cache:
        chosen = [feature for feature in chosen if not feature.once]
    if options.inside:
        SIDES[options.inside](options.model, chosen)
        return
    rounds = [{side: measure(side, options) for side in options.sides} for _ in range(options.repeats)]
    found = [medians([one_round.get(side, {}) for one_round in rounds]) for side in SIDES]
    print("| Seconds | Python | Command | Window | Longest stall | Longest step | Peak GB: Python, window |")
    for name in *STARTS, *(feature.name for feature in chosen):
        print(table_row(name, *(side.get(name, {}) for side in found)))


if __name__ == "__main__":
    main()
