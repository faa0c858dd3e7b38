"""Works the real window on gpt2 and saves the manual's screenshots. On a server, run it under xvfb-run.

Each scene is a generator that yields a picture's name once the picture is on its way.
"""

from itertools import chain
from pathlib import Path

from PySide6.QtCore import Qt

from inspector.benchmarks.spec import TaskSpec
from inspector.gui.shell.preferences import choose_theme
from inspector.lessons.lesson import lessons
from tests.measure.window import home, opened, screenshot_parser, until, wait


def tracing(window):
    tab = window.trace_tab
    until(lambda: tab.main.entry)
    yield "trace"
    window.show_page(tab.severed)
    until(lambda: tab.severed.entry)
    yield "severed"


def editing(window):
    edit = window.edit_tab
    bench = window.bench_tab
    window.trace_tab.main.card.edit.click()
    edit.target.setText("baseball")
    edit.generations.others.setPlainText("Michael Jordan is famous for playing\nLionel Messi plays the sport of")
    edit.generations.length.setValue(20)
    edit.apply.click()
    yield "edit"
    edit.generations.measure.click()
    yield "differences"
    window.show_page(bench.chart)
    yield "benchmark"
    bench.chart.chosen.emit(bench.stored.panels[-1].bars[0].result.run.key)
    yield "sentences"
    window.show_page(edit.probes)
    yield "probes"
    edit.stack.undo.trigger()


def editors(window):
    edit = window.edit_tab
    for method in "ke", "mend":  # about ten minutes each, unless --home has them
        window.show_page(edit.training)
        wait(window)
        edit.training.offer(method)
        edit.training.run.click()
        yield "training"
    for name, page in ("editors", edit.contest), ("sweep", edit.sweep):
        window.show_page(page)
        page.run.click()
        yield name


def edit_records(window):
    bench = window.bench_tab
    for item, selection in bench.tasks.leaves:
        is_wanted = selection == TaskSpec("edit-records")
        item.setCheckState(0, Qt.CheckState.Checked if is_wanted else Qt.CheckState.Unchecked)
    for method in "memit", "ft", "ft+l":
        bench.editors.methods[method].setChecked(True)
    bench.settings.sample.setValue(10)
    window.show_page(bench)
    bench.run.click()
    yield "edit-records"


def workspace(window):
    tab = window.workspace_tab
    window.show_page(tab)
    tab.table.selectRow(len(tab.table.rows) - 1)
    tab.note.setPlainText("Both sites are clear here. Use this one on Monday.")
    yield "workspace"


def curves(window, ledger):
    if ledger is None:
        return
    window.bench_tab.runs.import_ledgers([ledger])
    wait(window)
    page = window.bench_tab.ledger
    window.show_page(page)
    page.measure.setCurrentIndex(page.measure.findData("blimp"))
    page.measure.activated.emit(0)
    page.cohort.setCurrentIndex(0)
    page.view.buttons["curves"].click()
    yield "curves"


def lesson(window):
    choose_theme("dark")
    window.lesson.start(list(lessons().values())[2])
    window.lesson.go(2)
    until(lambda: window.lesson.figures)
    yield "lesson"


def main():
    parser = screenshot_parser(__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs"))
    parser.add_argument("--ledger", type=Path, help="an exported ledger with BLiMP, for the learning curves")
    options = parser.parse_args()
    with home(options.home), opened(options.model) as window:
        scenes = [scene(window) for scene in (tracing, editing, editors, edit_records, workspace)]
        for name in chain(*scenes, curves(window, options.ledger), lesson(window)):
            wait(window)
            window.grab().save(str(options.out / f"{name}.png"))
            if name == options.last:
                break


if __name__ == "__main__":
    main()
