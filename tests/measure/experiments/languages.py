"""German beside English on NTREX and ARC-Challenge: prints the manual's table, and saves the window's chart."""

import argparse
from pathlib import Path

from PySide6.QtWidgets import QApplication, QWidget

from inspector.api.inspector import load
from inspector.benchmarks import wording
from inspector.benchmarks.comparisons import panels
from inspector.benchmarks.store.store import Store
from inspector.gui.bench_tab.chart import PanelView
from inspector.gui.style import theme
from inspector.gui.widgets.basic import column, fill
from tests.measure.window import application

RUNS = (
    ("arc", "arc_challenge/ARC-Challenge-Test.jsonl"),
    ("arc", "okapi_arc_de/de_test.json"),
    ("perplexity", "ntrex/newstest2019-src.eng.txt"),
    ("perplexity", "ntrex/newstest2019-ref.deu.txt"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__ + " Set LM_INSPECTOR_HOME to a folder of its own.")
    parser.add_argument("data", type=Path, help="a folder with " + ", ".join(path for _, path in RUNS))
    parser.add_argument("--models", nargs="*", default=["gpt2", "gpt2-medium", "SmolLM2-135M"])
    parser.add_argument("--chart", default="docs/languages.png")
    options = parser.parse_args()
    for name in options.models:
        lm = load(name)
        for task, path in RUNS:
            result = lm.bench(task, options.data / path)
            scores = {metric: wording.score(metric, estimate) for metric, estimate in result.metrics.items()}
            print(name, path, scores, flush=True)

    results = list(Store().results())
    charts = panels(results, {}) + [panel for panel in panels(results, {}, True) if panel.metric == "accuracy_norm"]
    application()
    theme.apply("light")
    views = [PanelView() for _ in charts]
    page = fill(QWidget(), column(*views), margin=14)
    page.setStyleSheet(f"background: {theme.now.surface}")
    page.setFixedWidth(1240)
    for view, panel in zip(views, charts, strict=True):
        view.show_panel(panel)
        print(*(f"{bar.result.run.contestant.label}: {wording.bar(panel, bar)}" for bar in panel.bars), sep="\n")
        print(*map(wording.sentence, panel.differences), sep="\n")
    page.show()
    QApplication.processEvents()
    page.grab().save(options.chart)


if __name__ == "__main__":
    main()
