"""What a checkpoint's path says about its run, its seed and its age."""

import hashlib
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from inspector.ledger.checkpoints import parse_words, parts_of

ELIDED = "…"  # begins a folder's mark, and a path that was cut short
SIZE = r"(\d{1,6}(?:\.\d{1,3})?[kmbt])"
_EDGE = r"(?<![a-z0-9])(?<!\d[,.])"
_END = r"(?![a-z0-9]|[,.]\d)"
_COUNT = r"(\d{1,3}(?:_\d{3})+|\d{1,15})"
_NO_UNIT = r"(?![_-]?(?:tok|step))"
# "pythia-160m" and "tokens_80M" are no exposures, so the name must say that it is one, or be nothing but the number.
_WORDS = re.compile(
    rf"{_EDGE}(?:(?:chck|ckpt|checkpoint)[_-]?)?(?:{SIZE}|{_COUNT})[_-]?words?{_END}"
    rf"|{_EDGE}(?:chck|words?|exposure)[_=-]?{SIZE}{_END}{_NO_UNIT}"
    rf"|{_EDGE}(?:words?|exposure)[_=-]?{_COUNT}{_END}(?!_\d)"
    rf"|{_EDGE}(?:ckpt|checkpoint)[_-]?(\d{{1,6}}(?:\.\d{{1,3}})?[mb]){_END}{_NO_UNIT}",
    re.IGNORECASE,
)
_STEP = re.compile(rf"{_EDGE}(?:checkpoint|ckpt|(?:global_?)?step|iter)[_=-]?(\d{{1,12}}){_END}", re.IGNORECASE)
_EPOCH = re.compile(rf"{_EDGE}epoch[_=-]?[\d.]+", re.IGNORECASE)
_STAGE_WORDS = "final best last latest model checkpoint ckpt chck step steps token tokens words k m b".split()
_SEEDS = [re.compile(rf"{_EDGE}{word}(\d{{1,18}}){_END}", re.IGNORECASE) for word in ("seed[_=-]?", "s")]
_PLAIN_FOLDERS = ("checkpoints", "ckpts", "hf", "hf_model", "hf_format", "huggingface", "model")


@dataclass(frozen=True)
class Guess:
    run: tuple[str, ...]  # the path without the age
    recipe: tuple[str, ...]  # and without the seed
    seed: int | None
    exposure: int | None
    step: int | None


def _without(part: str, match: re.Match[str] | None) -> str:
    return (part[: match.start()].rstrip("_-. ") + part[match.end() :]).strip("_-. ") if match else part


def _is_stage(part: str) -> bool:
    """Such as "checkpoint-final" or "500": it tells a run's checkpoints apart, and names no run."""
    return set(re.findall(r"[^\W\d_]+", part.lower())) <= set(_STAGE_WORDS) and not re.fullmatch(SIZE, part, re.I)


def _seed(run: Sequence[str]) -> tuple[int, re.Match[str]] | None:
    # A lone "s3" far up a path is more likely a disk than a seed.
    for pattern, reach in zip(_SEEDS, (3, 1), strict=True):
        for at in range(len(run) - 1, max(len(run) - 1 - reach, -1), -1):
            if found := pattern.search(run[at]):
                return at, found
    return None


@lru_cache(maxsize=100_000)
def guess(name: str, bare_is_age: bool = True) -> Guess:
    *above, last = [part for part in parts_of(name) if part.lower() not in _PLAIN_FOLDERS] or [name]
    step = _STEP.search(last)
    epoch = _EPOCH.search(last)
    age = _WORDS.search(last) or (re.fullmatch(SIZE, last, re.IGNORECASE) if bare_is_age else None)
    if age and (epoch or (step and not age.start() <= step.start() < age.end())):
        age = None  # beside a step, a number of words is the size of the corpus
    last = _without(last, age)
    last = _without(last, _STEP.search(last))
    last = _without(last, _EPOCH.search(last))
    last = "" if _is_stage(last) or (last == "main" and "@" in name) else last
    run = tuple(filter(None, (*above, last))) or (name,)
    recipe = list(run)
    seed = None
    if found := _seed(run):
        at, match = found
        recipe[at] = _without(run[at], match)
        seed = int(match[1])
    return Guess(
        run=run,
        recipe=tuple(filter(None, recipe)) or run,
        seed=seed,
        exposure=parse_words(next(filter(None, age.groups()))) if age else None,
        step=int(step[1]) if step else None,
    )


def mark(folder: str) -> str:
    """Stands for a folder's name, and tells only whether another name is the same."""
    if folder.startswith(ELIDED):
        return folder
    digest = hashlib.sha256(folder.encode(errors="surrogateescape")).digest()
    return ELIDED + "".join(string.ascii_lowercase[byte % 26] for byte in digest[:4])


def likeness(one: str, other: str) -> int:
    """How many of their last folders two checkpoints' recipes share. Their roots differ between computers."""
    pairs = zip(reversed(guess(one).recipe), reversed(guess(other).recipe), strict=False)
    return len(list(takewhile(bool, (a == b or mark(a) == mark(b) for a, b in pairs))))
