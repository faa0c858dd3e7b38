"""One sentence that says what a trace shows. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inspector.formatting import counted, percent, visible
from inspector.text.prompts import is_filler
from inspector.tracing.results import Heads, Lens, Severed, Trace
from inspector.tracing.roles import TraceDifference

# A total effect counts if it is this large both in itself and as a share of the clean probability.
MIN_EFFECT = 0.005
MIN_SHARE = 0.25
MIN_SITE = 0.2  # the share of the total effect that a site must bring back


@dataclass(frozen=True)
class TraceSummary:
    sentence: str
    traceable: bool


def _other_answers(trace: Trace) -> str:
    others = [prediction.answer.text for prediction in trace.predictions if prediction.answer != trace.answer]
    some = [f"“{visible(text)}”" for text in others if not is_filler(text)][:3]
    return f"Try another answer, such as {' or '.join(some)}." if some else "Type the answer you expect, or reword."


def _nothing_to_trace(trace: Trace) -> str | None:
    answer = f"“{visible(trace.answer.text)}”"
    if is_filler(trace.answer.text):
        return f"{answer} follows from the grammar, not from a fact"
    if trace.p_clean < MIN_EFFECT:
        return f"the model gives {answer} only {percent(trace.p_clean)}, so it does not seem to know this"
    if trace.total_effect < max(MIN_EFFECT, MIN_SHARE * trace.p_clean):
        change = f"{percent(trace.p_clean)} clean, {percent(trace.p_corrupted)} corrupted"
        verb = "swapping" if trace.swap else "corrupting"
        return f"{verb} “{trace.prompt.subject}” does little to lower {answer} ({change})"
    return None


def _carrier(trace: Trace, token: int) -> str:
    mlp, attention = (float(np.nan_to_num(trace.grids[kind].effect[token]).max()) for kind in ("mlp", "attention"))
    if max(mlp, attention) < 1.5 * min(mlp, attention) or max(mlp, attention) < 0.1 * trace.total_effect:
        return ""
    return ", mostly through MLPs" if mlp > attention else ", mostly through attention"


def words(ranked: Sequence[tuple[str, float]], between: str = ", ") -> str:
    return between.join(f"{visible(text)}\xa0{percent(probability)}" for text, probability in ranked)


def figures(trace: Trace, in_logits: bool = False) -> str:
    answer = f"“{visible(trace.answer.text)}”"
    corrupted = f"with “{trace.swap.prompt.subject}”" if trace.swap else "with the subject (*) corrupted"
    if in_logits and trace.swap and trace.logits:
        clean = trace.logits.clean
        other = trace.logits.corrupted
        against = f"{answer} against “{visible(trace.swap.foil.text)}”"
        return f"{against}:  {clean:+.2f} clean  ·  {other:+.2f} {corrupted}  ·  total effect {clean - other:.2f}"
    return (
        f"{answer}:  {percent(trace.p_clean)} clean  ·  {percent(trace.p_corrupted)} {corrupted}  ·  "
        f"total effect {percent(trace.total_effect)}"
    )


def unfinished(complete: bool) -> str:
    return "" if complete else "So far, on some of the noise samples: "


def describe_lens(lens: Lens) -> str:
    readout = lens.sayings["hidden"]
    answer = f"“{visible(lens.answer.text)}”"
    if len(lens.answer.ids) > 1:
        answer = f"the first token of {answer}"
    if lens.lead_layer is None:
        layer = int(readout.answer[-1].argmax())
        peak = f"it peaks in layer {layer}, at {percent(readout.answer[-1, layer])}"
        return f"At the last token, {answer} does not end in the lead; {peak}."
    return f"At the last token, {answer} leads from layer {lens.lead_layer} on."


def describe_difference(difference: TraceDifference, kind: str) -> str:
    before = difference.before
    after = difference.after
    change = np.nan_to_num(difference.effects[kind])
    row, layer = np.unravel_index(np.abs(change).argmax(), change.shape)
    second = "" if before.answer.text == after.answer.text else f" for “{visible(after.answer.text)}”"
    place = f"“{difference.row_name(int(row))}” in layer {layer}"
    largest = f"The largest change is {change[row, layer]:+.1%}, at {place}." if change.any() else "No cell changes."
    return (
        f"The total effect goes from {percent(before.total_effect)} for “{visible(before.answer.text)}” to "
        f"{percent(after.total_effect)}{second}. {largest} {difference.note}"
    ).strip()


def alignment(trace: Trace) -> str:
    """What a reader must know where a swapped subject has another length."""
    if trace.swap is None:
        return ""
    own, other = (end - start for start, end in (trace.prompt.subject_span, trace.swap.prompt.subject_span))
    if own == other:
        return ""
    rest = (
        f"the first {own - other} of the original have no counterpart"
        if own > other
        else "its first are never restored"
    )
    return (
        f"“{trace.swap.prompt.subject}” has {counted(other, 'token')} against {own}, so the subjects are "
        f"aligned at their ends, and {rest}."
    )


def describe_severed(severed: Severed) -> str:
    word = visible(severed.prompt.tokens[severed.token])
    largest = np.abs(np.nan_to_num(severed.paths["intact"].effect)).max()
    if largest < max(MIN_EFFECT, MIN_SITE * abs(severed.total_effect)) / 2:
        return f"Restoring “{word}” brings back little in any layer, so there is little to sever."
    lower = severed.lower_means
    return (
        f"Over the lower half of the layers, restoring “{word}” moves “{visible(severed.answer.text)}” by "
        f"{percent(lower['intact'])} on average: "
        f"{percent(lower['attention'])} with its attention severed, and {percent(lower['mlp'])} with its MLPs severed."
    )


def describe_heads(heads: Heads) -> str:
    effect = np.nan_to_num(heads.effects.effect)
    head = int(np.abs(effect).argmax())
    token = int(heads.looks[head].argmax())
    return (
        f"Head {head} moves “{visible(heads.answer.text)}” the most, by {effect[head]:+.2%}. "
        f"It gives {heads.looks[head, token]:.0%} of its "
        f"attention to “{visible(heads.prompt.tokens[token])}”."
    )


def summarise(trace: Trace) -> TraceSummary:
    """Say where the answer is recalled and where it reaches the last token, or why there is little to trace."""
    answer = visible(trace.answer.text)
    if trace.swap and trace.total_effect < -MIN_EFFECT:
        other = trace.swap.prompt.subject
        return TraceSummary(
            f"“{answer}” is likelier with “{other}”, so negative cells are where the subject's own fact acts.", True
        )
    if reason := _nothing_to_trace(trace):
        return TraceSummary(f"There is little to trace: {reason}. {_other_answers(trace)}", traceable=False)
    shares = np.nan_to_num(trace.grids["hidden"].effect) / trace.total_effect  # [token, layer]
    start, end = trace.prompt.subject_span
    last = len(shares) - 1
    token = start + int(shares[start:end].max(axis=1).argmax())
    layer = int(shares[token].argmax())
    word = visible(trace.prompt.tokens[token])
    if token == last:
        sentence = f"The subject ends the prompt, so recalling “{answer}” and saying it both happen at “{word}”"
        return TraceSummary(f"{sentence}{_carrier(trace, last)}; add words after the subject to tell them apart.", True)
    # The last layer's last state is the output itself, so some layer always passes one half.
    late = f"reaches the last token by layer {int((shares[last] >= 0.5).argmax())}{_carrier(trace, last)}"
    if shares[token, layer] < MIN_SITE:
        return TraceSummary(f"No single state of the subject brings “{answer}” back; the answer {late}.", True)
    early = f"layer {layer} there brings back {shares[token, layer]:.0%} of the effect{_carrier(trace, token)}"
    return TraceSummary(f"“{answer}” is recalled at the subject's token “{word}” ({early}) and {late}.", True)
