"""How one row of each BabyLM task becomes an item, by the rules of the 2026 evaluation pipeline."""

import re
from pathlib import PurePath

from inspector.benchmarks.items import CONTEXTS, JOINED, PER_TOKEN, Item
from inspector.benchmarks.tasks import harness
from inspector.storage.tables import Row

PIQA_LANGUAGES = {"en": "eng_latn", "de": "deu_latn"}
_SWAPPED = " swapped"


def _file(row: Row) -> str:
    return PurePath(row.origin).stem.lower()


def ewok(row: Row, number: int) -> Item:
    """Until `with_swaps`, the second target rides in the preamble."""
    domain, first, second, target, other = harness.cells(row, "domain", "context1", "context2", "target1", "target2")
    return Item(f"{domain}/{number}", target, (first, second), 0, domain, other, CONTEXTS)


def with_swaps(items: list[Item]) -> list[Item]:
    """Each item counts again with both pairs swapped. The BabyLM pipeline's files already hold those rows."""
    swaps = [
        item._replace(key=item.key + _SWAPPED, context=item.preamble, choices=item.choices[::-1], preamble=item.context)
        for item in items
    ]
    present = {item[1:] for item in items}
    lacking = [swap[1:] not in present for swap in swaps]
    doubled = sum(lacking) < len(items) / 2  # otherwise a row that is another's swap is so by chance
    both = []
    for item, swap, is_lacking in zip(items, swaps, lacking, strict=True):
        both.append(item)
        if is_lacking or not doubled:
            both.append(swap)
    return [item._replace(preamble="") for item in both]


def entity_tracking(row: Row, number: int) -> Item:
    options = harness.texts(row, harness.listed(row, "options"), 2)
    if any("nothing" in option for option in options):
        raise harness.EmptyRow
    group = f"{_file(row)}/{harness.cells(row, 'numops')[0]} ops"
    return Item(f"{_file(row)}/{number}", harness.text(row, "input_prefix"), options, 0, group, rule=JOINED)


def comps(row: Row, number: int) -> Item:
    good, bad, phrase = harness.cells(row, "prefix_acceptable", "prefix_unacceptable", "property_phrase")
    subset = _file(row).removeprefix("comps_")
    return Item(f"{subset}/{number}", phrase, (good, bad), 0, subset, rule=CONTEXTS)


def global_piqa(row: Row, number: int) -> Item:
    """The parallel set has four solutions a question, and the non-parallel set two."""
    parallel = any(row.text(f"solution{index}").strip() for index in (2, 3))
    prompt, *solutions = harness.cells(row, "prompt", *(f"solution{index}" for index in range(4 if parallel else 2)))
    name = row.text("example_id")
    if parallel:  # only these are translations of each other, so only their keys leave the language out
        key = "parallel/" + (re.sub(r"[_-]?[a-z]{3}_latn", "", name) or str(number))
    else:
        key = f"non-parallel/{name or prompt}"
    answer = harness.answer(row, "label", range(len(solutions)))
    return Item(key, prompt, tuple(solutions), answer, key.partition("/")[0], rule=PER_TOKEN)
