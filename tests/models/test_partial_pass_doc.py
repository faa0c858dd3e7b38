import doctest
from pathlib import Path

from inspector.models.packed.check import LONG_PROMPT

PAGE = Path(__file__).parents[2] / "docs/partial-pass.md"


def test_the_worked_example_is_true():
    results = doctest.testfile(str(PAGE), module_relative=False, encoding="utf-8")
    assert results.attempted > 20
    assert not results.failed
    assert f"on {LONG_PROMPT} tokens" in PAGE.read_text("utf-8")
