import numpy as np
import pytest

from inspector import Fact
from tests.support.editing import PROBES, edit


def test_a_sweep_tries_a_token_that_is_only_a_space(lm):
    fact = Fact("Rome 東", "golf", "Rome", probes=PROBES[:1])
    sweep = lm.sweep([fact], layers=[1])
    tokens = lm.model.tokenizer.prompt(fact.prompt).tokens
    assert tokens[-4:] == (" ", "東 (1/3)", "東 (2/3)", "東 (3/3)")
    efficacy = sweep.grids["efficacy"][:, 0]
    assert len(efficacy) == len(tokens) - 2  # a character is swept at its last token
    assert not np.isnan(efficacy).any()
    assert efficacy[-3] == pytest.approx(edit(lm, "golf", fact.prompt, fact.subject).p_target_after, rel=1e-3)
