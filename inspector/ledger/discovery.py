"""Finding the checkpoints in a folder or a hub repository, and listing them with labels from their names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from inspector.errors import InspectorError, require_range
from inspector.ledger import checkpoints
from inspector.ledger.checkpoints import MAIN, Checkpoint
from inspector.ledger.path_labels import SIZE, Guess, guess, likeness
from inspector.models.catalog import full_id

MAX_FOLDERS = 100_000


def _folders(root: Path) -> list[str]:
    found = []
    seen = set()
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


def _named_by_size(names: Sequence[str]) -> set[str]:
    """The folders such as 70M whose name is a model's size, and not its age."""
    by_parent = defaultdict(list)
    for name in names:
        if re.fullmatch(SIZE, Path(name).name, re.IGNORECASE):
            by_parent[Path(name).parent].append(name)
    return {name for siblings in by_parent.values() if not _one_model(siblings) for name in siblings}


class _RunFinder:
    """Gives new folders their run: a listed one, one from another computer, or a new one with an unused name."""

    def __init__(self, rows: Sequence[Checkpoint], fresh: Iterable[Guess], cohort: str | None) -> None:
        self.cohort = cohort
        local = [(guess(row.name, row.exposure is not None), row) for row in rows if row.here]
        # By their paths, a checkpoint that has the labels of each.
        self.runs = {found.run: row for found, row in local}
        self.recipes = {found.recipe: row for found, row in local}
        self.imported = list({row.run: row for row in rows if not row.here}.values())
        self.run_names = {row.run for row in rows}
        self.recipe_names = {row.recipe for row in rows}
        # A name that would fit two new recipes goes to neither: adam/lr3 and muon/lr3, never lr3.
        new_recipes = {found.recipe for found in fresh} - set(self.recipes)
        endings = Counter("/".join(path[start:]) for path in new_recipes for start in range(len(path)))
        self.recipe_names |= {ending for ending, count in endings.items() if count > 1}

    def run_of(self, name: str, found: Guess) -> Checkpoint:
        if found.run not in self.runs:
            kin = self.recipes.get(found.recipe) or self._imported_kin(name)
            if kin and (twin := self._imported_twin(found, kin)):
                self.runs[found.run] = twin
                self.recipes[found.recipe] = twin
            else:
                self._add_run(name, found, kin)
        return self.runs[found.run]

    def _imported_kin(self, name: str) -> Checkpoint | None:
        """A run from another computer whose recipe's path ends like this one's, and has no folder here yet."""
        taken = {row.recipe for row in self.recipes.values()}
        free = [row for row in self.imported if row.recipe not in taken]
        alike = [row for row in free if likeness(row.name, name) > row.recipe.count("/")]
        return max(alike, key=lambda row: likeness(row.name, name), default=None)

    def _imported_twin(self, found: Guess, kin: Checkpoint) -> Checkpoint | None:
        """This very run, as it came from another computer."""
        for row in self.imported:
            same_labels = (row.recipe, row.cohort, row.seed) == (kin.recipe, kin.cohort, found.seed)
            if same_labels and guess(row.name).run[-1] == found.run[-1] and self.cohort in (None, row.cohort):
                return row
        return None

    def _add_run(self, name: str, found: Guess, kin: Checkpoint | None) -> None:
        recipe = kin.recipe if kin else _shortest(found.recipe, self.recipe_names)
        depth = 1 + recipe.count("/") + len(found.run) - len(found.recipe)  # so that its name holds its recipe's
        run = _shortest(found.run, self.run_names, min(depth, len(found.run)))
        cohort = self.cohort or (kin.cohort if kin else MAIN)
        self.runs[found.run] = Checkpoint(0, name, run, recipe, found.seed, cohort)
        self.recipes.setdefault(found.recipe, self.runs[found.run])
        self.run_names.add(run)
        self.recipe_names.add(recipe)


def add(names: Sequence[str], cohort: str | None = None) -> list[Checkpoint]:
    """List the checkpoints that are not listed yet. Only folders that differ in nothing but the seed share a recipe."""
    sizes = _named_by_size(names)
    with checkpoints.changing() as rows:
        listed = {row.name for row in rows if row.here}
        fresh = {name: guess(name, name not in sizes) for name in names if name not in listed}
        if cohort and not fresh:
            raise InspectorError("These checkpoints are all listed already. Change their cohort among their labels.")
        finder = _RunFinder(rows, fresh.values(), cohort)
        for name, found in fresh.items():
            rows.append(Checkpoint(0, name, exposure=found.exposure, **finder.run_of(name, found).of_run))
    return [row for row in checkpoints.stored() if row.here and row.name in fresh]


def count_steps(ids: Collection[int], words_per_step: float) -> int:
    """Set the exposure of those that are named by their step. Returns how many there are."""
    require_range("The words per step", words_per_step, 1, 10**12, whole=False)
    with checkpoints.changing() as rows:
        steps = {
            at: step for at, row in enumerate(rows) if row.id in ids and (step := guess(row.name).step) is not None
        }
        for at, step in steps.items():
            rows[at] = replace(rows[at], exposure=round(step * words_per_step))
    if not steps:
        raise InspectorError("None of these checkpoints has a step in its name, as checkpoint-500 has.")
    return len(steps)
