"""The menus of the menu bar. Each is given only the parts of the window that it works."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from inspector.gui.core.session import Session
from inspector.gui.core.worker import Lane, WorkerTask
from inspector.gui.edit_tab.stack_panel import StackPanel
from inspector.gui.prompt_bar.bar import PromptBar
from inspector.gui.prompt_bar.model_bar import ModelBar, WeightsSwitch
from inspector.gui.shell import preferences
from inspector.gui.shell.about import About
from inspector.gui.shell.banner import Banner
from inspector.gui.shell.disk_usage import DiskUse
from inspector.gui.shell.documents import Documents
from inspector.gui.shell.export_actions import ExportMenu
from inspector.gui.shell.file_opener import FileOpener
from inspector.gui.shell.lesson_bar import LessonBar
from inspector.gui.shell.tabs import MainTabs
from inspector.gui.style import theme
from inspector.gui.widgets.basic import add_action, start_typing_in, without_mnemonics
from inspector.gui.widgets.dialogs import show_on_desktop
from inspector.jobs import Job
from inspector.lessons.lesson import Lesson, lessons, own_folder
from inspector.storage.paths import log_path
lazy from inspector.lessons.prepare import prepare

Keys = QKeySequence.StandardKey


def file_menu(
    window: QWidget, documents: Documents, opener: FileOpener, models: ModelBar, exports: ExportMenu, stack: StackPanel
) -> QMenu:
    def list_recent() -> None:
        recent.clear()
        for path in filter(Path.exists, preferences.recent()):
            add_action(recent, without_mnemonics(f"{path.name}   ({path.parent.name})"), partial(opener.open, path))

    menu = QMenu("&File", window)
    add_action(menu, "&New Workspace", documents.new, Keys.New)
    add_action(menu, "&Open…", opener.choose, Keys.Open)
    recent = menu.addMenu("Open &Recent")
    recent.aboutToShow.connect(list_recent)
    add_action(menu, "Open &Model Folder…", models.choose_folder)
    menu.addSeparator()
    add_action(menu, "&Save Workspace", documents.save, Keys.Save)
    add_action(menu, "Save Workspace &As…", documents.save_as, "Ctrl+Shift+S")
    add_action(menu, "Export Repor&t…", documents.report)
    menu.addSeparator()
    menu.addActions([exports.save_figure, exports.save_numbers, stack.save, stack.export])
    menu.addSeparator()
    add_action(menu, "&Disk Use…", lambda: DiskUse(window).open())
    add_action(menu, "&Quit", window.close, "Ctrl+Q").setMenuRole(QAction.MenuRole.QuitRole)
    return menu


def edit_menu(window: QWidget, tabs: MainTabs, prompt_bar: PromptBar, exports: ExportMenu) -> QMenu:
    def type_prompt() -> None:
        tabs.trace.enlarge.setChecked(False)
        start_typing_in(prompt_bar.text)

    stack = tabs.edit.stack
    menu = QMenu("&Edit", window)
    menu.addActions([stack.undo, stack.redo, stack.remove])
    menu.addSeparator()
    menu.addActions([exports.copy_figure, exports.copy_code])
    menu.addSeparator()
    add_action(menu, "&Type a Prompt", type_prompt, "Ctrl+L")
    add_action(menu, "Choose an E&xample", prompt_bar.examples.click, "Ctrl+G")
    return menu


def view_menu(window: QWidget, tabs: MainTabs, switch: WeightsSwitch, presenting: QAction) -> QMenu:
    menu = QMenu("&View", window)
    add_action(menu, "&Trace", partial(tabs.show_page, tabs.trace), "Ctrl+1")
    add_action(menu, "&Edit", tabs.start_editing, "Ctrl+2")
    add_action(menu, "&Benchmark", partial(tabs.show_page, tabs.bench), "Ctrl+3")
    add_action(menu, "&Workspace", partial(tabs.show_page, tabs.workspace), "Ctrl+4")
    add_action(menu, "&Next Page", partial(tabs.turn_page, 1), "Ctrl+PgDown")
    add_action(menu, "Pre&vious Page", partial(tabs.turn_page, -1), "Ctrl+PgUp")
    menu.addSeparator()
    add_action(menu, "&Switch Original and Edited", switch.toggle, "Ctrl+T")
    menu.addSeparator()
    themes = menu.addMenu("T&heme")
    group = QActionGroup(themes)
    for choice in theme.CHOICES:
        action = add_action(themes, f"&{choice.capitalize()}", partial(preferences.choose_theme, choice))
        action.setCheckable(True)
        action.setChecked(choice == theme.choice)
        group.addAction(action)
    menu.addAction(presenting)
    return menu


def lessons_menu(window: QWidget, session: Session, bar: LessonBar, banner: Banner) -> QMenu:
    def preparation() -> Job[str]:
        return prepare(session.device)  # its first use imports torch, so it must be in the worker

    def start_preparing() -> None:
        task = WorkerTask(Lane.PREPARE, preparation, "Preparing", on_done=banner.confirm, on_error=banner.complain)
        session.runner.submit(task)

    def show_own_folder() -> None:
        own_folder().mkdir(parents=True, exist_ok=True)
        show_on_desktop(own_folder())

    def list_lessons() -> None:
        menu.clear()
        for number, (path, lesson) in enumerate(lessons().items(), 1):
            if isinstance(lesson, Lesson):
                add_action(menu, f"&{number}  {without_mnemonics(lesson.title)}", partial(bar.start, lesson))
            else:
                add_action(menu, f"{without_mnemonics(path.name)} (has a fault)", partial(banner.complain, lesson))
        menu.addSeparator()
        add_action(menu, "&Prepare for Presenting Offline", start_preparing)
        add_action(menu, "Show the Folder for &Your Own", show_own_folder)

    menu = QMenu("&Lessons", window)
    menu.aboutToShow.connect(list_lessons)
    menu.addAction("Lessons")  # until it first opens: macOS hides an empty menu, and reading them slows the start
    return menu


def help_menu(window: QWidget) -> QMenu:
    menu = QMenu("&Help", window)
    add_action(menu, "Show the &Log", lambda: show_on_desktop(log_path()))
    about = add_action(menu, "&About and Citations", lambda: About(window).open(), Keys.HelpContents)
    about.setMenuRole(QAction.MenuRole.AboutRole)
    return menu
