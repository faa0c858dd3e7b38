"""Which columns of a file of facts hold the prompt, the subject and the answers. They are chosen once for a file."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from inspector.errors import InspectorError
from inspector.storage.tables import Header, Row, column_name, literal, spellings

Names = tuple[str, ...]

NEW = spellings(
    "target_new new_answer new_target new_object new edit_target target_false replacement neue_antwort neues_ziel neu"
)
TRUE = spellings("true ground_truth target_true true_answer old_answer old wahr alte_antwort")
TARGET = ("target", "ziel")  # the new answer, unless another column is named as that
ANSWER = ("answer", "answers", "antwort", "object")
ANY_ANSWER = (*NEW, *TRUE, *TARGET, *ANSWER)

# The names that a column may have, in ranks: the first rank that a file has wins.
_PROMPT = (("prompt",), ("question", "frage"), ("src",), ("text",))
_SUBJECT = (("subject", "subjekt"), ("concept",))
_TO_EDIT = (NEW, TARGET, ("answers",), ("alt",), ("labels",), ("object",))
_TO_TRACE = ((*TRUE, "attribute"), ANSWER, TARGET, ("labels",))
# These are WikiBio's and zsRE's only beside a column that marks the set. In German, "alt" means "old".
_ONLY_BESIDE = {"text": "concept", "labels": "concept", "alt": "src"}

_SOUNDS_NEW = re.compile(r"(?:^|_)(?:new|neu(?:e[rs]?)?|edit(?:ed)?|counterfactual|false|fake|change|replace)(?:_|$)")
_OPTION = "--target-column"
_NESTED = re.compile(r"(?s)\s*[\[{]\s*[\[{'\"].*[\]}]\s*|\s*\[[\d\s.,-]+]\s*|\s*(array)?\(\[?['\"].*,.*\)\s*")


@dataclass(frozen=True)
class Wanted:
    """What a file of facts is read for."""

    known: bool = False  # a fact's target is its true answer, as for tracing
    target_column: str | None = None
    language: str | None = None  # of records that come in several

    @property
    def header(self) -> Header:
        answer = self.target_column or ("answer" if self.known else "target")
        return Header(self._has_facts, f"the columns prompt, subject and {answer}")

    def targets_in(self, names: Collection[str]) -> list[Names]:
        """The columns that could hold the target, best first."""
        if self.target_column:
            chosen = column_name(self.target_column)
            return [(chosen,)] if chosen in names else []
        return _present(_TO_TRACE if self.known else _TO_EDIT, names)

    def _has_facts(self, names: Collection[str]) -> bool:
        return "requested_rewrite" in names or bool(_present(_PROMPT, names) and self.targets_in(names))


@dataclass(frozen=True)
class Columns:
    """Each part has several names only where no row gives two answers for it, as in joined JSON files."""

    prompt: Names
    subject: Names
    target: Names
    true: Names
    notes: tuple[str, ...]


def first_answer(row: Row, value: Any) -> str:
    """An answer, which may come with its aliases or its id."""
    value = literal(value)
    while isinstance(value, list | dict):
        if not value:
            return ""
        value = value[0] if isinstance(value, list) else value.get("str")
    if isinstance(value, float) and math.isnan(value):  # pandas' empty cell
        return ""
    text = row.typed(value)
    if _NESTED.fullmatch(text):
        raise row.error(f"“{text[:40]}” is a list or an object that cannot be read. Give the answer alone.")
    return text


def cell(row: Row, names: Iterable[str]) -> str:
    return next(filter(None, (first_answer(row, row.fields.get(name)) for name in names)), "")


def quoted(names: Iterable[str], joiner: str = " or ") -> str:
    return joiner.join(f"“{name}”" for name in names)


def names_in(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row.fields if name))


def _present(ranks: Sequence[Names], names: Collection[str]) -> list[Names]:
    """The ranks that a file has, each with the names that it has."""
    usable = [name for name in names if _ONLY_BESIDE.get(name, name) in names]
    found = (tuple(name for name in rank if name in usable) for rank in ranks)
    return [rank for rank in found if rank]


def _require_agreement(rows: Sequence[Row], names: Names, part: str, advice: str = "Rename or remove one.") -> None:
    """Refuses columns of one rank that stand in the same row and differ, even if one is only empty."""
    if len(names) < 2:
        return
    for row in rows:
        cells = {}
        for name in names:
            if name in row.fields:
                with suppress(InspectorError):  # the row is named when it is read
                    cells[name] = cell(row, [name])
        if len(set(cells.values())) > 1:
            raise row.error(f"the columns {quoted(cells, ' and ')} could each be the {part}, and differ. {advice}")


def _best(rows: Sequence[Row], ranks: Sequence[Names], part: str) -> Names:
    best = ranks[0] if ranks else ()
    _require_agreement(rows, best, part)
    return best


def _target_note(target: Names, others: Sequence[str], known: bool) -> str:
    if known:
        return f"The answers are from {quoted(target)}, not {quoted(others)}." if others else ""
    if target == ("answers",) and "alt" in others:
        return (
            "The answers to edit to are from “answers”, as in the ROME paper. "
            f"For “alt”, as in EasyEdit, give {_OPTION} alt."
        )
    if others:
        return (
            f"The answers to edit to are from {quoted(target)}, not {quoted(others)}. "
            f"To change that, give {_OPTION} {others[0]}."
        )
    if target == ("object",):
        return "The answers to edit to are from “object”, which usually holds the true ones."
    return ""


def _stand_in_for_true(names: Collection[str], target: Names) -> Names:
    """Beside a column of new answers, one that is just called “target” or “answer” holds the old ones."""
    if not set(target) <= {*NEW, "alt"}:
        return ()
    candidates = [name for name in (*TARGET, *ANSWER, "alt") if name in names and name not in target]
    if "src" in names and "alt" in candidates:  # zsRE's is not German
        candidates.remove("alt")
    return tuple(candidates) if len(candidates) == 1 else ()


def choose_columns(rows: Sequence[Row], wanted: Wanted) -> Columns:
    names = names_in(rows)
    notes = []

    prompts = _present(_PROMPT, names)
    prompt = _best(rows, prompts, "prompt")
    if unused := [name for rank in prompts[1:] for name in rank]:
        notes.append(f"The prompts are from {quoted(prompt)}, not {quoted(unused)}.")

    target, *outranked = wanted.targets_in(names) or [()]
    if wanted.known:
        _require_agreement(rows, target, "answer")
    else:
        _require_agreement(rows, target, "new answer", f"Remove one, or choose with {_OPTION}.")
    if wanted.target_column:
        notes.append(f"The answers are from {quoted(target)}, as asked.")
    else:
        others = [name for rank in outranked for name in rank]
        if not wanted.known and not set(target) <= set(NEW):
            others += filter(_SOUNDS_NEW.search, names)
        notes.append(_target_note(target, others, wanted.known))

    true = tuple(name for name in TRUE if name in names and (wanted.known or name not in target))
    _require_agreement(rows, true, "true answer")
    if not true and not wanted.known and (true := _stand_in_for_true(names, target)):
        notes.append(f"{quoted(true)} is taken as the old answer.")

    subject = _best(rows, _present(_SUBJECT, names), "subject")
    return Columns(prompt, subject, target, true, tuple(filter(None, notes)))
