"""The tasks. A new one is a row here, and a function in `harness` if its rows have a new shape."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from inspector.benchmarks.items import Item
from inspector.benchmarks.kinds import TaskKind
from inspector.benchmarks.tasks import babylm, custom, glue, harness
from inspector.errors import InspectorError
from inspector.storage.tables import Header, Row


@dataclass(frozen=True)
class Hub:
    repository: str
    config: str | None = None
    split: str = "test"
    example_split: str = "validation"
    # For a data set that loads only by a script of its own, which is never run: its folders of Parquet files, by split.
    folders: dict[str, str] = field(default_factory=dict)
    files: str = ""  # for a repository of several tasks' plain files: the folder of this one's
    second: str = ""  # another repository with the rest of the task


@dataclass(frozen=True)
class Task:
    name: str
    family: str
    kind: TaskKind
    read: Callable[[Row, int], Item] | None = None  # given a row and its number within its subject
    marker: str = ""  # a column that its rows have
    hub: Hub | None = None
    starter: str = ""  # its file in the starter pack, if it has no hub
    language: str | None = "en"  # None: that of the user's data
    translation: str = ""
    examples_by_group: bool = False
    header: Header = custom.HEADER
    complete: Callable[[list[Item]], list[Item]] = list  # for what depends on all the rows
    subtasks: int = 0  # if its score is the plain mean over subtasks: how many the whole task has
    place: str = ""  # matches the folders or files that hold it in a BabyLM evaluation folder
    filtered: int = 0  # its items in BabyLM's evaluation, if that leaves out some of the authors' set
    namesake: str = ""  # matches the files or folders of another set that is published with it
    skips: str = "a question or choice is empty"


def _german(original: Task, translation: str, read: Callable[[Row, int], Item], marker: str, hub: Hub) -> Task:
    name = f"{original.name}-de-{translation.lower()}"
    return replace(original, name=name, read=read, marker=marker, hub=hub, language="de", translation=translation)


def _by_marker(name: str, family: str, read: Callable[[Row, int], Item], marker: str, hub: Hub) -> Task:
    header = Header(lambda names: marker in names, f"the column {marker}")
    return Task(name, family, TaskKind.ZERO_SHOT_CHOICE, read, marker, hub, header=header, place=name)


def _in_glue(name: str, family: str, read: Callable[[Row, int], Item], suite: str, split: str = "validation") -> Task:
    task = _by_marker(name, family, read, "", Hub(suite, name, split, ""))
    header = Header(lambda names: bool({"label", "gold_label", "answer"} & set(names)), "the column label")
    return replace(task, header=header, place=rf"{name}(\..*)?")


def _in_babylm(folder: str) -> Hub:
    return Hub(
        "BabyLM-community/BabyLM-2026-Strict-Evals", example_split="", files=f"evaluation_data/full_eval/{folder}"
    )


_GLUE = "nyu-mll/glue"
_SUPERGLUE = "aps/super_glue"
_CUT = "(_filtered|_fast)?"
_PIQA_HUB = Hub(
    "mrlbenchmarks/global-piqa-nonparallel", "eng_latn", "test", "", second="mrlbenchmarks/global-piqa-parallel"
)
_GLOBAL_PIQA = replace(
    _by_marker("global-piqa", "Global PIQA", babylm.global_piqa, "solution0", _PIQA_HUB),
    subtasks=2,
    place="global.piqa.*",
)
_PAIRS = Header(
    lambda names: {"sentence_good", "sentence_bad"} <= set(names), "the columns sentence_good and sentence_bad"
)
_ARC = Task(
    "arc",
    "ARC-Challenge",
    TaskKind.FEW_SHOT_CHOICE,
    harness.arc,
    "answerkey",
    Hub("allenai/ai2_arc", "ARC-Challenge"),
    namesake="arc.?easy",
)
_HELLASWAG = Task(
    "hellaswag",
    "HellaSwag",
    TaskKind.FEW_SHOT_CHOICE,
    harness.hellaswag,
    "endings",
    Hub("Rowan/hellaswag", None, "validation", "train"),
)
_BLIMP = Task(
    "blimp",
    "BLiMP",
    TaskKind.MINIMAL_PAIRS,
    harness.blimp,
    "sentence_good",
    replace(_in_babylm("blimp_filtered"), split="train"),  # the name of the only split in the authors' repository
    header=_PAIRS,
    subtasks=67,
    filtered=59_875,
    place=f"blimp{_CUT}",
)
_MMLU = Task(
    "mmlu",
    "MMLU",
    TaskKind.FEW_SHOT_CHOICE,
    harness.mmlu,
    "question",
    Hub("cais/mmlu", "all", "test", "dev"),
    examples_by_group=True,
    header=replace(custom.HEADER, implied=("question", "a", "b", "c", "d", "answer")),
)

TASKS = {
    task.name: task
    for task in (
        Task("perplexity", "Sentences", TaskKind.SENTENCES, starter="sentences.{}.txt", language=None),
        Task("choices", "Questions", TaskKind.FEW_SHOT_CHOICE, starter="questions.{}.csv", language=None),
        Task(
            "pairs",
            "Minimal pairs",
            TaskKind.MINIMAL_PAIRS,
            harness.pair,
            "sentence_good",
            starter="pairs.{}.csv",
            language=None,
            header=_PAIRS,
        ),
        Task("documents", "Documents", TaskKind.DOCUMENTS, language=None),
        _ARC,
        _german(_ARC, "LeoLM", harness.arc_leolm, "question_de", Hub("LeoLM/ArcChallenge_de")),
        _german(_ARC, "Okapi", harness.arc_okapi, "instruction", Hub("alexandrainst/m_arc", "de", "test", "val")),
        _HELLASWAG,
        _german(
            _HELLASWAG,
            "LeoLM",
            harness.hellaswag_leolm,
            "endings_de",
            Hub("LeoLM/HellaSwag_de", None, "validation", "train"),
        ),
        _german(_HELLASWAG, "Okapi", harness.hellaswag, "endings", Hub("alexandrainst/m_hellaswag", "de", "val", "")),
        _MMLU,
        _german(
            _MMLU,
            "LeoLM",
            harness.mmlu_leolm,
            "question_de",
            Hub("LeoLM/MMLU_de", folders={"test": "data", "validation": "val"}),
        ),
        _german(_MMLU, "Okapi", harness.mmlu_okapi, "instruction", Hub("alexandrainst/m_mmlu", "de", "test", "train")),
        _BLIMP,
        replace(
            _BLIMP,
            name="blimp-supplement",
            family="BLiMP Supplement",
            hub=_in_babylm("supplement_filtered"),
            subtasks=5,
            filtered=0,
            place=f"(blimp.)?supplement{_CUT}",
        ),
        replace(
            _by_marker("ewok", "EWoK", babylm.ewok, "target1", Hub("ewok-core/ewok-core-1.0", example_split="")),
            complete=babylm.with_swaps,
            subtasks=11,
            filtered=7_618,
            place=f"ewok{_CUT}",
        ),
        replace(
            _by_marker(
                "entity-tracking",
                "Entity Tracking",
                babylm.entity_tracking,
                "input_prefix",
                _in_babylm("entity_tracking"),
            ),
            subtasks=3,
            place=f"entity.tracking{_CUT}",
            skips="an option is empty or says “nothing”",
        ),
        replace(
            _by_marker("comps", "COMPS", babylm.comps, "property_phrase", _in_babylm("comps")),
            subtasks=4,
            place="comps",
        ),
        _GLOBAL_PIQA,
        replace(_GLOBAL_PIQA, name="global-piqa-de", language="de", hub=replace(_PIQA_HUB, config="deu_latn")),
        _in_glue("qqp", "QQP", glue.qqp, _GLUE),
        _in_glue("mnli", "MNLI", glue.mnli, _GLUE, "validation_matched"),
        _in_glue("mrpc", "MRPC", glue.mrpc, _GLUE),
        _in_glue("rte", "RTE", glue.rte, _GLUE),
        _in_glue("boolq", "BoolQ", glue.boolq, _SUPERGLUE),
        _in_glue("multirc", "MultiRC", glue.multirc, _SUPERGLUE),
        replace(
            _by_marker("babi", "bAbI", glue.babi, "passage", Hub("Muennighoff/babi", example_split="")),
            complete=glue.with_babi_choices,
            skips="they are empty, or their task has only one answer",
        ),
        _by_marker(
            "proofwriter",
            "ProofWriter",
            glue.proofwriter,
            "theory",
            Hub("tasksource/proofwriter", example_split=""),
        ),
        replace(
            _by_marker("piqa", "PIQA", glue.piqa, "sol1", Hub("baber/piqa", None, "validation", "train")),
            kind=TaskKind.FEW_SHOT_CHOICE,
        ),
        Task("bank", "Clear-answer bank", TaskKind.ZERO_SHOT_CHOICE, language=None),
        Task(
            "wikitext",
            "WikiText-2",
            TaskKind.DOCUMENTS,
            hub=Hub("Salesforce/wikitext", "wikitext-2-raw-v1"),
            namesake=r"wikitext-\d+-v1",
        ),
        Task("counterfact", "CounterFact", TaskKind.EDITS),
        Task("zsre", "zsRE", TaskKind.EDITS),
        Task("edit-records", "Edit records", TaskKind.EDITS),
    )
}

FIVE_AXES = ("blimp", "blimp-supplement", "ewok", "entity-tracking", "comps")
SIX_AXES = (*FIVE_AXES, "global-piqa")
FOR_BANKS = ("qqp", "mnli", "mrpc", "rte", "boolq", "multirc", "babi", "proofwriter", "piqa")


def task_named(name: str) -> Task:
    if name not in TASKS:
        raise InspectorError(f"There is no task “{name}”. Choose from: {', '.join(TASKS)}.")
    return TASKS[name]


def edition_of(task: Task, row: Row, language: str) -> Task:
    """The original or the translation that a row belongs to, so that `arc` reads a German file as German."""
    editions = [other for other in TASKS.values() if other.family == task.family and other.marker in ("", *row.fields)]
    if not editions or (task.translation and task not in editions):
        name = f"{task.family} {task.translation}".strip()
        raise row.error(f"this is not {name}: it has no “{task.marker}”. {row.columns}")
    if task.translation:
        return task
    # LeoLM's rows carry the English too; Okapi's HellaSwag differs from the original only in its language.
    return max(editions, key=lambda edition: (edition.marker.endswith("_de"), edition.language == language))
