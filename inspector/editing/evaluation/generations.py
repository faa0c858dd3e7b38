"""Generations before and after edits, in one batch and with one seed."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import cast

from inspector.editing.edited_model import EditedModel, side_by_side
from inspector.editing.results import Comparison
from inspector.errors import InspectorError
from inspector.jobs import Job
from inspector.models.decoding import Decoding
from inspector.models.generation import generate
from inspector.text.prompts import Prompt

MAX_PROMPTS = 50


def check_count(prompts: int) -> None:
    if not 0 < prompts <= MAX_PROMPTS:
        raise InspectorError(f"Between 1 and {MAX_PROMPTS} prompts can be compared at once, not {prompts:,}.")


def compare(
    before: EditedModel, after: EditedModel, prompts: Sequence[Prompt], decoding: Decoding
) -> Job[tuple[Comparison, ...]]:
    check_count(len(prompts))
    two_sided = side_by_side([before, after], [len(prompts)] * 2)
    pairs: tuple[Comparison, ...] = ()
    with closing(generate(before.model, [*prompts, *prompts], decoding, two_sided)) as job:
        for progress in job:
            texts = cast(tuple[str, ...], progress.partial)
            pairs = tuple(map(Comparison, prompts, texts, texts[len(prompts) :]))
            yield replace(progress, partial=pairs)
    return pairs
