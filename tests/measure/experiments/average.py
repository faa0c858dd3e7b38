"""The average trace over known facts, as the window draws it. Needs a display."""

import argparse
from pathlib import Path

from tests.measure.window import opened, wait


def take_pictures(window, options):
    tab = window.trace_tab
    page = tab.average
    window.show_page(page)
    tab.settings.samples.setValue(options.samples)
    page.source.choose(str(options.data))
    page.count.setValue(options.count)
    wait(window)
    page.run.click()
    wait(window)
    if page.entry is None:
        raise SystemExit(page.notice.text() or window.prompt_bar.notice.text())
    for view, name in ("grids", "average"), ("paths", "average-severed"):
        page.shown.setCurrentIndex(page.shown.findData(view))
        wait(window)
        tab.pages.grab().save(str(options.out / f"{name}.png"))
    return page.result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="known_1000.json")
    parser.add_argument("--model", default="gpt2-medium")
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--samples", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("docs"))
    options = parser.parse_args()
    with opened(options.model) as window:
        average = take_pictures(window, options)
    print(average.headline, f"{len(average.unknown)} unknown", average.sentence, sep="\n")
    peak = int(average.paths["intact"].value.argmax())
    lower = {path: f"{means.value[: peak + 1].mean():.2%}" for path, means in average.paths.items()}
    print(lower, "up to layer", peak)


if __name__ == "__main__":
    main()
