"""Opening whatever is chosen or dropped, and naming, switching and reporting workspaces."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QFileDialog, QMenu, QMessageBox, QWidget

from inspector.benchmarks.banks import bank
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks import sources
from inspector.errors import InspectorError
from inspector.gui.core.open_workspace import LESSON, InUseError, untitled
from inspector.gui.shell import preferences
from inspector.gui.widgets.dialogs import ask_where_to_save
from inspector.gui.workspace_tab.tab import describe_damage
from inspector.ledger import archive
from inspector.lessons.lesson import read_lesson
from inspector.storage import tables
from inspector.workspace import files
from inspector.workspace.html_report import write_report

if TYPE_CHECKING:
    from inspector.gui.window import MainWindow

WORKSPACES = f"Workspaces (*{files.SUFFIX})"


class Documents:
    def __init__(self, window: MainWindow) -> None:
        self._window, self._workspace = window, window.session.workspace
        self._spare: Path | None = None  # the workspace that a second window starts with
        self._openers: dict[str, Callable[[Path], object]] = {
            files.SUFFIX: self.open_workspace,
            ".safetensors": self._open_edits,
            ".toml": lambda path: window.lesson.start(read_lesson(path)),
            bank.SUFFIX: self._open_bank,
            archive.SUFFIX: self._import_ledger,
            **dict.fromkeys(sources.TEXT_SUFFIXES, partial(self._add_task, "perplexity")),
            **dict.fromkeys(tables.SUFFIXES, self._ask_about_table),
        }

    def start(self, model: str | None, workspace: Path | None) -> None:
        """With the given workspace, or the one that was open last."""
        last = Path(name) if (name := preferences.text("workspace")) else None
        # An untitled one has no file until something is in it.
        if path := workspace or (last if last and (last.exists() or last.parent != untitled().parent) else None):
            self._window.attempt(partial(self._start_with, path.absolute()))
        self.remember()
        self._window.saver.restore(model)

    def choose(self) -> None:
        kinds = (
            f"All that can be opened ({' '.join(f'*{each}' for each in self._openers)});;{WORKSPACES};;All files (*)"
        )
        if name := QFileDialog.getOpenFileName(self._window, "Open", "", kinds)[0]:
            self.open(Path(name))

    def open(self, path: Path) -> None:
        self._window.attempt(partial(self._open, path.absolute()))

    def new(self) -> None:
        if self.may_leave():
            self.switch(untitled(), files.Contents(state=self._window.session.form.state.without_work()))

    def open_workspace(self, path: Path) -> None:
        self._window.saver.keep()
        self._workspace.flush()
        contents = files.read_workspace(path)
        if self.may_leave():
            self.switch(path, contents)
            self._window.tabs.setCurrentWidget(self._window.workspace_tab)

    def switch(self, path: Path, contents: files.Contents, model: str | None = None) -> None:
        left = self._workspace.path
        spent = self._workspace.is_untitled and left.name.startswith(LESSON) and not self._workspace.has_notes
        self._take(path, contents)
        if spent:
            left.unlink(missing_ok=True)
        self.remember()
        self._window.saver.restore(model)
        self._window.trace_tab.main.restart()  # so that a trace on show is in this workspace too

    def may_leave(self) -> bool:
        """Ends any lesson."""
        if field := self._window.focusWidget():
            field.clearFocus()  # a cell or a number that is being typed counts only now
        self._window.workspace_tab.keep_note()
        self._window.saver.keep()
        question = "This workspace's last changes could not be saved. Leave it all the same?"
        if (
            not self._workspace.flush()
            and QMessageBox.question(self._window, "Not saved", question) != QMessageBox.StandardButton.Yes
        ):
            return False
        self._window.lesson.close_lesson()
        return True

    def save(self) -> None:
        self._window.saver.keep()
        if self._workspace.is_untitled or not self._workspace.flush():
            self.save_as()
        else:
            self._window.say(f"{self._workspace.path.name} is saved, as it is after every change.")

    def save_as(self) -> None:
        self._window.saver.keep()
        path = ask_where_to_save(self._window, "Save the workspace", "workspace", WORKSPACES, insist=True)
        if path is None:
            return
        if self._window.attempt(
            partial(self._workspace.save_as, path), f"Saved as {path}. Every change now goes there."
        ):
            self.remember()

    def report(self) -> None:
        workspace = self._workspace
        if path := ask_where_to_save(self._window, "Export a report", "report", "HTML (*.html)"):
            title = "LM Inspector report" if workspace.is_untitled else workspace.path.stem
            write = partial(write_report, path, title, list(workspace.entries.values()), replace=True)
            self._window.attempt(write, f"Wrote {path}.")

    def remember(self) -> None:
        """Have the next start open this workspace, unless it is a lesson's or a second window's unused one."""
        workspace = self._workspace
        if self._window.lesson.is_running:
            return
        if workspace.path != self._spare or workspace.has_notes or workspace.contents.state.has_work:
            preferences.remember(workspace=str(workspace.path))
        preferences.add_recent(workspace.path)

    def _start_with(self, path: Path) -> None:
        try:
            self._take(path, files.read_workspace(path))
        except InUseError:
            self._spare = self._workspace.path
            raise

    def _take(self, path: Path, contents: files.Contents) -> None:
        self._workspace.switch(path, contents)
        if contents.damaged:
            self._window.complain(f"{path.name}: {describe_damage(contents.damaged)}")

    def _open(self, path: Path) -> None:
        if not path.exists():
            raise InspectorError(f"There is no file {path}.")
        folder = path if path.is_dir() else path.parent
        if (folder / "config.json").is_file() and (path.is_dir() or path.name.startswith(("config.", "model"))):
            self._window.prompt_bar.model_bar.picker.open_model(str(folder))
        elif path.is_dir():
            self._ask_about_folder(path)
        elif opener := self._openers.get(path.suffix.lower()):
            opener(path)
        else:
            raise InspectorError(
                f"{path.name} cannot be opened. These can: a model's folder, {', '.join(self._openers)}."
            )
        preferences.add_recent(path)

    def _open_edits(self, path: Path) -> None:
        self._window.show_page(self._window.edit_tab)
        self._window.edit_tab.stack.open_file(path)

    def _open_bank(self, path: Path) -> None:
        self._window.show_page(self._window.bench_tab.bank)
        self._window.bench_tab.bank.open_file(str(path))

    def _import_ledger(self, path: Path) -> None:
        self._window.show_page(self._window.bench_tab.runs)
        self._window.bench_tab.runs.import_ledgers([path])

    def _add_task(self, task: str, path: Path) -> None:
        self._window.show_page(self._window.bench_tab)
        self._window.bench_tab.tasks.add(TaskSpec(task, (str(path),)), path.name)

    def _ask(self, path: Path, uses: dict[str, tuple[QWidget, Callable[[], object]]]) -> None:
        """Each use, with the page that it leads to."""
        self.question = menu = QMenu(self._window)
        menu.addAction(f"{path.name.replace('&', '&&')} holds").setEnabled(False)
        for text, (page, use) in uses.items():
            menu.addAction(text, partial(self._window.show_page, page)).triggered.connect(lambda *_, use=use: use())
        menu.popup(QCursor.pos())

    def _ask_about_table(self, path: Path) -> None:
        bench, many = self._window.bench_tab, self._window.edit_tab.many
        tasks = {
            "Questions to score": "choices",
            "Minimal pairs to score": "pairs",
            "Records to score editors on": "counterfact",
        }
        scored = {text: (bench, partial(self._add_task, task, path)) for text, task in tasks.items()}
        self._ask(path, {"Facts to write into the model": (many, partial(many.add_file, str(path))), **scored})

    def _ask_about_folder(self, path: Path) -> None:
        bench = self._window.bench_tab
        uses: dict[str, tuple[QWidget, Callable[[], object]]] = {
            "Checkpoints": (bench.checkpoints, partial(bench.checkpoints.add_from, str(path))),
            "A BabyLM evaluation": (bench, partial(bench.tasks.add_evaluation, str(path))),
            "Articles to score": (bench, partial(self._add_task, "perplexity", path)),
        }
        self._ask(path, uses)
