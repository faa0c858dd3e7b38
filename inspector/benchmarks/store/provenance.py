"""Writing down everything that a run's result depends on."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib import metadata

from inspector.benchmarks.items import DatasetInfo
from inspector.benchmarks.results import Run, ScoredModel
from inspector.benchmarks.spec import TaskSpec
from inspector.editing.results import Edit
from inspector.models.model import LanguageModel


def describe_run(
    model: LanguageModel,
    edits: Sequence[Edit],
    selection: TaskSpec,
    about: DatasetInfo,
    data_digest: str,
    protocol: Mapping[str, int | bool | str],
) -> Run:
    info, tokenizer = model.info, model.tokenizer
    libraries = "torch", "transformers", "lm-inspector"
    versions = {name: each.version for name in libraries for each in metadata.distributions(name=name)}
    return Run(
        ScoredModel(
            info.name,
            info.identity,
            info.precision,
            tuple(map(str, edits)),
            tuple(each.digest for each in edits),
            info.setup,
        ),
        selection,
        about,
        data_digest,
        {**protocol, "context": info.context, "start_id": tokenizer.start_id, "adds_start": tokenizer.adds_start},
        {"date": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}", "device": info.device, **versions},
        datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
