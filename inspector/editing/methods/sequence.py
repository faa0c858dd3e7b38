"""Writing many facts one after another, each on top of those before it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from inspector.editing.edit import Edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.interventions import Arrays, Intervention, MatrixUpdate, Site, decode, encode
from inspector.editing.results import Optimisation, Written
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job, retold
from inspector.storage.checkpoint import Checkpoint


def numbered[T](job: Job[T], index: int, count: int) -> Job[T]:
    return job if count == 1 else retold(job, f"Fact {index + 1:,} of {count:,}", index / count)


@dataclass(frozen=True)
class _SoFar:
    totals: dict[Site, MatrixUpdate] = field(default_factory=dict)  # whole, so that a late fact costs no more
    factored: tuple[MatrixUpdate, ...] = ()  # the same updates, where they came as factors
    others: tuple[Intervention, ...] = ()

    def plus(self, interventions: Sequence[Intervention]) -> Self:
        updates = [new for new in interventions if isinstance(new, MatrixUpdate)]
        totals = dict(self.totals)
        for update in updates:
            earlier = totals[update.site].right if update.site in totals else 0
            totals[update.site] = MatrixUpdate(update.layer, None, earlier + update.matrix, update.part)
        factored = (update for update in updates if update.left is not None)
        others = (new for new in interventions if not isinstance(new, MatrixUpdate))
        return type(self)(totals, (*self.factored, *factored), (*self.others, *others))

    def joined(self) -> list[Intervention]:
        """One update a site, as factors while those are the smaller."""
        joined: list[Intervention] = []
        for site, total in sorted(self.totals.items()):
            pairs = [(own.left, own.right) for own in self.factored if own.site == site and own.left is not None]
            rank = sum(len(right) for _, right in pairs)
            if pairs and rank * sum(total.shape) <= total.right.size:
                lefts, rights = zip(*pairs, strict=True)
                joined.append(MatrixUpdate(site.layer, np.hstack(lefts), np.vstack(rights), site.part))
            else:
                joined.append(total)
        return [*joined, *self.others]

    def as_arrays(self) -> Arrays:
        descriptions, arrays = encode([*self.totals.values(), *self.factored, *self.others], "so far")
        return arrays | {"descriptions": np.frombuffer(json.dumps(descriptions).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        saved = decode(json.loads(arrays["descriptions"].tobytes()), arrays, "so far")
        updates = [own for own in saved if isinstance(own, MatrixUpdate)]
        return cls(
            {update.site: update for update in updates if update.left is None},
            tuple(update for update in updates if update.left is not None),
            tuple(own for own in saved if not isinstance(own, MatrixUpdate)),
        )


def in_sequence(
    write: Callable[[EditedModel, TokenizedFact], Job[Written]],
    base: EditedModel,
    facts: Sequence[TokenizedFact],
    checkpoint: Checkpoint,
) -> Job[Written]:
    if len(facts) == 1:
        return (yield from write(base, facts[0]))
    so_far = _SoFar.from_arrays(checkpoint.arrays) if checkpoint.resumed else _SoFar()
    plain_facts = tuple(tokenized.fact for tokenized in facts)
    optimisation = Optimisation()
    for index in range(checkpoint.resumed, len(facts)):
        earlier = Edit(plain_facts[:index], "", (*so_far.totals.values(), *so_far.others))
        interventions, optimisation = yield from numbered(write(base.plus(earlier), facts[index]), index, len(facts))
        so_far = so_far.plus(interventions)
        checkpoint.reached(index + 1, so_far.as_arrays)
    return Written(so_far.joined(), optimisation)
