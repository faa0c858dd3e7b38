"""How each kind of result becomes an entry. Its weights and its request come from the result's provenance."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from inspector.editing.evaluation.report_card_results import TITLES as GRADES
from inspector.editing.evaluation.report_card_results import Card, EditorComparison, EditorTrial
from inspector.editing.results import BatchResult, Comparison, EditResult, describe_neurons
from inspector.engine.provenance import Provenance, Weights
from inspector.engine.requests.prompting import PredictRequest
from inspector.experiments.layer_sweep_results import Sweep
from inspector.facts.fact import Fact
from inspector.formatting import percent, visible
from inspector.storage.hashing import digest
from inspector.text.prompts import Answer, Prediction, Prompt
from inspector.tracing import summary
from inspector.tracing.average_results import Average
from inspector.tracing.heatmaps import Heatmap, difference_heatmaps, severed_heatmap
from inspector.tracing.results import Lens, Severed, Trace, Traced
from inspector.tracing.roles import TraceDifference
from inspector.tracing.settings import TraceSettings
from inspector.workspace.entries import Entry, EntryKind, FormValues


def _key(kind: EntryKind, weights: Weights, *parts: object) -> str:
    # Weights that were stored without a setup keep the keys that they had.
    model = f"{weights.identity}-{weights.setup}" if weights.setup else weights.identity
    return digest([kind.value, model, weights.precision, weights.edits, *parts])[:24]


def prompt_key(weights: Weights, text: str) -> str:
    return _key(EntryKind.PROMPT, weights, text)


def edit_key(weights: Weights) -> str:
    return _key(EntryKind.EDIT, weights)


def trace_key(weights: Weights, prompt: Prompt, answer: Answer | str, settings: TraceSettings) -> str:
    """It is known before tracing, so that a trace that the workspace holds need not be made again."""
    tokens = prompt.text, prompt.ids, prompt.subject_chars, asdict(prompt.format)
    return _key(EntryKind.TRACE, weights, *tokens, _as_typed(answer), asdict(settings))


def _as_typed(answer: Answer | str) -> str | tuple[int, ...]:
    """What to type to get this answer. Nothing gives a word's ending, or a blank, so those go by their tokens."""
    if isinstance(answer, str):
        return answer.strip()
    word = answer.text.strip()
    return word if word and answer.text == f" {word}" else answer.ids


def _entry(
    kind: EntryKind,
    title: str,
    provenance: Provenance,
    typed: FormValues,
    text: tuple[str, ...] = (),
    table: tuple[tuple[str, ...], ...] = (),
    sheets: Sequence[Heatmap] = (),
) -> Entry:
    """For a result whose key goes by what it shows."""
    weights = provenance.weights
    key = _key(kind, weights, title, text, table, [sheet.values.tolist() for sheet in sheets])
    return Entry(key, kind, title, weights, typed, text, table, tuple(sheets), request=provenance.request)


def _trace_title(result: Traced | Lens) -> str:
    return f"{result.prompt.text} → {visible(result.answer.text)}"


def _trace_fields(result: Traced | Lens, provenance: Provenance) -> FormValues:
    prompt = result.prompt
    answer = result.answer.text.strip() or None
    return FormValues(prompt.text, prompt.subject_chars, answer, settings=provenance.request.settings)


def _fact_fields(fact: Fact) -> FormValues:
    place = fact.subject_place
    return FormValues(fact.prompt, place if isinstance(place, tuple) else None, target=fact.target.strip())


def of_prompt(weights: Weights, prompt: Prompt, predictions: Sequence[Prediction]) -> Entry:
    rows = [(visible(prediction.answer.text), percent(prediction.probability)) for prediction in predictions]
    return Entry(
        prompt_key(weights, prompt.text),
        EntryKind.PROMPT,
        prompt.text,
        weights,
        FormValues(prompt.text, prompt.subject_chars),
        table=(("Next token", "Probability"), *rows),
        request=PredictRequest.of(prompt, edits=weights.edits),
    )


