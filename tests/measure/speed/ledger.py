"""Fills a ledger with made-up results, and times opening it in the window, on the command line and from Python."""

import argparse
import random
import subprocess
import sys
import time
from contextlib import contextmanager

from inspector import Ledger
from tests.measure.window import home, opened
from tests.support.made_up import scored


def fill(results):
    pick = random.Random(0)
    for number in range(results // 5):
        recipe = f"recipe {number // 50}"
        seed = number // 10 % 5
        age = number % 10
        right = tuple(min(age // 2 + pick.randrange(3, 7), 10) for _ in range(5))
        scored(f"weights{number}", f"{recipe}/seed{seed}", seed, 10**7 * (age + 1), right, recipe)


@contextmanager
def timed(name):
    start = time.perf_counter()
    yield
    print(f"{name}: {time.perf_counter() - start:.2f} s")


def in_the_window(window):
    """Its worker imports torch meanwhile, as it does for a user. Grabbing the window makes it paint."""
    tab = window.bench_tab
    with timed("Window, opening"):
        window.show_page(tab.ledger)
        window.grab()
    assert tab.ledger.table.rows
    for name, button in tab.ledger.view.buttons.items():
        with timed(f"Window, {name}"):
            button.click()
            window.grab()
    for name, page in ("checkpoints", tab.checkpoints), ("history", tab.runs):
        with timed(f"Window, {name}"):
            window.show_page(page)
            window.grab()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=1000)
    parser.add_argument("--model", default="gpt2")
    options = parser.parse_args()
    with home():
        fill(options.results)
        with timed("Python, means"):
            Ledger().standings().means()
        with timed("Command line, peaks, with start-up"):
            subprocess.run([sys.executable, "-m", "inspector", "ledger", "peaks"], check=True, capture_output=True)
        with opened(options.model) as window:
            in_the_window(window)


if __name__ == "__main__":
    main()
