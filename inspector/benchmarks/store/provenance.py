"""Writing down everything that a run's result depends on."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata

from inspector.benchmarks.items import DatasetInfo
from inspector.benchmarks.runs import Run, ScoredModel
from inspector.benchmarks.spec import TaskSpec
from inspector.editing.edited_model import EditedModel


def _scored_model(edited: EditedModel) -> ScoredModel:
    info = edited.model.info
    newest_target = ""
    if edited.edits:
        first, *others = edited.edits[-1].facts
        newest_target = first.target.strip()
        if others:
            newest_target += f" and {len(others):,} more"
    return ScoredModel(
        name=info.name,
        identity=info.identity,
        precision=info.precision,
        edits=tuple(map(str, edited.edits)),
        edit_digests=edited.digests,
        setup=info.setup,
        newest_target=newest_target,
    )


def describe_run(
    edited: EditedModel,
    selection: TaskSpec,
    about: DatasetInfo,
    data_digest: str,
    protocol: Mapping[str, int | bool | str],
) -> Run:
    info = edited.model.info
    tokenizer = edited.tokenizer
    libraries = "torch", "transformers", "lm-inspector"
    versions = {name: found.version for name in libraries for found in metadata.distributions(name=name)}
    reading = {"context": info.context, "start_id": tokenizer.start_id, "adds_start": tokenizer.adds_start}
    return Run(
        contestant=_scored_model(edited),
        selection=selection,
        about=about,
        data_digest=data_digest,
        protocol={**protocol, **reading},
        environment={"date": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}", "device": info.device, **versions},
        started=datetime.now(UTC).isoformat(timespec="milliseconds"),
        prompt_format=edited.format,
    )
