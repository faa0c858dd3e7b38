"""Running requests to their end, which is all that the API's methods do."""

from collections.abc import Callable

from inspector.editing.edit import Edit
from inspector.editing.stack import EditStack
from inspector.engine.engine import Engine
from inspector.engine.provenance import Response
from inspector.engine.requests.base import Command, Request
from inspector.errors import InspectorError
from inspector.jobs import Progress, finish
from inspector.models.info import ModelInfo
from inspector.models.model import LanguageModel

type OnProgress = Callable[[Progress], None] | None


class RequestRunner:
    def __init__(self, model: LanguageModel, on_progress: OnProgress = None) -> None:
        self.engine = Engine(model)
        self.on_progress = on_progress

    @property
    def stack(self) -> EditStack:
        return self.engine.stack

    @property
    def model(self) -> LanguageModel:
        return self.stack.model

    @property
    def info(self) -> ModelInfo:
        """The model's name, identity, size, device and precision."""
        return self.model.info

    @property
    def edits(self) -> tuple[Edit, ...]:
        """Those that were made or loaded, oldest first, also the ones that are switched off."""
        return self.stack.edits

    def run[R](self, request: Request[R]) -> R:
        """Run any request, and return its result.

        Args:
            request: Such as `inspector.requests.TraceRequest(prompt=…)`, or a result's `provenance.request`.
        """
        return self.respond(request).result

    def respond[R](self, request: Request[R]) -> Response[R]:
        """As `run`, with the `provenance` beside the `result`, also where that is plain text.

        Args:
            request: Any request.
        """
        if isinstance(request, Command) and request.changes_edits and not self.stack.showing_edited:
            raise InspectorError("Edits cannot be made or undone inside `with original()`.")
        return finish(self.engine.run(request), self.on_progress)
