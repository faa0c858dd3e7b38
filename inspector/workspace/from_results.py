"""How each kind of result becomes an entry."""

from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from typing import Any

from inspector.editing.evaluation.report_card_results import TITLES as GRADES
from inspector.editing.evaluation.report_card_results import Card, EditorComparison
from inspector.editing.methods.registry import EditSettings
from inspector.editing.results import BatchResult, Comparison, EditResult, describe_neurons
from inspector.engine.provenance import Weights
from inspector.experiments.layer_sweep_results import Sweep
from inspector.facts.fact import Fact
from inspector.formatting import percent, visible
from inspector.models.decoding import Decoding
from inspector.storage.hashing import digest
from inspector.text.prompts import Answer, Prediction, Prompt
from inspector.text.subjects import Span, occurrences
from inspector.tracing import summary
from inspector.tracing.average_results import Average
from inspector.tracing.heatmaps import difference_heatmaps, severed_heatmap
from inspector.tracing.results import Severed, Trace
from inspector.tracing.roles import TraceDifference
from inspector.tracing.settings import TraceSettings
from inspector.workspace.entries import Call, Entry, FormValues


def _key(kind: str, weights: Weights, *parts: object) -> str:
    return digest([kind, weights.identity, weights.precision, weights.edits, *parts])[:24]


def _entry(kind: str, title: str, weights: Weights, typed: FormValues, **content: Any) -> Entry:
    shown = [content.get("text"), content.get("table"), [each.values.tolist() for each in content.get("sheets", ())]]
    return Entry(_key(kind, weights, title, shown), kind, title, weights, typed, **content)


def _changed(settings: TraceSettings | EditSettings | Decoding) -> dict[str, Any]:
    """Those that are not the defaults."""
    values = ((each, getattr(settings, each.name)) for each in fields(settings))
    return {
        each.name: str(value) if each.name == "statistics" else value for each, value in values if value != each.default
    }


def _subject(text: str, chars: Span | None) -> dict[str, Any]:
    if chars is None:
        return {"prompt": text}
    places = occurrences(text, subject := text[slice(*chars)])
    return {"prompt": text, "subject": subject} | (
        {"occurrence": places.index(chars) + 1} if len(places) > 1 and chars in places else {}
    )


def _in_full(fact: Fact) -> dict[str, Any]:
    """The arguments of a `Fact`. Some editors learn from its old answer and its probes too."""
    arguments: dict[str, Any] = {name: getattr(fact, name) for name in ("prompt", "target", "subject", "subject_at")}
    if fact.true:
        arguments["true"] = fact.true
    if fact.probes is not None:
        arguments["probes"] = [asdict(probe) for probe in fact.probes]
    return arguments


def _about(fact: Fact) -> dict[str, Any]:
    """The arguments of `edit` that state a fact."""
    if fact.true or fact.probes is not None:
        return {"prompt": _in_full(fact)}
    place = fact.subject_place
    return _subject(fact.prompt, place if isinstance(place, tuple) else None) | {"target": fact.target.strip()}


def _word(answer: Answer) -> str:
    """What to type to get this answer. Nothing gives a word's ending, or a blank."""
    return answer.text[1:] if answer.text == f" {answer.text.strip()}" else ""


def _traced(prompt: Prompt, answer: Answer, settings: TraceSettings) -> dict[str, Any]:
    said = _word(answer) or asdict(answer)
    return _subject(prompt.text, prompt.subject_chars) | {"answer": said} | _changed(settings)


def _typed(prompt: Prompt, answer: Answer, settings: TraceSettings) -> FormValues:
    return FormValues(prompt.text, prompt.subject_chars, answer.text.strip() or None, settings=settings)


def _title(prompt: Prompt, answer: Answer) -> str:
    return f"{prompt.text} → {visible(answer.text)}"


def of_prompt(weights: Weights, prompt: Prompt, predictions: Sequence[Prediction]) -> Entry:
    table = (
        ("Next token", "Probability"),
        *((visible(each.answer.text), percent(each.probability)) for each in predictions),
    )
    call = Call("predict", {"prompt": prompt.text} | ({"subject": prompt.subject} if prompt.subject else {}))
    return Entry(
        prompt_key(weights, prompt.text),
        "prompt",
        prompt.text,
        weights,
        FormValues(prompt.text, prompt.subject_chars),
        table=table,
        call=call,
    )


def prompt_key(weights: Weights, text: str) -> str:
    return _key("prompt", weights, text)


def trace_key(weights: Weights, prompt: Prompt, answer: Answer | str, settings: TraceSettings) -> str:
    said = answer.strip() if isinstance(answer, str) else (_word(answer) or answer.ids)
    return _key("trace", weights, prompt.text, prompt.ids, prompt.subject_chars, said, asdict(settings))


