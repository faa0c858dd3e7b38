"""The average trace over known facts, as the window draws it. Needs a display."""

import argparse
import gc
from pathlib import Path

from PySide6.QtWidgets import QApplication

from inspector.gui.app import open_window
from tests.measure.screenshots.manual import wait


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="known_1000.json")
    parser.add_argument("--model", default="gpt2-medium")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--samples", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("docs"))
    options = parser.parse_args()
    gc.disable()
    QApplication([])
    window = open_window(options.model, "cpu")
    tab, page = window.trace_tab, window.trace_tab.average
    tab.pages.setCurrentWidget(page)
    tab.settings.samples.setValue(options.samples)
    page.source.insertItem(0, options.data.name, str(options.data))
    page.source.setCurrentIndex(0)
    page.count.setValue(options.count)
    wait(window, lambda: window.session.is_ready)
    page.run.click()
    for index, name in enumerate(["average", "average-severed"]):
        page.shown.setCurrentIndex(index)
        wait(window, lambda: page.average or page.notice.text())
        tab.pages.grab().save(str(options.out / f"{name}.png"))
    average = page.average
    print(average.headline, f"{len(average.unknown)} unknown", average.sentence, sep="\n")
    layer = int(average.paths["intact"].value.argmax())
    print(
        {path: f"{means.value[: layer + 1].mean():.2%}" for path, means in average.paths.items()}, "up to layer", layer
    )
    window.close()
    window.session.runner.worker.wait()


if __name__ == "__main__":
    main()
