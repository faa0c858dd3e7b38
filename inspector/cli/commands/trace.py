"""`lm-inspector trace` and `lm-inspector trace-average`."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from inspector.cli import common
from inspector.errors import InspectorError, require_range
from inspector.text.subjects import check_prompt
from inspector.tracing.settings import TraceSettings
lazy from inspector.cli.output import trace_records, traces
lazy from inspector.engine.requests.tracing import TraceAverageRequest
lazy from inspector.tracing.roles import compare_traces

Samples = Annotated[int, Option(help="Noise samples.")]
Window = Annotated[int | None, Option(help="Layers restored together. Default: scales with depth.")]
Noise = Annotated[float | None, Option(help="Standard deviation. Default: 3 times the embeddings'.")]
Seed = Annotated[int, Option(help="Seed of the noise.")]


def trace(
    prompt: common.PromptText,
    subject: common.Subject = None,
    answer: Annotated[str | None, Option(help="The words to trace. Default: the likeliest next token.")] = None,
    samples: Samples = TraceSettings.samples,
    window: Window = None,
    noise: Noise = None,
    seed: Seed = TraceSettings.seed,
    occurrence: common.Occurrence = None,
    swap: Annotated[str | None, Option(help="Corrupt by swapping in this subject, instead of by noise.")] = None,
    foil: Annotated[str | None, Option(help="With --swap: the other answer. Default: the model's own.")] = None,
    severed: Annotated[bool, Option("--severed", help="Also trace with attention, or MLPs, frozen.")] = False,
    lens: Annotated[bool, Option("--lens", help="Also read every state through the logit lens.")] = False,
    inside: Annotated[int | None, Option(metavar="LAYER", help="Also look inside this layer at --token.")] = None,
    token: Annotated[
        int | None,
        Option(help="From 0, or from the end if negative. Default: the subject's last; for --inside, the last."),
    ] = None,
    against_original: Annotated[
        bool, Option("--against-original", help="With --edits: compare with no edits, for the old answer.")
    ] = False,
    new_answer: Annotated[bool, Option("--new-answer", help="Make that comparison for the new answer.")] = False,
    against: Annotated[str | None, Option(help="Compare with the trace of this prompt.")] = None,
    against_subject: Annotated[str | None, Option(help="That prompt's subject. Default: a guess.")] = None,
    against_answer: Annotated[str | None, Option(help="That prompt's answer. Default: its likeliest.")] = None,
    against_model: Annotated[str | None, Option(help="Compare with the trace of this model.")] = None,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Show which states carry a fact, by token and layer."""
    check_prompt(prompt, subject, occurrence)
    settings = vars(TraceSettings(samples, window, noise, seed, swap, foil))
    if against:
        check_prompt(against, against_subject, None)
    for misplaced, problem in (
        (against_original and not edits, "--against-original needs --edits, the file whose edits are to be traced."),
        (
            against_original and (against or against_model),
            "Compare with the original, or with another trace; not both.",
        ),
        (new_answer and not against_original, "--new-answer belongs to --against-original."),
        ((against_subject or against_answer) and not against, "That subject and answer belong to --against."),
        (token is not None and not severed and inside is None, "--token belongs to --severed or --inside."),
    ):
        if misplaced:
            raise InspectorError(problem)
    asked: dict[str, Any] = {"prompt": prompt, "subject": subject, "answer": answer, "occurrence": occurrence}
    other = {"prompt": against, "subject": against_subject, "answer": against_answer} if against else asked
    before = None
    difference = None
    if against_model:
        with common.opened(against_model, device, None) as first:
            before = first.trace(**other, **settings)
        del first  # both need not fit in memory at once
    with common.opened(model, device, edits) as lm:
        start = time.perf_counter()
        if inside is not None:
            require_range("The layer", inside, 0, lm.info.layers - 1)
        if against_original:
            difference = lm.trace_edits(**asked, new=new_answer, **settings)
        result = difference.after if difference else lm.trace(**asked, **settings)
        if before or against:
            difference = compare_traces(before or lm.trace(**other, **settings), result)
        severed_paths = lm.severed(result, token=token) if severed else None
        readout = lm.lens(result) if lens or inside is not None else None
        heads = None if inside is None else lm.heads(result, token=-1 if token is None else token, layer=inside)
        seconds = time.perf_counter() - start
    if as_json:
        record = trace_records.trace_record(result)
        if difference:
            record |= trace_records.difference_record(difference)
        if severed_paths:
            record["severed"] = trace_records.severed_record(severed_paths)
        if readout and lens:
            record["lens"] = trace_records.lens_record(readout)
        if readout and heads:
            record["inside"] = trace_records.inside_record(readout, heads)
        common.print_json(lm, seconds, result, **record)
        return
    console = common.console()
    if difference:
        traces.print_difference(
            console, difference, ("Original", "Edited") if against_original else ("Against", "This")
        )
    else:
        traces.print_trace(console, result)
    if severed_paths:
        traces.print_severed(console, severed_paths)
    if readout and lens:
        traces.print_lens(console, readout)
    if readout and heads:
        traces.print_inside(console, readout, heads)


def trace_average(
    data: Annotated[
        Path | None,
        Option(parser=common.existing_path, help="known_1000.json, CounterFact or a table. Default: the starter pack."),
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Look at the first N facts only.")] = None,
    count: Annotated[int | None, Option(min=1, help="Stop after N facts that the model knows.")] = None,
    samples: Samples = TraceSettings.samples,
    window: Window = None,
    noise: Noise = None,
    seed: Seed = TraceSettings.seed,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Average traces over the facts that the model knows. An interrupted run goes on where it stopped."""
    settings = TraceSettings(samples, window, noise, seed)
    facts = str(data) if data else None
    request = TraceAverageRequest(facts=facts, limit=limit, count=count, settings=settings).preloaded()
    with common.opened(model, device, edits) as lm:
        result, seconds = common.timed(lambda: lm.run(request))
    if as_json:
        common.print_json(lm, seconds, result, **trace_records.average_record(result))
    else:
        traces.print_average(common.console(), result)
