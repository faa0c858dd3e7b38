"""Opening whatever is chosen or dropped, each in the place where it belongs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QFileDialog, QMenu

from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks import bank, sources
from inspector.errors import InspectorError
from inspector.gui.prompt_bar.model_bar import ModelPicker
from inspector.gui.shell import preferences
from inspector.gui.shell.banner import Banner
from inspector.gui.shell.documents import WORKSPACES, Documents
from inspector.gui.shell.lesson_bar import LessonBar
from inspector.gui.shell.tabs import MainTabs
from inspector.gui.widgets.basic import add_action, without_mnemonics
from inspector.ledger import archive
from inspector.lessons.lesson import read_lesson
from inspector.storage import tables
from inspector.workspace import files

type Opener = Callable[[Path], object]


class FileOpener:
    def __init__(
        self, tabs: MainTabs, picker: ModelPicker, documents: Documents, lesson: LessonBar, banner: Banner
    ) -> None:
        self._tabs = tabs
        self._picker = picker
        self._documents = documents
        self._banner = banner
        self._openers: dict[str, Opener] = {
            files.SUFFIX: self._open_workspace,
            ".safetensors": self._open_edits,
            ".toml": lambda path: lesson.start(read_lesson(path)),
            bank.SUFFIX: self._open_bank,
            archive.SUFFIX: self._import_ledger,
            **dict.fromkeys(sources.TEXT_SUFFIXES, partial(self._add_task, "perplexity")),
            **dict.fromkeys(tables.SUFFIXES, self._ask_about_table),
        }

    def choose(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in self._openers)
        kinds = f"All that can be opened ({patterns});;{WORKSPACES};;All files (*)"
        if name := QFileDialog.getOpenFileName(self._tabs, "Open", "", kinds)[0]:
            self.open(Path(name))

    def open(self, path: Path) -> None:
        self._banner.attempt(partial(self._open, path.absolute()))

    def _open(self, path: Path) -> None:
        if not path.exists():
            raise InspectorError(f"There is no file {path}.")
        folder = path if path.is_dir() else path.parent
        if (folder / "config.json").is_file() and (path.is_dir() or path.name.startswith(("config.", "model"))):
            self._picker.open_model(str(folder))
        elif path.is_dir():
            self._ask_about_folder(path)
        elif opener := self._openers.get(path.suffix.lower()):
            opener(path)
        else:
            suffixes = ", ".join(self._openers)
            raise InspectorError(f"{path.name} cannot be opened. These can: a model's folder, {suffixes}.")
        preferences.add_recent(path)

    def _open_workspace(self, path: Path) -> None:
        if self._documents.open_workspace(path):
            self._tabs.show_page(self._tabs.workspace)

    def _open_edits(self, path: Path) -> None:
        self._tabs.show_page(self._tabs.edit)
        self._tabs.edit.stack.open_file(path)

    def _open_bank(self, path: Path) -> None:
        self._tabs.show_page(self._tabs.bench.bank)
        self._tabs.bench.bank.open_file(str(path))

    def _import_ledger(self, path: Path) -> None:
        self._tabs.show_page(self._tabs.bench.runs)
        self._tabs.bench.runs.import_ledgers([path])

    def _add_task(self, task: str, path: Path) -> None:
        self._tabs.show_page(self._tabs.bench)
        self._tabs.bench.tasks.add(TaskSpec(task, (str(path),)), path.name)

    def _add_facts(self, path: Path) -> None:
        self._tabs.show_page(self._tabs.edit.many)
        self._tabs.edit.many.add_file(str(path))

    def _add_checkpoints(self, path: Path) -> None:
        self._tabs.show_page(self._tabs.bench.checkpoints)
        self._tabs.bench.checkpoints.add_from(str(path))

    def _add_evaluation(self, path: Path) -> None:
        self._tabs.show_page(self._tabs.bench)
        self._tabs.bench.tasks.add_evaluation(str(path))

    def _ask_about_table(self, path: Path) -> None:
        uses: dict[str, Opener] = {
            "Facts to write into the model": self._add_facts,
            "Questions to score": partial(self._add_task, "choices"),
            "Minimal pairs to score": partial(self._add_task, "pairs"),
            "Records to score editors on": partial(self._add_task, "counterfact"),
        }
        self._ask(path, uses)

    def _ask_about_folder(self, path: Path) -> None:
        uses: dict[str, Opener] = {
            "Checkpoints": self._add_checkpoints,
            "A BabyLM evaluation": self._add_evaluation,
            "Articles to score": partial(self._add_task, "perplexity"),
        }
        self._ask(path, uses)

    def _ask(self, path: Path, uses: dict[str, Opener]) -> None:
        self.question = QMenu(self._tabs)
        self.question.addAction(f"{without_mnemonics(path.name)} holds").setEnabled(False)
        for text, use in uses.items():
            add_action(self.question, text, partial(use, path))
        self.question.popup(QCursor.pos())
