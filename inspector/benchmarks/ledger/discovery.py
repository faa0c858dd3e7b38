"""Finding the checkpoints in a folder or a hub repository, and reading their labels from their names."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from inspector.benchmarks.ledger import checkpoints
from inspector.benchmarks.ledger.checkpoints import MAIN, Checkpoint, parse_words, parts_of
from inspector.errors import InspectorError, require_range
from inspector.models.catalog import full_id

MAX_FOLDERS = 100_000
_EDGE, _END, _SIZE = r"(?<![a-z0-9])", r"(?![a-z0-9])", r"(\d{1,6}(?:\.\d{1,3})?[kmbt])"
# "pythia-160m" and "tokens_80M" are no exposures, so the name must say that it is one, or be nothing but the number.
_WORDS = re.compile(
    rf"{_EDGE}(?:(?:chck|ckpt|checkpoint)[_-]?)?(?:{_SIZE}|(\d{{1,15}}))[_-]?words?{_END}"
    rf"|{_EDGE}(?:chck|words?|exposure)[_=-]?{_SIZE}{_END}(?![_-]?(?:tok|step))"
    rf"|{_EDGE}(?:words?|exposure)[_=-]?(\d{{1,15}}){_END}"
    rf"|{_EDGE}(?:ckpt|checkpoint)[_-]?(\d{{1,6}}(?:\.\d{{1,3}})?[mb]){_END}(?![_-]?(?:tok|step))",
    re.IGNORECASE,
)
_STEP = re.compile(rf"{_EDGE}(?:checkpoint|ckpt|(?:global_?)?step|iter)[_=-]?(\d{{1,12}}){_END}", re.IGNORECASE)
_STAGE = re.compile(
    r"(final|best|last|latest)([_-](model|checkpoint))?|(epoch|ckpt|checkpoint|tokens)[_=-]?\d\w*", re.IGNORECASE
)
_SEED = re.compile(rf"{_EDGE}(?:seed[_=-]?|s)(\d{{1,18}}){_END}", re.IGNORECASE)
_PLAIN_FOLDERS = ("checkpoints", "ckpts", "hf", "hf_model", "model")


@dataclass(frozen=True)
class Guess:
    run: tuple[str, ...]  # the path without the age
    recipe: tuple[str, ...]  # and without the seed
    seed: int | None
    exposure: int | None
    step: int | None


def _without(part: str, match: re.Match[str] | None) -> str:
    return (part[: match.start()].rstrip("_-. ") + part[match.end() :]).strip("_-. ") if match else part


def guess(name: str, bare_is_age: bool = True) -> Guess:
    *above, last = [part for part in parts_of(name) if part.lower() not in _PLAIN_FOLDERS] or [name]
    age = _WORDS.search(last) or (re.fullmatch(_SIZE, last, re.IGNORECASE) if bare_is_age else None)
    step = _STEP.search(last := _without(last, age))
    last = "" if _STAGE.fullmatch(last := _without(last, step)) or (last == "main" and "@" in name) else last
    run = tuple(filter(None, (*above, last))) or (name,)
    recipe, seed = list(run), None
    for at in range(len(run) - 1, max(len(run) - 4, -1), -1):
        # A lone "s3" far up a path is more likely a disk than a seed.
        if (found := _SEED.search(run[at])) and (at == len(run) - 1 or "seed" in found[0].lower()):
            recipe[at], seed = _without(run[at], found), int(found[1])
            break
    exposure = parse_words(next(filter(None, age.groups()))) if age else None
    return Guess(run, tuple(filter(None, recipe)) or run, seed, exposure, int(step[1]) if step else None)


def _folders(root: Path) -> list[str]:
    found, seen = [], set()
    for folder, inner, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        if len(seen) > MAX_FOLDERS:
            raise InspectorError(f"{root} holds more than {MAX_FOLDERS:,} folders. Choose one inside it.")
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        if "config.json" in names and any(re.match(r"(pytorch_)?model.*\.(safetensors|bin)$", name) for name in names):
            found.append(str(real))
    if not found:
        raise InspectorError(f"{root} holds no checkpoints: no folder in it has weights and a config.json.")
    return found


def find(place: str) -> list[str]:
    """The checkpoints in a folder at any depth, or a hub id's revisions, as in “someone/model@chck_*”."""
    if (path := Path(place).expanduser()).is_dir() and place.strip():
        return _folders(path)
    name = full_id(place.strip())
    if path.exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(@.+)?", name):
        raise InspectorError(f"“{place}” is neither a folder nor a hub id such as someone/model@step100.")
    if "*" not in name:
        return [name]
    from inspector.models.hub import revisions  # which imports the hub's client

    return revisions(name)


def _shortest(parts: Sequence[str], taken: Collection[str], least: int = 1) -> str:
    names = ("/".join(parts[-length:]) for length in range(least, len(parts) + 1))
    return next((name for name in names if name not in taken), checkpoints.unused("/".join(parts), taken))


def _one_model(names: Sequence[str]) -> bool:
    """Folders named 70M and 160M are ages only if they hold the same architecture."""
    sizes = {sum(file.stat().st_size for file in Path(name).glob("*model*.[sb]*")) for name in names}
    return len(names) > 1 and max(sizes) <= 1.001 * min(sizes)


def add(names: Sequence[str], cohort: str | None = None) -> list[Checkpoint]:
    """List the checkpoints that are not listed yet. Only folders that differ in nothing but the seed share a recipe."""
    bare: dict[Path, list[str]] = {}
    for name in names:
        if re.fullmatch(_SIZE, Path(name).name, re.IGNORECASE):
            bare.setdefault(Path(name).parent, []).append(name)
    sizes = {name for siblings in bare.values() if not _one_model(siblings) for name in siblings}
    with checkpoints.changing() as rows:
        listed, before = {each.name for each in rows if each.here}, len(rows)
        guessed = [(guess(each.name, each.exposure is not None), each) for each in rows if each.here]
        runs, recipes = {each.run: row for each, row in guessed}, {each.recipe: row for each, row in guessed}
        run_names, recipe_names = {each.run for each in rows}, {each.recipe for each in rows}
        for name in (name for name in dict.fromkeys(names) if name not in listed):
            found = guess(name, name not in sizes)
            if found.run not in runs:
                kin = recipes.get(found.recipe)
                recipe = kin.recipe if kin else _shortest(found.recipe, recipe_names)
                run = _shortest(found.run, run_names, 1 + (len(found.recipe) < len(found.run)))
                runs[found.run] = Checkpoint(0, name, run, recipe, found.seed, cohort or (kin.cohort if kin else MAIN))
                recipes.setdefault(found.recipe, runs[found.run])
                run_names.add(run)
                recipe_names.add(recipe)
            rows.append(Checkpoint(0, name, exposure=found.exposure, **runs[found.run].of_run))
        new = {each.name for each in rows[before:]}
    return [each for each in checkpoints.stored() if each.here and each.name in new]


def count_steps(ids: Collection[int], words_per_step: float) -> int:
    """Set the exposure of those that are named by their step. Returns how many there are."""
    require_range("The words per step", words_per_step, 1, 10**12, whole=False)
    with checkpoints.changing() as rows:
        steps = {
            at: step for at, each in enumerate(rows) if each.id in ids and (step := guess(each.name).step) is not None
        }
        for at, step in steps.items():
            rows[at] = replace(rows[at], exposure=round(step * words_per_step))
    if not steps:
        raise InspectorError("None of these checkpoints has a step in its name, as checkpoint-500 has.")
    return len(steps)
