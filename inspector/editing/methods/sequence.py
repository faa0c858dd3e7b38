"""Writing many facts one after another, each on top of those before it."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from inspector.editing.edit import Edit
from inspector.editing.edited_model import EditedModel
from inspector.editing.interventions import (
    Arrays,
    Intervention,
    MatrixUpdate,
    Site,
    decode,
    encode,
    merged,
    split_by_kind,
)
from inspector.editing.results import Optimisation, Written
from inspector.facts.fact import TokenizedFact
from inspector.jobs import Job, retold
from inspector.storage.checkpoint import Checkpoint


def numbered[T](job: Job[T], index: int, count: int) -> Job[T]:
    return job if count == 1 else retold(job, f"Fact {index + 1:,} of {count:,}", index / count)


def _as_factors(earlier: MatrixUpdate | None, new: MatrixUpdate) -> MatrixUpdate | None:
    """The sum of two updates as left @ right. None if the new one has no factors, or a whole matrix is smaller."""
    if new.left is None:
        return None
    left = new.left  # [out, rank]
    right = new.right  # [rank, in]
    if earlier is not None and earlier.left is not None:
        left = np.hstack([earlier.left, left])
        right = np.vstack([earlier.right, right])
    return replace(new, left=left, right=right) if left.size + right.size <= math.prod(new.shape) else None


@dataclass(frozen=True)
class _SoFar:
    """The interventions for the facts so far, with one update a site."""

    totals: dict[Site, MatrixUpdate] = field(default_factory=dict)  # whole, so that a late fact costs no more
    factored: dict[Site, MatrixUpdate] = field(default_factory=dict)  # the same, where factors are the smaller
    others: tuple[Intervention, ...] = ()

    def plus(self, interventions: Sequence[Intervention]) -> Self:
        updates, others = split_by_kind(interventions)
        totals = dict(self.totals)
        factored = dict(self.factored)
        for update in updates:
            site = update.site
            still_factored = site in factored or site not in totals
            if still_factored and (factors := _as_factors(factored.pop(site, None), update)):
                factored[site] = factors
            earlier = totals[site].right if site in totals else 0
            totals[site] = replace(update, left=None, right=earlier + update.matrix)
        return type(self)(totals, factored, tuple(merged([*self.others, *others])))

    def smallest(self) -> list[Intervention]:
        updates = self.totals | self.factored
        return [*(updates[site] for site in sorted(updates)), *self.others]

    def as_arrays(self) -> Arrays:
        descriptions, arrays = encode([*self.totals.values(), *self.factored.values(), *self.others], "so far")
        return arrays | {"descriptions": np.frombuffer(json.dumps(descriptions).encode(), np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        descriptions = json.loads(arrays["descriptions"].tobytes())
        updates, others = split_by_kind(decode(descriptions, arrays, "so far"))
        totals = {update.site: update for update in updates if update.left is None}
        factored = {update.site: update for update in updates if update.left is not None}
        return cls(totals, factored, tuple(others))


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
    return Written(so_far.smallest(), optimisation)
