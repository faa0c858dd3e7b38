"""Generations before and after edits, in one batch and with one seed."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import cast

import torch
from torch import Tensor

from inspector.editing.results import Comparison, Site
from inspector.editing.stack import ORIGINAL, EditStack, Weights
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.decoding import Decoding
from inspector.models.generation import Around, generate
from inspector.models.hooks import replaced_forward
from inspector.text.prompts import Prompt

MAX_PROMPTS = 50


def row_wise(stack: EditStack, sides: Sequence[Weights], rows: Sequence[int]) -> Around:
    """Let one batch run on several sets of weights: its first `rows[0]` rows on the first, and so on."""

    def project(site: Site, x: Tensor) -> Tensor:
        projection = stack.model.projection(*site)
        per_row = len(x) // sum(rows)  # OPT flattens the tokens in its MLP
        parts = zip(x.split([count * per_row for count in rows]), sides, strict=True)
        return torch.cat([type(projection).forward(projection, part, stack.weight(site, side)) for part, side in parts])

    @contextmanager
    def around() -> Iterator[None]:
        with stack.using(ORIGINAL), ExitStack() as hooks:
            for site in {site for side in sides for site in side}:
                hooks.enter_context(replaced_forward(stack.model.projection(*site), partial(project, site)))
            yield

    return around


def check_count(prompts: int) -> None:
    if not 0 < prompts <= MAX_PROMPTS:
        raise InspectorError(f"Between 1 and {MAX_PROMPTS} prompts can be compared at once, not {prompts:,}.")


def compare(
    stack: EditStack,
    prompts: Sequence[Prompt],
    decoding: Decoding,
    before: Weights = ORIGINAL,
    after: Weights | None = None,
) -> Job[tuple[Comparison, ...]]:
    """Continue each prompt under two sets of weights: by default, the original and the edited."""
    check_count(len(prompts))
    two_sided = row_wise(stack, [before, stack.edited if after is None else after], [len(prompts)] * 2)
    pairs: tuple[Comparison, ...] = ()
    with closing(generate(stack.model, [*prompts, *prompts], decoding, two_sided)) as job:
        for progress in job:
            texts = cast(tuple[str, ...], progress.partial)
            pairs = tuple(map(Comparison, prompts, texts, texts[len(prompts) :]))
            yield replace(progress, partial=pairs)
    return pairs
