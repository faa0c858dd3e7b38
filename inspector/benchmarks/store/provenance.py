"""Writing down everything that a run's result depends on."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib import metadata

from inspector.benchmarks.items import DatasetInfo
from inspector.benchmarks.results import Run, ScoredModel
from inspector.benchmarks.spec import TaskSpec
from inspector.editing.edited_model import EditedModel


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
    versions = {name: each.version for name in libraries for each in metadata.distributions(name=name)}
    return Run(
        ScoredModel(
            info.name,
            info.identity,
            info.precision,
            tuple(map(str, edited.edits)),
            edited.digests,
            info.setup,
        ),
        selection,
        about,
        data_digest,
        {**protocol, "context": info.context, "start_id": tokenizer.start_id, "adds_start": tokenizer.adds_start},
        {"date": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}", "device": info.device, **versions},
        datetime.now(UTC).isoformat(timespec="milliseconds"),
        edited.format,
    )
