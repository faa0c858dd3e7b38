"""A model with some edits in force, and the prompt format that it is asked in: what every job runs on."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import torch
from torch import Tensor

from inspector.editing.edit import Edit, switched_on
from inspector.editing.interventions import Hook, MatrixUpdate, Site, merged, split_by_kind
from inspector.editing.weight_switch import NO_CHANGES, Changes, WeightSwitch
from inspector.errors import InspectorError
from inspector.facts.fact import subjects_of
from inspector.jobs import Job, Steps, labelled
from inspector.models.generation import Around
from inspector.models.hooks import changed_output, replaced_forward
from inspector.models.model import LanguageModel
from inspector.models.runtime.kernels import as_matrix
from inspector.text.prompt_format import PLAIN, PromptFormat
from inspector.text.tokenizer import Tokenizer


def _updates_by_site(edits: Sequence[Edit]) -> dict[Site, list[MatrixUpdate]]:
    by_site = defaultdict(list)
    for edit in edits:
        updates, _ = split_by_kind(edit.interventions)
        for update in updates:
            by_site[update.site].append(update)
    return by_site


@dataclass(frozen=True, eq=False)
class EditedModel:
    """Making one changes nothing. Its edits are in force only inside `live` and `run`."""

    switch: WeightSwitch
    edits: tuple[Edit, ...] = ()  # all switched on
    changes: Changes = NO_CHANGES
    format: PromptFormat = PLAIN

    @property
    def model(self) -> LanguageModel:
        return self.switch.model

    @property
    def digests(self) -> tuple[str, ...]:
        return tuple(edit.digest for edit in self.edits)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """It gives a prompt about an edited subject the tokens that its edit was learnt on."""
        subjects = subjects_of(fact for edit in self.edits for fact in edit.facts)
        return self.model.tokenizer.using(self.format, subjects)

    @property
    def original(self) -> Self:
        return replace(self, edits=(), changes=NO_CHANGES)

    def in_format(self, prompt_format: PromptFormat) -> Self:
        return self if prompt_format == self.format else replace(self, format=prompt_format)

    def with_edits(self, edits: Sequence[Edit]) -> Self:
        """With those of `edits` that are switched on in place of its own. Matrices that stay the same are shared."""
        edits = switched_on(edits)
        interventions = [intervention for edit in edits for intervention in edit.interventions]
        for intervention in interventions:
            if not 0 <= intervention.layer < self.model.info.layers:
                raise InspectorError(f"An edit is for layer {intervention.layer}, which this model does not have.")
        own = _updates_by_site(self.edits)
        matrices = {}
        for site, updates in _updates_by_site(edits).items():
            if updates == own.get(site):
                matrices[site] = self.changes.matrices[site]
            else:
                matrices[site] = self.switch.updated_weight(site, updates)
        hooks = [hook for intervention in merged(interventions) for hook in intervention.hooks(self.model)]
        return replace(self, edits=edits, changes=Changes(matrices, hooks))

    def plus(self, edit: Edit) -> Self:
        return self.with_edits([*self.edits, edit])

    def moved_value(self, layer: int, key: Tensor) -> Tensor:
        """How far its edits have moved the output of a layer's MLP for one key."""
        projection = self.model.mlp_out(layer)
        edited = as_matrix(projection, self.switch.weight(Site(layer), self.changes))
        original = as_matrix(projection, self.switch.weight(Site(layer)))
        return edited.float() @ key - original.float() @ key

    def live(self) -> AbstractContextManager[None]:
        """For work without a `yield` in it."""
        return self.switch.using(self.changes)

    def run[Y, T](self, job: Generator[Y, None, T]) -> Generator[Y, None, T]:
        """Run each step of a job on this model, whatever is live between its steps."""
        with closing(job):
            while True:
                try:
                    with self.live():
                        progress = next(job)
                except StopIteration as end:
                    result: T = end.value
                    return result
                yield progress

    def run_steps[T](self, steps: Steps[T], message: str) -> Job[T]:
        return self.run(labelled(steps, message))


def side_by_side(sides: Sequence[EditedModel], rows: Sequence[int]) -> Around:
    """Let one batch run on several versions of a model: its first `rows[0]` rows on the first, and so on."""
    switch = sides[0].switch

    def split(batch: Tensor) -> list[Tensor]:
        per_row = len(batch) // sum(rows)  # OPT flattens the tokens in its MLP
        return list(batch.split([count * per_row for count in rows]))

    def project(site: Site, x: Tensor) -> Tensor:
        projection = switch.model.projection(*site)
        forward = type(projection).forward  # its class's, as its own is replaced by this function
        weights = [switch.weight(site, side.changes) for side in sides]
        return torch.cat([forward(projection, part, weight) for part, weight in zip(split(x), weights, strict=True)])

    def change_one_side(index: int, hook: Hook, x: Tensor, output: Tensor) -> Tensor:
        parts = split(output)
        parts[index] = hook.change(split(x)[index], parts[index])
        return torch.cat(parts)

    @contextmanager
    def around() -> Iterator[None]:
        with switch.using(NO_CHANGES), ExitStack() as temporary:
            for site in {site for side in sides for site in side.changes.matrices}:
                temporary.enter_context(replaced_forward(switch.model.projection(*site), partial(project, site)))
            for index, side in enumerate(sides):
                for hook in side.changes.hooks:
                    temporary.enter_context(changed_output(hook.module, partial(change_one_side, index, hook)))
            yield

    return around
