"""The tasks. A new one is a row here, and a function in `formats` if its rows have a new shape."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from inspector.benchmarks import formats, questions
from inspector.benchmarks.items import Item
from inspector.errors import InspectorError
from inspector.storage.tables import Header, Row

EVERY = "*"  # as a configuration: all that the data set has


@dataclass(frozen=True)
class Hub:
    repository: str
    config: str | None = None
    split: str = "test"
    example_split: str = "validation"
    # For a data set that loads only by a script of its own, which is never run: its folders of Parquet files, by split.
    folders: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    name: str
    family: str
    kind: str
    read: Callable[[Row, int], Item] | None = None  # given a row and its number within its subject
    marker: str = ""  # a column that its rows have
    hub: Hub | None = None
    starter: str = ""  # its file in the starter pack, if it has no hub
    language: str | None = "en"  # None: that of the user's data
    translation: str = ""
    examples_by_group: bool = False
    header: Header = questions.HEADER


def _german(original: Task, translation: str, read: Callable[[Row, int], Item], marker: str, hub: Hub) -> Task:
    name = f"{original.name}-de-{translation.lower()}"
    return replace(original, name=name, read=read, marker=marker, hub=hub, language="de", translation=translation)


_PAIRS = Header(lambda names: "sentence_good" in names, "the columns sentence_good and sentence_bad")
_ARC = Task("arc", "ARC-Challenge", "questions", formats.arc, "answerkey", Hub("allenai/ai2_arc", "ARC-Challenge"))
_HELLASWAG = Task(
    "hellaswag",
    "HellaSwag",
    "questions",
    formats.hellaswag,
    "endings",
    Hub("Rowan/hellaswag", None, "validation", "train"),
)
_MMLU = Task(
    "mmlu",
    "MMLU",
    "questions",
    formats.mmlu,
    "question",
    Hub("cais/mmlu", "all", "test", "dev"),
    examples_by_group=True,
    header=replace(questions.HEADER, implied=("question", "a", "b", "c", "d", "answer")),
)

TASKS = {
    task.name: task
    for task in (
        Task("perplexity", "Sentences", "sentences", starter="sentences.{}.txt", language=None),
        Task("choices", "Questions", "questions", starter="questions.{}.csv", language=None),
        Task(
            "pairs",
            "Minimal pairs",
            "pairs",
            formats.pair,
            "sentence_good",
            starter="pairs.{}.csv",
            language=None,
            header=_PAIRS,
        ),
        Task("documents", "Documents", "documents", language=None),
        _ARC,
        _german(_ARC, "LeoLM", formats.arc_leolm, "question_de", Hub("LeoLM/ArcChallenge_de")),
        _german(_ARC, "Okapi", formats.arc_okapi, "instruction", Hub("alexandrainst/m_arc", "de", "test", "val")),
        _HELLASWAG,
        _german(
            _HELLASWAG,
            "LeoLM",
            formats.hellaswag_leolm,
            "endings_de",
            Hub("LeoLM/HellaSwag_de", None, "validation", "train"),
        ),
        _german(_HELLASWAG, "Okapi", formats.hellaswag, "endings", Hub("alexandrainst/m_hellaswag", "de", "val", "")),
        _MMLU,
        _german(
            _MMLU,
            "LeoLM",
            formats.mmlu_leolm,
            "question_de",
            Hub("LeoLM/MMLU_de", folders={"test": "data", "validation": "val"}),
        ),
        _german(_MMLU, "Okapi", formats.mmlu_okapi, "instruction", Hub("alexandrainst/m_mmlu", "de", "test", "train")),
        Task(
            "blimp",
            "BLiMP",
            "pairs",
            formats.blimp,
            "sentence_good",
            Hub("nyu-mll/blimp", EVERY, "train", ""),
            header=_PAIRS,
        ),
        Task("wikitext", "WikiText-2", "documents", hub=Hub("Salesforce/wikitext", "wikitext-2-raw-v1")),
        Task("counterfact", "CounterFact", "edits"),
        Task("zsre", "zsRE", "edits"),
    )
}


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise InspectorError(f"There is no task “{name}”. Choose from: {', '.join(TASKS)}.")
    return TASKS[name]


def edition_of(task: Task, row: Row, language: str) -> Task:
    """The original or the translation that a row belongs to, so that `arc` reads a German file as German."""
    editions = [each for each in TASKS.values() if each.family == task.family and each.marker in row.fields]
    if not editions or (task.translation and task not in editions):
        raise row.error(f"this is not {task.family} {task.translation}".strip() + f": it has no “{task.marker}”.")
    if task.translation:
        return task
    # LeoLM's rows carry the English too; Okapi's HellaSwag differs from the original only in its language.
    return max(editions, key=lambda each: (each.marker.endswith("_de"), each.language == language))