def of_trace(key: str, trace: Trace) -> Entry:
    provenance: Provenance = trace.provenance
    finding = f"{summary.summarise(trace).sentence} {summary.alignment(trace)}".strip()
    return Entry(
        key,
        EntryKind.TRACE,
        _trace_title(trace),
        provenance.weights,
        _trace_fields(trace, provenance),
        text=(summary.figures(trace), finding),
        trace=trace,
        request=provenance.request,
    )


def of_detail(result: Traced | Lens) -> Entry:
    """A closer look at a trace, without its result."""
    return _entry(EntryKind.DETAIL, _trace_title(result), result.provenance, _trace_fields(result, result.provenance))


def of_severed(severed: Severed) -> Entry:
    return _entry(
        EntryKind.SEVERED,
        _trace_title(severed),
        severed.provenance,
        _trace_fields(severed, severed.provenance),
        text=(summary.describe_severed(severed),),
        sheets=[severed_heatmap(severed)],
    )


def of_difference(difference: TraceDifference, kind: str, names: tuple[str, str]) -> Entry:
    """Two traces that were made apart, as with a pinned one, have no request that makes them both."""
    after = difference.after
    return _entry(
        EntryKind.DIFFERENCE,
        _trace_title(after),
        difference.provenance or Provenance(after.provenance.weights),
        _trace_fields(after, after.provenance),
        text=(f"{names[0]}: {difference.before.prompt.text}", summary.describe_difference(difference, kind)),
        sheets=difference_heatmaps(difference, kind, names),
    )


def of_average(average: Average, how: str) -> Entry:
    text = average.sentence, f"{how} {average.notes}".strip()
    return _entry(EntryKind.AVERAGE, average.headline, average.provenance, FormValues(), text, sheets=average.sheets)


def of_edit(result: EditResult | BatchResult) -> Entry:
    edit = result.edit
    provenance: Provenance = result.provenance
    earlier = [digest for digest in provenance.weights.edits if digest != edit.digest]
    weights = replace(provenance.weights, edits=(*earlier, edit.digest))
    neurons = describe_neurons(result.optimisation.neurons) if isinstance(result, EditResult) else ""
    return Entry(
        edit_key(weights),
        EntryKind.EDIT,
        str(edit),
        weights,
        _fact_fields(edit.facts[0]),
        text=(f"{edit.how}. {result.summary} {neurons}".strip(),),
        request=provenance.request,
    )


def card_of(entry: Entry, card: Card) -> dict[str, Any]:
    """The changes that add its report card to an edit's entry."""
    text = entry.text[:1]
    if card.failures:
        text += (card.failures,)
    return {"table": (GRADES, tuple(map(str, card.grades))), "text": text}


def of_generations(comparisons: Sequence[Comparison]) -> Entry:
    provenance: Provenance = comparisons[0].provenance
    first = comparisons[0].prompt
    others = "\n".join(pair.prompt.text for pair in comparisons[1:])
    typed = FormValues(first.text, first.subject_chars, others=others, length=provenance.request.decoding.max_tokens)
    rows = [(pair.prompt.text, pair.before, pair.after) for pair in comparisons]
    table = ("Prompt", "Original", "Edited"), *rows
    return _entry(EntryKind.GENERATIONS, first.text, provenance, typed, table=table)


def _trial_row(trial: EditorTrial) -> tuple[str, ...]:
    grades = map(str, trial.card.grades) if trial.card else [""] * len(GRADES)
    return trial.title, *grades, trial.problem or trial.texts[0]


def of_editor_comparison(comparison: EditorComparison) -> Entry:
    fact = comparison.fact
    table = ("Editor", *GRADES, "Continues with"), *map(_trial_row, comparison.attempts)
    return _entry(EntryKind.EDITORS, str(fact), comparison.provenance, _fact_fields(fact), table=table)


def of_sweep(sweep: Sweep, title: str, traced: str) -> Entry:
    text = (sweep.sentence,)
    return _entry(EntryKind.SWEEP, title, sweep.provenance, FormValues(), text, sheets=sweep.sheets(traced))
