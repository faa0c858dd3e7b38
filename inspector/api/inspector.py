"""One model with its stack of edits. Each method builds a request, and runs it to its end. See docs/python.md."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from inspector.api.base import OnProgress
from inspector.api.benchmarks import Benchmarking
from inspector.api.editing import Editing
from inspector.api.tracing import Tracing
from inspector.editing.edit import Edit
from inspector.editing.results import Comparison
from inspector.engine.requests.base import absolute
from inspector.engine.requests.editing import ExportRequest
from inspector.engine.requests.prompting import CompareRequest, GenerateRequest, PredictRequest
from inspector.engine.requests.stack import (
    AmendEditRequest,
    LoadEditsRequest,
    RedoRequest,
    RemoveEditRequest,
    SaveEditsRequest,
    ShowEditsRequest,
    UndoRequest,
)
from inspector.jobs import finish
from inspector.models import loading
from inspector.models.decoding import Decoding
from inspector.storage.paths import PathLike
from inspector.text.prompts import Prediction


def _decoding(given: Decoding | int | None) -> Decoding:
    if isinstance(given, Decoding):
        return given
    return Decoding() if given is None else Decoding(max_tokens=given)


class Inspector(Tracing, Editing, Benchmarking):
    """Bad input raises `InspectorError` and changes nothing."""

    def predict(
        self, prompt: str, count: int = PredictRequest.count, *, subject: str | None = None
    ) -> tuple[Prediction, ...]:
        """The likeliest next tokens under the live weights.

        Args:
            prompt: The start of a sentence.
            count: How many.
            subject: Add a start token if `trace` and `edit` would for this subject.
        """
        return self.run(PredictRequest(prompt=prompt, subject=subject, count=count))

    def generate(self, prompt: str, decoding: Decoding | int | None = None, *, subject: str | None = None) -> str:
        """The prompt's continuation under the live weights.

        Args:
            decoding: How tokens are chosen, or just the most to add. By default greedily.
            prompt, subject: As for `predict`.
        """
        return self.run(GenerateRequest(prompt=prompt, subject=subject, decoding=_decoding(decoding)))

    def compare(self, prompts: str | Sequence[str], decoding: Decoding | int | None = None) -> tuple[Comparison, ...]:
        """Each prompt's continuation under the original and the edited weights, with one seed.

        Args:
            prompts: One, or up to 50.
            decoding: As for `generate`.
        """
        texts = (prompts,) if isinstance(prompts, str) else tuple(prompts)
        return self.run(CompareRequest(prompts=texts, decoding=_decoding(decoding)))

    def switch(self, edit: Edit, on: bool) -> None:
        """Take an edit out of the weights, or put it back. It stays in `edits`.

        Args:
            edit: One of `edits`.
            on: Whether it is in force.
        """
        self.run(AmendEditRequest(digest=edit.digest, on=bool(on)))

    def remove(self, edit: Edit) -> None:
        """Take an edit out of the stack. Later ones stay as they were computed, and `undo` brings it back.

        Args:
            edit: One of `edits`.
        """
        self.run(RemoveEditRequest(digest=edit.digest))

    def undo(self) -> Edit:
        """Take back the last edit or removal, bit-exactly."""
        return self.run(UndoRequest())

    def redo(self) -> Edit:
        """Do again what `undo` took back."""
        return self.run(RedoRequest())

    @contextmanager
    def original(self) -> Iterator[None]:
        """Use the unedited weights inside the `with` block."""
        was_edited = self.stack.showing_edited
        self.run(ShowEditsRequest(edited=False))
        try:
            yield
        finally:
            self.run(ShowEditsRequest(edited=was_edited))

    def save_edits(self, path: PathLike, *, replace: bool = False) -> None:
        """Write all edits to one file.

        Args:
            path: Such as "edits.safetensors".
            replace: Needed if the file holds other edits, which were neither loaded from it nor saved to it here.
        """
        self.run(SaveEditsRequest(path=absolute(path), replace=replace))

    def load_edits(self, path: PathLike) -> None:
        """Apply a file's edits on top of those already made. One that is there already is not applied twice.

        Args:
            path: A file from `save_edits`, for this model.
        """
        self.run(LoadEditsRequest(path=absolute(path)))

    def export(self, folder: PathLike) -> str:
        """Write the edited model as an ordinary transformers folder, and say what was written.

        Args:
            folder: A new or empty one.
        """
        return self.run(ExportRequest(folder=absolute(folder)))


def load(model: PathLike | None = None, device: str | None = None, *, on_progress: OnProgress = None) -> Inspector:
    """Open a model, downloading it if need be.

    Args:
        model: A hub id or a folder. By default a GPT-2 that suits the device.
        device: "cuda", "cuda:N", "mps" or "cpu". By default the first of these that exists.
        on_progress: Called with each `Progress` of this and every later job. An exception in it cancels the job.
    """
    name = None if model is None else os.fspath(model)
    return Inspector(finish(loading.load(name, device), on_progress), on_progress)
