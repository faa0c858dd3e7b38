import numpy as np
import pytest

from inspector import Fact, InspectorError, compare_traces
from inspector.tracing.roles import ROLES
from tests import tiny
from tests.support.editing import edit, plain_twin
from tests.support.tracing import assert_equals_plain_hooks


def test_before_and_after_an_edit_share_tokens_and_noise(lm):
    with pytest.raises(InspectorError, match="No edit"):
        lm.trace_edits(tiny.PROMPT)
    lm.edit(Fact(tiny.PROMPT, "golf", true="baseball"), keep_harmful=True)
    old, new = (lm.trace_edits(tiny.PROMPT, new=is_new, samples=2) for is_new in (False, True))
    assert [difference.before.answer.text for difference in (old, new)] == [" baseball", " golf"]
    assert_equals_plain_hooks(new.before, tiny.network())
    assert_equals_plain_hooks(new.after, plain_twin(lm))
    np.testing.assert_array_equal(new.effects["mlp"], new.after.grids["mlp"].effect - new.before.grids["mlp"].effect)
    edit(lm, "Asia", "France is in", "France", steps=1)
    with lm.original():
        assert not lm.trace_edits("France is in New York", "New York", samples=1).note


def test_other_prompts_and_depths_are_compared_by_role(lm):
    deep = tiny.inspector(num_hidden_layers=7).trace(tiny.PROMPT, samples=1, window=2)
    short = lm.trace("France is", samples=1, window=2)
    difference = compare_traces(deep, short)
    assert difference.rows == ROLES
    assert all(words in difference.note for words in ("by their role", "7 layers"))
    expected = short.grids["mlp"].effect[-1] - deep.grids["mlp"].effect[-1, [0, 2, 4, 6]]
    np.testing.assert_array_equal(difference.effects["mlp"][-1], expected)
    assert np.isnan(difference.effects["mlp"][1]).all()
