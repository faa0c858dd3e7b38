"""The API's methods that make, grade and try edits."""

from collections.abc import Mapping, Sequence

from inspector.api.base import RequestRunner
from inspector.editing.edit import Edit, Scalar
from inspector.editing.evaluation.report_card_results import Card, EditorComparison, EditStatus
from inspector.editing.methods.editor import Editor
from inspector.editing.methods.hypernetworks.recipes import Training
from inspector.editing.methods.registry import DEFAULT_FOR_MANY, DEFAULT_METHOD, chosen_editor
from inspector.editing.results import BatchResult, EditResult
from inspector.engine.requests.editing import (
    CompareEditorsRequest,
    EditManyRequest,
    EditRequest,
    FactRequest,
    RecheckRequest,
    ReportCardRequest,
    SweepRequest,
    TrainRequest,
)
from inspector.errors import InspectorError
from inspector.experiments.layer_sweep_results import Sweep
from inspector.facts.fact import NEIGHBOUR, PARAPHRASE, Fact, Probe
from inspector.facts.readers import Facts, facts_field
from inspector.storage.paths import PathLike


def _listed[T](given: str | Sequence[T]) -> Sequence[T | str]:
    return [given] if isinstance(given, str) else given


class Editing(RequestRunner):
    def fact(
        self,
        prompt: str,
        target: str,
        subject: str | None = None,
        occurrence: int | None = None,
        true: str = "",
        paraphrases: Sequence[str] = (),
        neighbours: Sequence[str] = (),
    ) -> Fact:
        """A fact with the probes for its report card. Those of a kind that is not given are suggested.

        Args:
            prompt: The start of a sentence.
            target: The new answer.
            subject: The words that the fact is about. By default a guess.
            occurrence: Which occurrence of the subject is meant, counted from 1.
            true: The old answer. By default the model's own.
            paraphrases: Prompts that should give the new answer too.
            neighbours: Prompts about similar subjects, which should not.
        """
        probes = (
            *(Probe(PARAPHRASE, text) for text in _listed(paraphrases)),
            *(Probe(NEIGHBOUR, text) for text in _listed(neighbours)),
        )
        return self.run(
            FactRequest(prompt=prompt, subject=subject, occurrence=occurrence, target=target, true=true, probes=probes)
        )

    def edit(
        self,
        prompt: str | Fact,
        target: str = "",
        subject: str | None = None,
        *,
        occurrence: int | None = None,
        method: str | Editor = DEFAULT_METHOD,
        layer: int | None = None,
        steps: int | None = None,
        statistics: PathLike | None = None,
        settings: Mapping[str, Scalar] | None = None,
        keep_harmful: bool = False,
    ) -> EditResult:
        """Rewrite the weights so that `prompt` continues with `target`.

        Args:
            prompt: The start of a sentence, or a whole `Fact`.
            target, subject, occurrence: As for `fact`.
            method: An editor's name, such as "memit", or what `inspector.editor` returns.
            layer: From 0; MEMIT's last. By default the editor's own for the model.
            steps: The most optimisation steps to take.
            statistics: The source of key statistics: "sampled", "none", or a text file.
            settings: The editor's other settings, by name.
            keep_harmful: Keep the edit even if it damages the model on unrelated text.
        """
        editor = chosen_editor(method, layer, steps, statistics, settings)
        if isinstance(prompt, Fact) and (target or subject or occurrence):
            raise InspectorError("A Fact has its own target and subject, so give neither beside it.")
        fact = prompt if isinstance(prompt, Fact) else self.fact(prompt, target, subject, occurrence)
        return self.run(EditRequest(fact=fact, editor=editor, keep_harmful=keep_harmful))

    def edit_many(
        self,
        facts: Facts,
        *,
        limit: int | None = None,
        target_column: str | None = None,
        method: str | Editor = DEFAULT_FOR_MANY,
        layer: int | None = None,
        steps: int | None = None,
        statistics: PathLike | None = None,
        settings: Mapping[str, Scalar] | None = None,
        keep_harmful: bool = False,
    ) -> BatchResult:
        """Write many facts as one edit. If it is stopped or refused, the same call goes on from where it was.

        Args:
            facts: A file, a folder, or a list of `Fact`s.
            limit: Take only this many of the first facts.
            target_column: The file's column of new answers. By default a guess, which the result's `notes` show.
            method, layer, steps, statistics, settings, keep_harmful: As for `edit`.
        """
        request = EditManyRequest(
            facts=facts_field(facts),
            limit=limit,
            target_column=target_column,
            editor=chosen_editor(method, layer, steps, statistics, settings),
            keep_harmful=keep_harmful,
        )
        return self.run(request)

    def card(self, edit: Edit | None = None) -> Card:
        """An edit's report card: all edits with it, against all edits without it.

        Args:
            edit: By default the last one.
        """
        if not self.edits:
            raise InspectorError("There is no edit to grade.")
        return self.run(ReportCardRequest(digest=(edit or self.edits[-1]).digest))

    def recheck(self) -> tuple[EditStatus, ...]:
        """Whether each edit that is switched on still holds."""
        return self.run(RecheckRequest())

    def compare_editors(self, fact: Fact, methods: Sequence[str | Editor] | None = None) -> EditorComparison:
        """Try editors on one fact, each on the original weights. No edit is kept.

        Args:
            fact: As `fact` returns it.
            methods: By default all that need no more training.
        """
        editors = None if methods is None else tuple(map(chosen_editor, _listed(methods)))
        return self.run(CompareEditorsRequest(fact=fact, editors=editors))

    def train(
        self,
        method: str,
        facts: Facts | None = None,
        *,
        target_column: str | None = None,
        recipe: str = TrainRequest.recipe,
        steps: int | None = None,
        afresh: bool = False,
    ) -> Training:
        """Train an editor for this model. A training that was stopped goes on.

        Args:
            method: "ke" or "mend".
            facts: A file, a folder, or a list of `Fact`s. By default the starter pack.
            target_column: As for `edit_many`.
            recipe: "reduced", or "published", which takes hours to days on a GPU.
            steps: The most steps. Fewer than were taken ends it there.
            afresh: Replace an earlier editor, or another stopped training.
        """
        request = TrainRequest(
            method=method,
            facts=facts_field(facts),
            target_column=target_column,
            recipe=recipe,
            steps=steps,
            afresh=afresh,
        )
        return self.run(request)

    def sweep(
        self,
        facts: Facts,
        *,
        layers: Sequence[int] | None = None,
        limit: int | None = None,
        target_column: str | None = None,
    ) -> Sweep:
        """Try ROME at every layer and token of the original weights. No edit is kept, and a stopped sweep goes on.

        Args:
            layers: By default up to twelve, evenly spaced.
            facts, limit, target_column: As for `edit_many`.
        """
        chosen = None if layers is None else tuple(layers)
        return self.run(SweepRequest(facts=facts_field(facts), limit=limit, target_column=target_column, layers=chosen))
