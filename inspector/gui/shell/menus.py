"""The menu bar."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QUrl
from PySide6.QtGui import QAction, QActionGroup, QDesktopServices, QKeySequence
from PySide6.QtWidgets import QMenu

from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.shell import preferences
from inspector.gui.shell.about import About
from inspector.gui.shell.disk_usage import DiskUse
from inspector.gui.style import theme
from inspector.lessons.lesson import lessons, own_folder
from inspector.storage.paths import log_path

if TYPE_CHECKING:
    from inspector.gui.window import MainWindow

Keys = QKeySequence.StandardKey


def _add(menu: QMenu, text: str, command: Callable[[], object], keys: str | Keys = "") -> QAction:
    action = menu.addAction(text)
    action.setShortcut(QKeySequence(keys))
    action.triggered.connect(lambda: command())
    return action


def _plain(text: str) -> str:
    return text.replace("&", "&&")


def _show(path: Path) -> None:
    QDesktopServices.openUrl(QUrl.fromLocalFile(path))


def _file(window: MainWindow, menu: QMenu) -> None:
    documents, stack = window.documents, window.edit_tab.stack

    def list_recent() -> None:
        recent.clear()
        for path in filter(Path.exists, preferences.recent()):
            _add(recent, _plain(f"{path.name}   ({path.parent.name})"), partial(documents.open, path))

    _add(menu, "&New Workspace", documents.new, Keys.New)
    _add(menu, "&Open…", documents.choose, Keys.Open)
    recent = menu.addMenu("Open &Recent")
    recent.aboutToShow.connect(list_recent)
    _add(menu, "Open &Model Folder…", window.prompt_bar.model_bar.choose_folder)
    menu.addSeparator()
    _add(menu, "&Save Workspace", documents.save, Keys.Save)
    _add(menu, "Save Workspace &As…", documents.save_as, "Ctrl+Shift+S")
    _add(menu, "Export Repor&t…", documents.report)
    menu.addSeparator()
    menu.addActions([window.outputs.save_figure, window.outputs.save_numbers, stack.save, stack.export])
    menu.addSeparator()
    _add(menu, "&Disk Use…", lambda: DiskUse(window).open())
    _add(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)


def _edit(window: MainWindow, menu: QMenu) -> None:
    stack = window.edit_tab.stack
    menu.addActions([stack.undo, stack.redo, stack.remove])
    menu.addSeparator()
    menu.addActions([window.outputs.copy_figure, window.outputs.copy_code])
    menu.addSeparator()
    _add(menu, "&Type a Prompt", window.start_typing, "Ctrl+L")
    _add(menu, "Choose an E&xample", window.prompt_bar.examples.click, "Ctrl+G")


def _view(window: MainWindow, menu: QMenu) -> None:
    _add(menu, "&Trace", partial(window.show_page, window.trace_tab), "Ctrl+1")
    _add(menu, "&Edit", window.start_editing, "Ctrl+2")
    _add(menu, "&Benchmark", partial(window.show_page, window.bench_tab), "Ctrl+3")
    _add(menu, "&Workspace", partial(window.show_page, window.workspace_tab), "Ctrl+4")
    _add(menu, "&Next Page", partial(window.turn_page, 1), "Ctrl+PgDown")
    _add(menu, "Pre&vious Page", partial(window.turn_page, -1), "Ctrl+PgUp")
    menu.addSeparator()
    switch = window.prompt_bar.model_bar.switch.show_edited
    _add(menu, "&Switch Original and Edited", lambda: switch(not window.session.state.showing_edited), "Ctrl+T")
    menu.addSeparator()
    themes = menu.addMenu("T&heme")
    group = QActionGroup(themes)
    for choice in theme.CHOICES:
        action = group.addAction(_add(themes, f"&{choice.capitalize()}", partial(window.choose_theme, choice)))
        action.setCheckable(True)
        action.setChecked(choice == theme.choice)
    menu.addAction(window.presenting)


def _lessons(window: MainWindow, menu: QMenu) -> None:
    def prepare() -> None:
        task = WorkerTask(Lane.PREPARE, lambda backend: backend.prepare(window.session.device), "Preparing", window.say)
        task.on_error = window.complain
        window.session.runner.submit(task)

    def show_own() -> None:
        own_folder().mkdir(parents=True, exist_ok=True)
        _show(own_folder())

    def list_lessons() -> None:
        menu.clear()
        for number, (path, lesson) in enumerate(lessons().items(), 1):
            if isinstance(lesson, str):
                _add(menu, _plain(f"{path.name} (has a fault)"), partial(window.complain, lesson))
            else:
                _add(menu, f"&{number}  {_plain(lesson.title)}", partial(window.lesson.start, lesson))
        menu.addSeparator()
        _add(menu, "&Prepare for Presenting Offline", prepare)
        _add(menu, "Show the Folder for &Your Own", show_own)

    menu.aboutToShow.connect(list_lessons)
    list_lessons()


def _help(window: MainWindow, menu: QMenu) -> None:
    _add(menu, "Show the &Log", lambda: _show(log_path()))
    _add(menu, "&About and Citations", lambda: About(window).open(), Keys.HelpContents).setMenuRole(
        QAction.MenuRole.AboutRole
    )


def add_menus(window: MainWindow) -> dict[str, QMenu]:
    menus = {}
    for title, fill in ("&File", _file), ("&Edit", _edit), ("&View", _view), ("&Lessons", _lessons), ("&Help", _help):
        fill(window, menu := window.menuBar().addMenu(title))
        # The window's own, so that they work while a presentation hides the menus.
        window.addActions([action for action in menu.actions() if not action.shortcut().isEmpty()])
        menus[title[1:]] = menu
    return menus
