"""A screenshot of every tab, empty, busy, filled and in error, in both themes, for looking over. It needs a display.

Run it again with QT_SCALE_FACTOR=2 and --size 1920x1080 for a large, high-DPI screen.
Each scene is a generator that yields a picture's name and the widget to show for it.
"""

from itertools import chain
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from inspector.benchmarks.spec import TaskSpec
from inspector.gui.shell.preferences import choose_theme
from inspector.lessons.lesson import lessons
from inspector.workspace.entries import FormValues
from tests.measure.window import home, opened, screenshot_parser, until, wait


def without_a_model(window):
    wait(window)
    yield "trace-error", window.trace_tab
    window.prompt_bar.notice.say("")
    yield "trace-empty", window.trace_tab
    yield "edit-empty", window.edit_tab
    yield "benchmark-empty", window.bench_tab
    yield "workspace-empty", window.workspace_tab


def tracing(window, model):
    tab = window.trace_tab
    window.show_page(tab)
    window.session.load(model)
    until(lambda: tab.main.trace)
    yield "trace-busy", tab
    for name, page in {"main": tab.main, "severed": tab.severed, "lens": tab.lens, "inside": tab.inside}.items():
        window.show_page(page)
        wait(window, lambda page=page: page.entry)
        yield f"trace-{name}", page


def editing(window):
    tab = window.edit_tab
    window.saver.fill_in(FormValues(window.session.text, target="word " * 70))
    window.show_page(tab)
    wait(window)
    tab.apply.click()
    wait(window)
    yield "edit-error", tab
    tab.target.setText("baseball")
    tab.apply.click()
    until(tab.curve.isVisible)
    yield "edit-busy", tab
    wait(window)
    yield "edit-filled", tab
    yield "edit-probes", tab.probes


def benchmarks(window):
    tab = window.bench_tab
    window.show_page(tab)
    tab.settings.sample.setValue(30)
    tab.run.click()
    until(lambda: len(tab.stored.results) > 1)
    yield "benchmark-busy", tab
    yield "workspace-busy", window.workspace_tab
    wait(window)
    yield "benchmark-filled", tab
    for name in "items", "differences", "ledger", "checkpoints", "bank", "runs":
        yield f"benchmark-{name}", getattr(tab, name)
    tab.score([TaskSpec("choices", ("/no/such/file.csv",))])
    wait(window)
    yield "benchmark-error", tab.chart


def workspace(window):
    tab = window.workspace_tab
    window.show_page(tab)
    tab.table.selectRow(len(tab.table.rows) - 1)
    tab.note.setPlainText("Both sites are clear here. Use this one on Monday.")
    yield "workspace-filled", tab
    window.opener.open(Path(__file__))
    tab.table.selectRow(0)
    yield "workspace-error", tab
    window.notice.say("")


def gallery(window):
    window.show_page(window.trace_tab.main)
    window.prompt_bar.examples.click()
    wait(window)
    yield "gallery", window.prompt_bar.gallery
    window.prompt_bar.gallery.hide()


def presenting(window):
    size = window.size()
    window.presenting.setChecked(True)
    window.setWindowState(Qt.WindowState.WindowNoState)
    window.resize(size)  # not the screen's
    for name, page in ("trace", window.trace_tab.main), ("edit", window.edit_tab.generations):
        window.show_page(page)
        wait(window)
        yield f"presenting-{name}", page


def teaching(window):
    bar = window.lesson
    for number, lesson in enumerate(lessons().values(), 1):
        bar.start(lesson)
        for at in range(len(lesson.steps)):
            bar.go(at)
            wait(window, lambda: bar.figures)
            print(lesson.title, at + 1, bar.text.text(), bar.failing)
            yield f"lesson-{number}-{at + 1}", bar


def shoot(window, widget, stem):
    window.show_page(widget)
    for theme in "dark", "light":
        choose_theme(theme)
        for _ in range(3):  # for the layouts to settle
            QApplication.processEvents()
        widget.window().grab().save(f"{stem}-{theme}.png")


def main():
    parser = screenshot_parser(__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--size", default="1280x720")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with home(options.home), opened("/no/such/model") as window:
        window.resize(*map(int, options.size.split("x")))
        later = [scene(window) for scene in (editing, benchmarks, workspace, gallery, presenting, teaching)]
        for name, widget in chain(without_a_model(window), tracing(window, options.model), *later):
            shoot(window, widget, options.out / name)
            if name == options.last:
                break


if __name__ == "__main__":
    main()
