"""`lm-inspector bench` and `lm-inspector results`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.tasks.registry import TASKS, task_named
from inspector.cli import common
from inspector.errors import InspectorError
from inspector.models.catalog import canonical_name
lazy from inspector.benchmarks import export as exporting
lazy from inspector.benchmarks.comparisons import panels
lazy from inspector.benchmarks.editors.results import EditingResult
lazy from inspector.benchmarks.editors.table import editor_tables
lazy from inspector.benchmarks.results import Result
lazy from inspector.benchmarks.store.store import Store
lazy from inspector.benchmarks.store.summaries import newest
lazy from inspector.cli.output.benchmarks import print_difference, print_editors, print_panels, print_result
lazy from inspector.engine.requests.benchmarks import BenchRequest

Export = Annotated[Path | None, Option(parser=common.path, help="Also write the results to a .csv or .json file.")]
Normalised = Annotated[bool, Option("--normalised", help="Compare by length-normalised accuracy.")]


def bench(
    task: Annotated[str, Argument(metavar="TASK", help=f"One of: {', '.join(TASKS)}.", show_default=False)],
    data: Annotated[
        list[Path] | None, Option(parser=common.existing_path, help="A file or folder; may be repeated.")
    ] = None,
    text: Annotated[str | None, Option(help="Text to score, in place of --data.")] = None,
    language: Annotated[str | None, Option(help="Of your data, such as fr; for the starter pack, en or de.")] = None,
    shots: Annotated[int, Option(help="Few-shot examples before each question.")] = TaskSpec.shots,
    limit: Annotated[int | None, Option(help="Score the first N items.")] = None,
    sample: common.Sample = None,
    seed: Annotated[int, Option(help="Seed of the sample and of the order of scoring.")] = TaskSpec.seed,
    split: Annotated[str, Option(help="How to cut text: auto, lines or sentences.")] = TaskSpec.split,
    stride: Annotated[int | None, Option(help="Tokens a document's window moves by. Default: half of it.")] = None,
    method: Annotated[str | None, Option(help="For editing tasks: an editor such as rome, or none.")] = None,
    layer: Annotated[int | None, Option(help="The layer to edit. Default: the editor's own.")] = None,
    settings: common.Settings = None,
    sequential: Annotated[bool, Option("--sequential", help="Make all edits on one model, then score it.")] = False,
    generations: Annotated[int, Option(help="Records to measure fluency and consistency on.")] = TaskSpec.generations,
    references: Annotated[
        Path | None, Option(parser=common.existing_path, help="attribute_snippets.json, for consistency.")
    ] = None,
    hub: Annotated[bool, Option("--hub", hidden=True)] = False,
    target_column: common.TargetColumn = None,
    against_original: Annotated[
        bool, Option("--against-original", help="With --edits: compare with no edits.")
    ] = False,
    normalised: Normalised = False,
    adapted_from: Annotated[str | None, Option(help="Mark the model as adapted from this one.")] = None,
    export: Export = None,
    replace: common.Replace = False,
    model: common.Model = None,
    device: common.Device = None,
    edits: common.Edits = None,
    as_json: common.AsJson = False,
) -> None:
    """Measure perplexity, accuracy or an editor. Results are kept, and an interrupted run goes on where it stopped."""
    paths = tuple(str(path.resolve()) for path in data or ())
    chosen = task_named(task.lower())
    spec = TaskSpec(
        chosen.name,
        paths=paths,
        text=text,
        language=language,
        shots=shots,
        limit=limit,
        sample=sample,
        seed=seed,
        split=split,
        stride=stride,
        method=method,
        layer=layer,
        settings=tuple(common.settings_from(settings).items()),
        sequential=sequential,
        generations=generations,
        references=str(references.resolve()) if references else None,
        target_column=target_column,
    )
    if against_original and chosen.kind.makes_edits:
        raise InspectorError(f"{chosen.family} always gives the scores before its edits; leave out --against-original.")
    if against_original and not edits:
        raise InspectorError("--against-original needs --edits, the file whose edits are to be measured.")
    if export:
        exporting.check_export(export, paths, replace)
    request, reading = common.timed(BenchRequest(spec=spec).preloaded)  # before the model, so that bad data fails fast
    with common.opened(model, device, edits) as lm:
        if adapted_from:
            lm.mark_adapted(adapted_from)
        result, seconds = common.timed(lambda: lm.run(request))
        difference = lm.against_original(result, normalised) if against_original else None
    if adapted_from and canonical_name(adapted_from) not in (run.contestant.name for run in Store().runs()):
        common.console(stderr=True).print(f"No results of {adapted_from} are stored yet to compare with.")
    if export and difference:
        exporting.export(export, [difference.before, result], items=True, differences=[difference])
    elif export:
        exporting.export(export, [result], items=True)
    if as_json:
        fields = exporting.summary_record(result) | {"resumed": result.resumed, "items": result.item_records()}
        if difference:
            fields |= {
                "original": exporting.summary_record(difference.before),
                "change": exporting.difference_record(difference),
            }
        common.print_json(lm, reading + seconds, result, **fields)
        return
    if isinstance(result, EditingResult):
        print_editors(common.console(), *editor_tables([result]))
    else:
        print_result(common.console(), result, normalised)
    if difference:
        print_difference(common.console(), difference)


def results(
    normalised: Normalised = False,
    export: Export = None,
    replace: common.Replace = False,
    as_json: common.AsJson = False,
) -> None:
    """Show the stored results, with the differences between languages, adapted models and edits."""
    store = Store()
    console = common.console()
    summaries = store.summaries()
    if export:
        exporting.check_export(export, (path for summary in summaries for path in summary.run.selection.paths), replace)
    wanted = summaries if export or as_json else newest(summaries, store.adaptations())
    stored = [result for summary in wanted if (result := store.result(summary.run))]
    for problem in store.damaged.values():
        common.console(stderr=True).print(problem)
    scored = [result for result in stored if isinstance(result, Result)]
    edited = [result for result in stored if isinstance(result, EditingResult)]
    charts = panels(scored, store.adaptations(), normalised)
    differences = [difference for panel in charts for difference in panel.differences]
    if export:
        exporting.export(export, stored, items=False, differences=differences)
    if as_json:
        changes = list(map(exporting.difference_record, differences))
        runs = list(map(exporting.summary_record, stored))
        print(json.dumps({"runs": runs, "differences": changes, "damaged": store.damaged}))
        return
    print_panels(console, charts)
    for editors in editor_tables(edited):
        print_editors(console, editors)
    if len(wanted) < len(summaries):
        console.print(f"These are the newest {len(wanted)} of {len(summaries):,} results; see lm-inspector ledger.")
    if not stored:
        console.print("No results yet. Try: lm-inspector bench choices", style="dim")
