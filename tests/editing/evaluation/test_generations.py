import pytest

from inspector import Decoding
from inspector.editing.evaluation.word_diff import mark_differences
from tests import tiny
from tests.support.editing import edit


@pytest.mark.parametrize("family", tiny.FAMILIES)
@pytest.mark.parametrize("sample", [False, True])
def test_comparing_in_one_padded_batch_equals_generating_alone(family, sample):
    lm, decoding = tiny.inspector(family), Decoding(12, sample, seed=3)
    edit(lm, steps=4)
    prompts = [tiny.PROMPT, "Rome is", "Michael Jordan"]
    after = [lm.generate(prompt, decoding) for prompt in prompts]
    with lm.original():
        before = [lm.generate(prompt, decoding) for prompt in prompts]
        pairs = lm.compare(prompts, decoding)
    assert [(pair.before, pair.after) for pair in pairs] == list(zip(before, after, strict=True))
    assert before != after
    assert (lm.generate(prompts[0], Decoding(12, sample, seed=4)) != after[0]) == sample


def test_differences_are_marked_by_word():
    before, after = mark_differences(" basketball in the United States.", " baseball in the United States.")
    assert ["".join(text for text, differs in side if differs) for side in (before, after)] == [
        "basketball",
        "baseball",
    ]
    assert "".join(text for text, _ in after) == " baseball in the United States."
