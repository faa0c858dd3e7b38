"""Tokens by their role in a fact, which lets traces of different prompts be averaged and compared."""

from dataclasses import dataclass

import numpy as np

from inspector.errors import InspectorError
from inspector.formatting import visible
from inspector.text.prompts import Prompt
from inspector.tracing.results import KINDS, Floats, Trace

ROLES = (
    "first subject token",
    "middle subject tokens",
    "last subject token",
    "first following token",
    "further tokens",
    "last token",
)
LAST_SUBJECT, LAST = 2, 5


def token_labels(prompt: Prompt) -> tuple[str, ...]:
    start, end = prompt.subject_span
    return tuple(visible(text) + " *" * (start <= at < end) for at, text in enumerate(prompt.tokens))


def by_role(prompt: Prompt, grid: Floats) -> Floats:
    """From [token, layer] to [role, layer]. As in the paper, one token can have two roles. A role with none is NaN."""
    start, end = prompt.subject_span
    parts = (
        grid[start:][:1],
        grid[start + 1 : end - 1],
        grid[end - 1 : end],
        grid[end:][:1],
        grid[end + 1 : -1],
        grid[-1:],
    )
    return np.array([part.mean(axis=0) if len(part) else np.full(grid.shape[1], np.nan) for part in parts])


@dataclass(frozen=True, eq=False)
class TraceDifference:
    """`after`'s indirect effects less `before`'s."""

    before: Trace
    after: Trace
    rows: tuple[str, ...]  # the tokens, or the roles where they differ
    effects: dict[str, Floats]  # by kind, as [row, layer of `after`]
    note: str  # how the two were aligned


def compare_traces(before: Trace, after: Trace) -> TraceDifference:
    if not (isinstance(before, Trace) and isinstance(after, Trace)):
        raise InspectorError("Two traces are needed.")
    depths = [each.grids["hidden"].effect.shape[1] for each in (before, after)]
    nearest = np.linspace(0, depths[0] - 1, depths[1]).round().astype(int)
    same = token_labels(before.prompt) == token_labels(after.prompt)

    def aligned(trace: Trace, kind: str) -> Floats:
        return trace.grids[kind].effect if same else by_role(trace.prompt, trace.grids[kind].effect)

    corruptions = [
        f"“{each.swap.prompt.subject}”" if each.swap else f"noise {each.noise:.3g}" for each in (before, after)
    ]
    notes = {
        "The tokens differ, so the difference is by their role.": not same,
        f"The first has {depths[0]} layers and the second {depths[1]}, matched by relative depth.": depths[0]
        != depths[1],
        f"Their windows differ: {before.window} and {after.window} layers.": before.window != after.window,
        f"They are corrupted differently: by {corruptions[0]} and by {corruptions[1]}.": len(set(corruptions)) > 1,
    }
    effects = {kind: aligned(after, kind) - aligned(before, kind)[:, nearest] for kind in KINDS}
    note = " ".join(text for text, applies in notes.items() if applies)
    return TraceDifference(before, after, token_labels(after.prompt) if same else ROLES, effects, note)
