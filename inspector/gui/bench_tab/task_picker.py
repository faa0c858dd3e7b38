"""Which tasks to run: the starter pack, the public sets, and the user's own data."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QFileDialog,
    QInputDialog,
    QMenu,
    QSizePolicy,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from inspector.benchmarks.caveats import STARTER_NOTE
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.bank import Bank
from inspector.benchmarks.tasks.registry import FOR_BANKS, SIX_AXES, TASKS, Task
from inspector.benchmarks.tasks.sources import tasks_in
from inspector.errors import InspectorError
from inspector.gui.core.binding import Form
from inspector.gui.widgets.basic import STRETCH, as_tooltip, column, label, menu_button, row
from inspector.gui.widgets.dialogs import TABLES
from inspector.text.language import LANGUAGES, language_name
from inspector.workspace.state import ListedTask

TEXTS = "Text (*.txt *.md *.raw);;All files (*)"
NAME = Qt.ItemDataRole.UserRole  # of the user's own data


def _edition(task: Task) -> str:
    language = language_name(task.language or "en")
    return f"{language} ({task.translation})" if task.translation else language


def _is_ticked(item: QTreeWidgetItem) -> bool:
    return item.checkState(0) == Qt.CheckState.Checked


def _tick(item: QTreeWidgetItem, ticked: bool) -> None:
    item.setCheckState(0, Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)


class TaskPicker(QWidget):
    changed = Signal()
    failed = Signal(str)

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(14)
        self.tree.setAccessibleName("Tasks")
        self.tree.setMinimumHeight(110)
        self.tree.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.tree.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.leaves: list[tuple[QTreeWidgetItem, TaskSpec]] = []
        self._own = self._heading("Your data", "")
        self._own.setHidden(True)
        self.menu = QMenu(self)
        self._add_own_actions()
        self._list_starter_pack()
        self._list_editing_tasks()
        self._list_public_sets()
        self.menu.addSeparator()
        self.menu.addAction("Remove your unticked data from the list", self._remove_unticked)
        add = menu_button("Add", self.menu)
        self.setLayout(column(row(label("Tasks", "heading"), STRETCH, add), self.tree, stretch=self.tree))
        self._at_first = self._listed()
        self.tree.itemChanged.connect(self.changed)
        form.link("bench.tasks", self._chosen, self._show_listed, self.changed)

    @property
    def specs(self) -> list[TaskSpec]:
        return [spec for item, spec in self.leaves if _is_ticked(item)]

    def add_bank(self, path: Path, bank: Bank) -> None:
        """It takes the place of the tasks that were ticked to make it."""
        spec = TaskSpec("bank", (str(path),))
        if spec not in (listed for _, listed in self.leaves):
            self.add(spec, bank.name)
        for item, listed in self.leaves:
            _tick(item, listed == spec)

    def add_evaluation(self, folder: str) -> None:
        """Every task in a BabyLM evaluation folder, with the axes ticked."""
        try:
            found = tasks_in(Path(folder)) if folder else []
        except InspectorError as error:
            self.failed.emit(str(error))
            return
        for task in found:
            self.add(TaskSpec(task, (folder,)), Path(folder).name, task in SIX_AXES)

    def add(self, spec: TaskSpec, name: str, ticked: bool = True) -> None:
        if self._own.isHidden():  # whoever brings data means to run that, not the starter pack
            for item, listed in self.leaves:
                if TASKS[listed.task].starter:
                    _tick(item, False)
        self.tree.scrollToItem(self._add_own(ListedTask(spec, ticked, name or "untitled")))
        self.changed.emit()

    def _list_starter_pack(self) -> None:
        heading = self._heading("Starter pack (model-written)", STARTER_NOTE)
        for task in TASKS.values():
            if task.starter and not task.kind.makes_edits:
                editions = {name: TaskSpec(task.name, language=code) for code, name in LANGUAGES.items()}
                self._family(heading, task.family, editions, True)

    def _list_editing_tasks(self) -> None:
        heading = self._heading("Editing", "Each record is edited, and the model is scored before and after")
        self._leaf(heading, "Edit records (model-written)", TaskSpec("edit-records"), False).setToolTip(0, STARTER_NOTE)
        self._leaf(heading, "CounterFact (downloaded)", TaskSpec("counterfact"), False)
        self._leaf(heading, "KnowEdit's zsRE (downloaded)", TaskSpec("zsre"), False)

    def _list_public_sets(self) -> None:
        hint = "From the Hugging Face hub. For a local copy, use Add."
        public = self._heading("Public sets (downloaded)", hint)
        axes = self._heading("BabyLM (downloaded)", hint)
        for_banks = self._heading("For a bank (downloaded)", f"Asked zero-shot. {hint}")
        headings = dict.fromkeys(FOR_BANKS, for_banks) | dict.fromkeys(SIX_AXES, axes)
        public_copies = self.menu.addMenu("A copy of a public set")
        for family in dict.fromkeys(task.family for task in TASKS.values() if task.hub and not task.kind.makes_edits):
            tasks = [task for task in TASKS.values() if task.family == family]
            name = tasks[0].name
            editions = {_edition(task): TaskSpec(task.name) for task in tasks}
            self._family(headings.get(name, public), family, editions, False)
            copies = public_copies.addMenu(family)
            copies.addAction("Files…", partial(self._add_files, name, "All files (*)"))
            copies.addAction("Folder…", partial(self._add_folder, name))

    def _add_own(self, task: ListedTask) -> QTreeWidgetItem:
        spec = task.selection
        self._own.setHidden(False)
        item = self._leaf(self._own, f"{TASKS[spec.task].family}: {task.name}", spec, task.ticked)
        item.setData(0, NAME, task.name)
        item.setToolTip(0, as_tooltip("\n".join(spec.paths[:10]) or task.name))
        return item

    def _listed(self) -> tuple[ListedTask, ...]:
        tasks = (ListedTask(spec, _is_ticked(item), item.data(0, NAME) or "") for item, spec in self.leaves)
        return tuple(task for task in tasks if task.ticked or task.name)

    def _chosen(self) -> tuple[ListedTask, ...] | None:
        listed = self._listed()
        return None if listed == self._at_first else listed

    def _show_listed(self, tasks: tuple[ListedTask, ...] | None) -> None:
        if tasks is None:
            tasks = self._at_first
        self.leaves = [(item, spec) for item, spec in self.leaves if not item.data(0, NAME)]
        self._own.takeChildren()
        self._own.setHidden(True)
        ticked = {task.selection for task in tasks if not task.name}
        for item, spec in self.leaves:
            _tick(item, spec in ticked)
        for task in tasks:
            if task.name and task.selection.task in TASKS:
                self._add_own(task)
        self.changed.emit()

    def _remove_unticked(self) -> None:
        self._show_listed(tuple(task for task in self._listed() if task.ticked))

    def _add_own_actions(self) -> None:
        self.menu.addAction("Paste text…", self._paste)
        self.menu.addAction("Text files, by sentence…", partial(self._add_files, "perplexity", TEXTS))
        self.menu.addAction("A folder of articles, by sentence…", partial(self._add_folder, "perplexity"))
        self.menu.addAction("Whole documents…", partial(self._add_files, "documents", TEXTS))
        self.menu.addAction("A table of questions…", partial(self._add_files, "choices", TABLES))
        self.menu.addAction("A table of minimal pairs…", partial(self._add_files, "pairs", TABLES))
        self.menu.addAction("Edit records, scored as CounterFact…", partial(self._add_files, "counterfact", TABLES))
        self.menu.addAction("Edit records, scored as zsRE…", partial(self._add_files, "zsre", TABLES))
        self.menu.addSeparator()
        self.menu.addAction(
            "A BabyLM evaluation folder…",
            lambda: self.add_evaluation(QFileDialog.getExistingDirectory(self, "evaluation_data")),
        )

    def _paste(self) -> None:
        text, accepted = QInputDialog.getMultiLineText(self, "Paste text", "It is scored sentence by sentence.")
        if accepted and text.strip():
            self.add(TaskSpec("perplexity", text=text), " ".join(text[:60].split()))

    def _add_files(self, task: str, types: str) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, TASKS[task].family, "", types)
        # A few files are each a data set, such as a text and its translation. Many are one collection.
        if len(names) > 2:
            self.add(TaskSpec(task, tuple(names)), f"{Path(names[0]).name} and {len(names) - 1} more")
        else:
            for name in names:
                self.add(TaskSpec(task, (name,)), Path(name).name)

    def _add_folder(self, task: str) -> None:
        if name := QFileDialog.getExistingDirectory(self, TASKS[task].family):
            self.add(TaskSpec(task, (name,)), Path(name).name)

    def _heading(self, text: str, tip: str) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self.tree, [text])
        item.setToolTip(0, tip)
        item.setExpanded(True)
        return item

    def _family(self, parent: QTreeWidgetItem, name: str, editions: dict[str, TaskSpec], checked: bool) -> None:
        if len(editions) > 1:
            parent = QTreeWidgetItem(parent, [name])
            parent.setFlags(parent.flags() | Qt.ItemFlag.ItemIsAutoTristate)
        for edition, spec in editions.items():
            self._leaf(parent, edition if len(editions) > 1 else name, spec, checked)

    def _leaf(self, parent: QTreeWidgetItem, text: str, spec: TaskSpec, checked: bool) -> QTreeWidgetItem:
        item = QTreeWidgetItem(parent, [text])
        _tick(item, checked)
        self.leaves.append((item, spec))
        return item
