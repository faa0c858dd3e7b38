"""The API's methods that run benchmarks."""

import os
from collections.abc import Mapping, Sequence

from inspector.api.base import RequestRunner
from inspector.benchmarks.comparisons import Change, Difference
from inspector.benchmarks.editors.results import AnyResult
from inspector.benchmarks.results import Result
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.engine.requests.base import absolute
from inspector.engine.requests.benchmarks import BenchRequest
from inspector.errors import InspectorError
from inspector.jobs import finish
from inspector.models.catalog import canonical_name
from inspector.storage.paths import PathLike


class Benchmarking(RequestRunner):
    def bench(
        self,
        task: str,
        data: PathLike | Sequence[PathLike] = (),
        *,
        text: str | None = None,
        language: str | None = None,
        shots: int = TaskSpec.shots,
        limit: int | None = None,
        sample: int | None = None,
        seed: int = TaskSpec.seed,
        split: str = TaskSpec.split,
        stride: int | None = None,
        method: str | None = None,
        layer: int | None = None,
        settings: Mapping[str, bool | int | float | str] | None = None,
        sequential: bool = False,
        generations: int = TaskSpec.generations,
        references: PathLike | None = None,
        target_column: str | None = None,
        hub: bool = False,
    ) -> AnyResult:
        """Score the live weights, and store the result. An interrupted run goes on; a finished one is done again.

        Args:
            task: Such as "perplexity", "mmlu" or "counterfact".
            data: Files or folders. By default the hub's set for a public task, and otherwise the starter pack.
            text: Text to score, in place of `data`.
            language: Of your data, by default a guess; or of the starter pack, "en" or "de".
            shots: Few-shot examples before each question.
            limit: Score only this many of the first items.
            sample: Score only this many random items.
            seed: Of the sample, and of the order of scoring.
            split: How text is cut: "auto", "lines" or "sentences".
            stride: The tokens that a document's window moves by. By default half of it.
            method: For an editing task, the editor, or "none" for the unedited model.
            layer, settings: That editor's, as for `edit`.
            sequential: Make all edits on one model, then score it.
            generations: The number of records that fluency and consistency are measured on.
            references: The ROME authors' attribute_snippets.json, for consistency.
            target_column: The column of the answers to edit to, such as zsRE's "alt".
            hub: Changes nothing, since a public task without `data` always takes the hub's set.
        """
        spec = TaskSpec(
            task,
            paths=tuple(map(absolute, [data] if isinstance(data, str | os.PathLike) else data)),
            text=text,
            language=language,
            shots=shots,
            limit=limit,
            sample=sample,
            seed=seed,
            split=split,
            stride=stride,
            method=method,
            layer=layer,
            settings=tuple((settings or {}).items()),
            sequential=sequential,
            generations=generations,
            references=None if references is None else absolute(references),
            target_column=target_column,
        )
        return self.run(BenchRequest(spec=spec))

    def against_original(self, result: AnyResult, normalised: bool = False) -> Difference:
        """How a result of the edited model differs from the original's, on the same items.

        Args:
            result: From `bench`, with edits in force.
            normalised: Compare length-normalised accuracy, where the task has it.
        """
        if not isinstance(result, Result):
            raise InspectorError("An editing task's result has its scores before the edits in `unedited`.")
        scored = result.run.contestant
        if scored.unedited_key != (self.info.identity, self.info.setup, self.info.precision) or not scored.edits:
            raise InspectorError("This is not a result of this model with edits.")
        request = BenchRequest(spec=result.run.selection, edits=(), reuse=True)
        data = finish(request.data(), self.on_progress)
        if data.about != result.about:
            raise InspectorError("The data has changed since this result was made.")
        original = self.run(request.preloaded(data))
        assert isinstance(original, Result)
        keys = frozenset(result.columns.keys)
        return Difference(Change.EDITED, original, result, keys, normalised and result.about.kind.has_normalised)

    def mark_adapted(self, base: PathLike) -> None:
        """Note that this model was trained from another, so that their results are compared.

        Args:
            base: That model's hub id or folder.
        """
        Store().mark_adapted(self.info.name, canonical_name(os.fspath(base)))
