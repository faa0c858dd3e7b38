"""The commands that try edits and keep none: `editors` and `sweep`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.cli import common
from inspector.editing.methods.registry import method_named
from inspector.errors import InspectorError
from inspector.text.subjects import check_prompt
lazy from inspector.cli.output.edits import comparison_record, print_comparison, print_sweep, sweep_record
lazy from inspector.engine.requests.editing import SweepRequest


def editors(
    prompt: common.PromptText,
    target: common.Target,
    subject: common.Subject = None,
    method: Annotated[
        list[str] | None, Option(help="An editor; may be repeated. Default: all but untrained ones.")
    ] = None,
    occurrence: common.Occurrence = None,
    true: common.TrueAnswer = "",
    paraphrase: common.Paraphrases = None,
    neighbour: common.Neighbours = None,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Try several editors on one fact, each on the original weights, and set their results side by side."""
    check_prompt(prompt, subject, occurrence)
    methods = list(map(method_named, method)) if method else None
    with common.opened(model, device, edits) as lm:
        fact = lm.fact(prompt, target, subject, occurrence, true, paraphrase or (), neighbour or ())
        comparison, seconds = common.timed(lambda: lm.compare_editors(fact, methods))
    if as_json:
        common.print_json(lm, seconds, comparison, **comparison_record(comparison))
    else:
        print_comparison(common.console(), comparison)


def sweep(
    prompt: Annotated[str | None, Argument(metavar="[PROMPT]", help="The start of a sentence.")] = None,
    target: Annotated[str | None, Option(help="The new answer.")] = None,
    subject: common.Subject = None,
    data: Annotated[
        Path | None, Option(parser=common.existing_path, help="A file of facts, in place of a prompt.")
    ] = None,
    limit: Annotated[int, Option(min=1, help="How many of the file's first facts to take.")] = 10,
    target_column: common.TargetColumn = None,
    layer: Annotated[list[int] | None, Option(help="A layer; may be repeated. Default: up to twelve.")] = None,
    occurrence: common.Occurrence = None,
    true: common.TrueAnswer = "",
    paraphrase: common.Paraphrases = None,
    neighbour: common.Neighbours = None,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Try ROME at every layer and token of the original weights, and show its scores beside the causal trace."""
    if (prompt is None) == (data is None) or (prompt is None) != (target is None):
        raise InspectorError("Give either a prompt and --target, or a file of facts with --data.")
    if data and (subject or occurrence or true or paraphrase or neighbour):
        raise InspectorError("A file of facts has its own subjects and probes, so give none beside it.")
    if prompt is not None:
        check_prompt(prompt, subject, occurrence)
    layers = tuple(layer) if layer else None
    if data:
        request = SweepRequest(facts=str(data), limit=limit, target_column=target_column, layers=layers).preloaded()
    with common.opened(model, device, edits) as lm:
        if prompt is not None and target is not None:
            fact = lm.fact(prompt, target, subject, occurrence, true, paraphrase or (), neighbour or ())
            request = SweepRequest(facts=(fact,), layers=layers)
        result, seconds = common.timed(lambda: lm.run(request))
    if as_json:
        common.print_json(lm, seconds, result, **sweep_record(result))
    else:
        print_sweep(common.console(), result)
