"""Starting, switching, naming and reporting workspaces."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from inspector.gui.core.open_workspace import untitled
from inspector.gui.core.session import Session
from inspector.gui.core.window_state import WindowStateSaver
from inspector.gui.shell import preferences
from inspector.gui.shell.banner import Banner
from inspector.gui.widgets.dialogs import agrees, ask_where_to_save
from inspector.gui.workspace_tab.tab import describe_damage
from inspector.workspace import files
from inspector.workspace.html_report import write_report
from inspector.workspace.lock import InUseError

WORKSPACES = f"Workspaces (*{files.SUFFIX})"


class Documents(QObject):
    leaving = Signal()  # what is still being typed must go to the workspace now
    left = Signal()  # the user agreed to leave it
    switched = Signal()

    def __init__(self, session: Session, saver: WindowStateSaver, banner: Banner, window: QWidget) -> None:
        super().__init__(window)
        self._form = session.form
        self._workspace = session.workspace
        self._saver = saver
        self._banner = banner
        self._window = window
        self._spare: Path | None = None  # the workspace that a second window starts with
        self._temporary: Path | None = None  # a lesson's, which is deleted afterwards unless it has notes

    def start(self, model: str | None, workspace: Path | None) -> None:
        """With the given workspace, or the one that was open last."""
        if path := workspace or self._last_workspace():
            self._banner.attempt(partial(self._start_with, path.absolute()))
        self.remember()
        self._saver.restore(model)

    def new(self) -> None:
        if self.may_leave():
            self.switch(untitled(), files.Contents(state=self._form.state.without_work()))

    def open_workspace(self, path: Path) -> bool:
        """False if the user stays in the present one."""
        self._saver.keep()
        self._workspace.flush()
        contents = files.read_workspace(path)
        if not self.may_leave():
            return False
        self.switch(path, contents)
        return True

    def switch(self, path: Path, contents: files.Contents, model: str | None = None, temporary: bool = False) -> None:
        old = self._workspace.path
        is_spent = old == self._temporary and not self._workspace.has_notes
        self._take(path, contents)
        self._temporary = path if temporary else None
        if is_spent and old != path:
            old.unlink(missing_ok=True)
        self.remember()
        self._saver.restore(model)
        self.switched.emit()

    def may_leave(self) -> bool:
        if field := self._window.focusWidget():
            field.clearFocus()  # a cell or a number that is being typed counts only now
        self.leaving.emit()
        self._saver.keep()
        question = "This workspace's last changes could not be saved. Leave it all the same?"
        if not self._workspace.flush() and not agrees(self._window, "Not saved", question):
            return False
        self.left.emit()
        return True

    def save(self) -> None:
        self._saver.keep()
        if self._workspace.is_untitled or not self._workspace.flush():
            self.save_as()
        else:
            self._banner.confirm(f"{self._workspace.path.name} is saved, as it is after every change.")

    def save_as(self) -> None:
        self._saver.keep()
        path = ask_where_to_save(self._window, "Save the workspace", "workspace", WORKSPACES, insist=True)
        if path is None:
            return
        save = partial(self._workspace.save_as, path)
        if self._banner.attempt(save, f"Saved as {path}. Every change now goes there."):
            self.remember()

    def report(self) -> None:
        workspace = self._workspace
        if path := ask_where_to_save(self._window, "Export a report", "report", "HTML (*.html)"):
            title = "LM Inspector report" if workspace.is_untitled else workspace.path.stem
            write = partial(write_report, path, title, list(workspace.entries.values()), replace=True)
            self._banner.attempt(write, f"Wrote {path}.")

    def remember(self) -> None:
        """Have the next start open this workspace, unless it is a lesson's or a second window's unused one."""
        workspace = self._workspace
        if workspace.path == self._temporary:
            return
        if workspace.path != self._spare or workspace.has_notes or workspace.contents.state.has_work:
            preferences.remember(workspace=str(workspace.path))
        preferences.add_recent(workspace.path)

    def _last_workspace(self) -> Path | None:
        name = preferences.text("workspace")
        if not name:
            return None
        path = Path(name)
        was_never_written = path.parent == untitled().parent and not path.exists()
        return None if was_never_written else path

    def _start_with(self, path: Path) -> None:
        try:
            self._take(path, files.read_workspace(path))
        except InUseError:
            self._spare = self._workspace.path
            raise

    def _take(self, path: Path, contents: files.Contents) -> None:
        self._workspace.switch(path, contents)
        if contents.damaged:
            self._banner.complain(f"{path.name}: {describe_damage(contents.damaged)}")
