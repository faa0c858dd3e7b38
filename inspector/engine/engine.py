"""The one owner of a model and its edits. The window, the command line and the API all give it requests."""

from pathlib import Path
from typing import Protocol

from inspector.editing.stack import EditStack
from inspector.engine.provenance import Response
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models import loading
from inspector.models.model import LanguageModel
from inspector.models.runtime import hardware


class _Startable[R](Protocol):
    def start(self, engine: "Engine", /) -> Job[Response[R]]: ...


class Engine:
    def __init__(self, model: LanguageModel | None = None) -> None:
        self.open_stack = EditStack(model) if model else None
        self.edit_files: dict[Path, set[str]] = {}  # the digests that were loaded from, or saved to, each file

    @property
    def stack(self) -> EditStack:
        if self.open_stack is None:
            raise InspectorError("No model is open. Choose one at the top of the window.")
        return self.open_stack

    def run[R](self, request: _Startable[R]) -> Job[Response[R]]:
        """Nothing happens before the job's first step. That is when it takes the weights that it then keeps."""
        if self.open_stack is None:
            return request.start(self)
        return hardware.within_memory(request.start(self), self.stack.model.device)

    def open(self, name: str | None, device: str | None, download: bool) -> Job[None]:
        """The open model stays until the new one is ready, unless there is no room for both."""
        model = yield from loading.load(name, device, self._close, download)
        self._close()
        self.open_stack = EditStack(model)

    def _close(self) -> None:
        if self.open_stack is not None:
            self.open_stack = None
            self.edit_files = {}
            hardware.release_memory()
