"""Tokens by their role in a fact, which lets traces of different prompts be averaged and compared."""

import math
from dataclasses import dataclass

import numpy as np

from inspector.errors import InspectorError
from inspector.formatting import visible
from inspector.jobs import JobResult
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
LAST_SUBJECT = 2
LAST = 5
NOISE_TOLERANCE = 0.01  # two levels of noise this close count as the same


def token_labels(prompt: Prompt) -> tuple[str, ...]:
    """The tokens as they are shown, with a star on those of the subject."""
    subject = range(*prompt.subject_span)
    return tuple(
        f"{visible(text)} *" if token in subject else visible(text) for token, text in enumerate(prompt.tokens)
    )


def _same_tokens(first: Prompt, second: Prompt) -> bool:
    """Spaces around a token do not count, since tokenizers place them differently."""
    words = [[token.strip() or token for token in prompt.tokens] for prompt in (first, second)]
    return words[0] == words[1] and range(*first.subject_span) == range(*second.subject_span)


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
class TraceDifference(JobResult):
    """`after`'s indirect effects less `before`'s."""

    before: Trace
    after: Trace
    rows: tuple[str, ...]  # the tokens, or the roles where they differ
    effects: dict[str, Floats]  # by kind, as [row, layer of `after`]
    note: str  # how the two were aligned

    def row_name(self, row: int) -> str:
        """A row's token or role, for use in a sentence."""
        if _same_tokens(self.before.prompt, self.after.prompt):
            return visible(self.after.prompt.tokens[row])
        return ROLES[row]


def _depth(trace: Trace) -> int:
    return int(trace.grids["hidden"].effect.shape[1])


def _corruption(trace: Trace) -> str:
    return f"“{trace.swap.prompt.subject}”" if trace.swap else f"noise {trace.noise:.3g}"


def _corrupted_alike(before: Trace, after: Trace) -> bool:
    if before.swap and after.swap:
        return before.swap.prompt.subject == after.swap.prompt.subject
    if before.swap or after.swap:
        return False
    return math.isclose(before.noise, after.noise, rel_tol=NOISE_TOLERANCE)


def _alignment_note(before: Trace, after: Trace) -> str:
    notes = []
    if not _same_tokens(before.prompt, after.prompt):
        notes.append("The tokens differ, so the difference is by their role.")
    if _depth(before) != _depth(after):
        notes.append(
            f"The first has {_depth(before)} layers and the second {_depth(after)}, matched by relative depth."
        )
    if before.window != after.window:
        notes.append(f"Their windows differ: {before.window} and {after.window} layers.")
    if not _corrupted_alike(before, after):
        notes.append(f"They are corrupted differently: by {_corruption(before)} and by {_corruption(after)}.")
    return " ".join(notes)


def compare_traces(before: Trace, after: Trace) -> TraceDifference:
    """Token by token if both prompts have the same ones, and otherwise role by role."""
    if not (isinstance(before, Trace) and isinstance(after, Trace)):
        raise InspectorError("Two traces are needed.")
    by_token = _same_tokens(before.prompt, after.prompt)
    # For each layer of `after`, the layer of `before` at the same relative depth.
    nearest = np.linspace(0, _depth(before) - 1, _depth(after)).round().astype(int)

    def aligned(trace: Trace, kind: str) -> Floats:
        effect = trace.grids[kind].effect
        return effect if by_token else by_role(trace.prompt, effect)

    effects = {kind: aligned(after, kind) - aligned(before, kind)[:, nearest] for kind in KINDS}
    rows = token_labels(after.prompt) if by_token else ROLES
    return TraceDifference(before, after, rows, effects, _alignment_note(before, after))
