"""Finding the checkpoints in a folder or a hub repository, and listing them with labels from their names."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from inspector.errors import InspectorError, require_range
from inspector.ledger import checkpoints
from inspector.ledger.checkpoints import MAIN, Checkpoint
from inspector.ledger.path_labels import SIZE, guess, likeness
from inspector.models.catalog import full_id

MAX_FOLDERS = 100_000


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


def _imported_kin(name: str, imported: Sequence[Checkpoint], claimed: Iterable[Checkpoint]) -> Checkpoint | None:
    """A run from another computer whose recipe's path ends like this one's, and has no folder here yet."""
    taken = {each.recipe for each in claimed}
    free = (
        each for each in imported if each.recipe not in taken and likeness(each.name, name) > each.recipe.count("/")
    )
    return max(free, key=lambda each: likeness(each.name, name), default=None)


def add(names: Sequence[str], cohort: str | None = None) -> list[Checkpoint]:
    """List the checkpoints that are not listed yet. Only folders that differ in nothing but the seed share a recipe."""
    bare: dict[Path, list[str]] = {}
    for name in names:
        if re.fullmatch(SIZE, Path(name).name, re.IGNORECASE):
            bare.setdefault(Path(name).parent, []).append(name)
    sizes = {name for siblings in bare.values() if not _one_model(siblings) for name in siblings}
    with checkpoints.changing() as rows:
        listed, before = {each.name for each in rows if each.here}, len(rows)
        guessed = [(guess(each.name, each.exposure is not None), each) for each in rows if each.here]
        runs, recipes = {each.run: row for each, row in guessed}, {each.recipe: row for each, row in guessed}
        imported = list({each.run: each for each in rows if not each.here}.values())
        run_names, recipe_names = {each.run for each in rows}, {each.recipe for each in rows}
        fresh = [name for name in dict.fromkeys(names) if name not in listed]
        if cohort and not fresh:
            raise InspectorError("These checkpoints are all listed already. Change their cohort among their labels.")
        paths = {guess(name, name not in sizes).recipe for name in fresh} - set(recipes)
        endings = Counter("/".join(path[start:]) for path in paths for start in range(len(path)))
        recipe_names |= {ending for ending, count in endings.items() if count > 1}  # adam/lr3 and muon/lr3, never lr3
        for name in fresh:
            found = guess(name, name not in sizes)
            if found.run not in runs:
                kin = recipes.get(found.recipe) or _imported_kin(name, imported, recipes.values())
                same = (
                    each
                    for each in imported
                    if kin and (each.recipe, each.cohort, each.seed) == (kin.recipe, kin.cohort, found.seed)
                )
                if twin := next(
                    (
                        each
                        for each in same
                        if guess(each.name).run[-1] == found.run[-1] and cohort in (None, each.cohort)
                    ),
                    None,
                ):
                    runs[found.run] = recipes[found.recipe] = twin
            if found.run not in runs:
                recipe = kin.recipe if kin else _shortest(found.recipe, recipe_names)
                depth = 1 + recipe.count("/") + len(found.run) - len(found.recipe)
                run = _shortest(found.run, run_names, min(depth, len(found.run)))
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