def of_trace(key: str, weights: Weights, trace: Trace, settings: TraceSettings) -> Entry:
    text = summary.figures(trace), f"{summary.summarise(trace).sentence} {summary.alignment(trace)}".strip()
    typed, call = (
        _typed(trace.prompt, trace.answer, settings),
        Call("trace", _traced(trace.prompt, trace.answer, settings)),
    )
    return Entry(key, "trace", _title(trace.prompt, trace.answer), weights, typed, text, trace=trace, call=call)


def of_detail(
    method: str, weights: Weights, prompt: Prompt, answer: Answer, settings: TraceSettings, **place: int
) -> Entry:
    """A closer look at a trace, without its result."""
    call = Call(method, _traced(prompt, answer, settings) | place)
    return Entry("", method, _title(prompt, answer), weights, _typed(prompt, answer, settings), call=call)


def of_severed(weights: Weights, severed: Severed, settings: TraceSettings) -> Entry:
    own = of_detail("severed", weights, severed.prompt, severed.answer, settings, token=severed.token)
    content = {"text": (summary.describe_severed(severed),), "sheets": (severed_heatmap(severed),), "call": own.call}
    return _entry("severed trace", own.title, weights, own.typed, **content)


def of_difference(
    weights: Weights,
    difference: TraceDifference,
    kind: str,
    names: tuple[str, str],
    settings: TraceSettings,
    of_edits: bool,
) -> Entry:
    request = difference.after.prompt, difference.after.answer, settings
    call = Call("trace_edits", _traced(*request)) if of_edits else None
    text = f"{names[0]}: {difference.before.prompt.text}", summary.describe_difference(difference, kind)
    sheets = tuple(difference_heatmaps(difference, kind, names))
    return _entry("two traces", _title(*request[:2]), weights, _typed(*request), text=text, sheets=sheets, call=call)


def of_average(weights: Weights, average: Average, how: str, call: Call) -> Entry:
    return _entry(
        "average",
        average.headline,
        weights,
        FormValues(),
        text=(average.sentence, how),
        sheets=tuple(average.sheets),
        call=call,
    )


def average_call(path: str | None, settings: TraceSettings, count: int | None) -> Call:
    return Call("trace_average", {"facts": path, "count": count} | _changed(settings))


def _typed_fact(fact: Fact) -> FormValues:
    place = fact.subject_place
    return FormValues(fact.prompt, place if isinstance(place, tuple) else None, target=fact.target.strip())


def of_edit(weights: Weights, result: EditResult | BatchResult, settings: EditSettings) -> Entry:
    edit = result.edit
    weights = replace(weights, edits=(*(each for each in weights.edits if each != edit.digest), edit.digest))
    found = describe_neurons(result.optimisation.neurons) if isinstance(result, EditResult) else ""
    if isinstance(result, EditResult):
        call = Call("edit", _about(result.fact) | _changed(settings))
    else:
        facts = [_in_full(fact) for fact in edit.facts]
        call = Call("edit_many", {"facts": facts} | _changed(settings) | {"method": settings.method})
    return Entry(
        edit_key(weights),
        "edit",
        str(edit),
        weights,
        _typed_fact(edit.facts[0]),
        (f"{edit.how}. {result.summary} {found}".strip(),),
        call=call,
    )


def edit_key(weights: Weights) -> str:
    return _key("edit", weights)


def card_of(entry: Entry, card: Card) -> dict[str, Any]:
    """The changes that add its report card to an edit's entry."""
    return {"table": (GRADES, tuple(map(str, card.grades))), "text": (*entry.text[:1], *filter(None, [card.failures]))}


def of_generations(weights: Weights, comparisons: Sequence[Comparison], decoding: Decoding) -> Entry:
    first, texts = comparisons[0].prompt, [each.prompt.text for each in comparisons]
    table = ("Prompt", "Original", "Edited"), *((each.prompt.text, each.before, each.after) for each in comparisons)
    typed, call = (
        FormValues(first.text, first.subject_chars, others="\n".join(texts[1:]), length=decoding.max_tokens),
        Call("compare", {"prompts": texts, "decoding": _changed(decoding)}),
    )
    return _entry("before and after", first.text, weights, typed, table=table, call=call)


def of_contest(weights: Weights, contest: EditorComparison) -> Entry:
    rows = [
        (
            each.title,
            *(map(str, each.card.grades) if each.card else [""] * len(GRADES)),
            each.problem or each.texts[0],
        )
        for each in contest.attempts
    ]
    table = ("Editor", *GRADES, "Continues with"), *rows
    return _entry("editors", str(contest.fact), replace(weights, edits=()), _typed_fact(contest.fact), table=table)


def of_sweep(weights: Weights, title: str, sweep: Sweep, traced: str) -> Entry:
    return _entry(
        "sweep",
        title,
        replace(weights, edits=()),
        FormValues(),
        text=(sweep.sentence,),
        sheets=tuple(sweep.sheets(traced)),
    )
