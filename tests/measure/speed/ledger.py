"""Fills a ledger with made-up results, and times opening it in the window, on the command line and from Python."""

import argparse
import gc
import os
import random
import subprocess
import sys
import tempfile
import time

from PySide6.QtWidgets import QApplication

from inspector import Ledger
from inspector.gui.app import open_window
from tests.support.made_up import scored


def fill(results):
    pick = random.Random(0)
    for number in range(results // 5):
        recipe, seed, age = f"recipe {number // 50}", number // 10 % 5, number % 10
        right = tuple(min(age // 2 + pick.randrange(3, 7), 10) for _ in range(5))
        scored(f"weights{number}", f"{recipe}/seed{seed}", seed, 10**7 * (age + 1), right, recipe)


def timed(name, call):
    start = time.perf_counter()
    call()
    print(f"{name}: {time.perf_counter() - start:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=1000)
    scratch = tempfile.TemporaryDirectory()
    os.environ["LM_INSPECTOR_HOME"] = scratch.name
    fill(parser.parse_args().results)
    timed("Python, means", lambda: Ledger().standings().means())
    command = [sys.executable, "-m", "inspector", "ledger", "peaks"]
    timed("Command line, peaks, with start-up", lambda: subprocess.run(command, check=True, capture_output=True))
    gc.disable()
    QApplication([])
    window = open_window("gpt2", "cpu")  # its worker imports torch meanwhile, as it does for a user
    tab = window.bench_tab
    tab.pages.setCurrentWidget(tab.ledger)
    timed("Window, opening", lambda: (window.tabs.setCurrentWidget(tab), window.grab()))
    assert tab.ledger.table.rows
    for name, button in tab.ledger.view.buttons.items():
        timed(f"Window, {name}", lambda button=button: (button.click(), window.grab()))
    for name, page in ("checkpoints", tab.checkpoints), ("history", tab.runs):
        timed(f"Window, {name}", lambda page=page: (tab.pages.setCurrentWidget(page), window.grab()))
    window.close()
    window.session.runner.worker.wait()


if __name__ == "__main__":
    main()
