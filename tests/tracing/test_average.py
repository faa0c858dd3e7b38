import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from inspector import Fact, InspectorError
from inspector.facts.readers import read_facts
from inspector.facts.records import bundled_facts
from inspector.tracing.average_results import Average
from inspector.tracing.results import KINDS
from tests.conftest import shared
from tests.support.records import FLAT, ORIGINAL
from tests.support.tracing import known_facts


def test_the_average_is_the_mean_by_role_of_the_known_facts(lm):
    facts = known_facts(lm)
    given = [Fact("Rome is in", "Asia"), *facts, Fact("the sky is", "red")]
    result = lm.trace_average(given, samples=2)
    assert (result.facts, [fact.prompt for fact in result.unknown], len(result.skipped)) == (4, ["Rome is in"], 1)
    assert lm.generate("Rome is in", 1).strip() in (result.unknown[0].said, "")
    traces = [lm.trace(fact.prompt, answer=fact.target, samples=2) for fact in facts]
    assert result.total_effect.value == pytest.approx(np.mean([trace.total_effect for trace in traces]))
    for kind in KINDS:
        rows = []
        for trace in traces:
            (start, end), grid = trace.prompt.subject_span, trace.grids[kind].effect
            middle, further = grid[start + 1 : end - 1].mean(axis=0), grid[end + 1 : -1].mean(axis=0)
            rows.append([grid[start], middle, grid[end - 1], grid[end], further, grid[-1]])
        np.testing.assert_allclose(result.grids[kind].value, np.mean(rows, axis=0), atol=1e-9)
    interval = stats.ttest_1samp(np.array(rows)[:, 2, 1], 0).confidence_interval()
    assert (result.grids[kind].low[2, 1], result.grids[kind].high[2, 1]) == pytest.approx(tuple(interval))
    cuts = list(map(lm.severed, traces))
    for path, means in result.paths.items():
        np.testing.assert_allclose(means.value, np.mean([cut.paths[path].effect for cut in cuts], axis=0), atol=1e-6)
    with pytest.raises(InspectorError, match="knows none"):
        lm.trace_average(given, limit=1)


def test_an_interrupted_average_goes_on_but_not_across_edits_or_settings(lm):
    facts, seen = known_facts(lm), []

    def stop(progress):
        seen.extend([progress.partial.facts] if progress.partial else [])
        if seen[-1:] == [2]:
            raise KeyboardInterrupt

    lm.on_progress = stop
    with pytest.raises(KeyboardInterrupt):
        lm.trace_average(facts, samples=1)
    lm.on_progress = None
    assert lm.trace_average(facts, samples=1, seed=2).resumed == 0
    resumed, again = (lm.trace_average(facts, samples=1) for _ in range(2))
    assert (seen, resumed.resumed, again.resumed) == ([1, 2], 2, 0)
    np.testing.assert_array_equal(resumed.effects, again.effects)
    assert lm.trace_average(facts, samples=1, count=3).facts == 3


def test_the_output_itself_is_not_a_late_site():
    effects = np.random.RandomState(0).rand(20, 3, 6, 4) * 0.002
    effects[:, 0, -1, -1] = 0.3
    average = Average(np.full(20, 0.3), effects, effects[:, :, 2], 20, (), 1)
    assert average.sentence.count("No ") == 2
    effects[:, 2, -1, 2] += 0.2
    assert "late site shows at the last token, and is carried by attention" in replace(average).sentence


def test_facts_to_trace_take_their_true_answer(tmp_path):
    known = {
        "subject": "Łódź",
        "attribute": "Poland",
        "template": "{} is",
        "prediction": " in",
        "prompt": "So Łódź is in",
    }
    (tmp_path / "facts.json").write_text(json.dumps([ORIGINAL, FLAT, known]))
    (tmp_path / "facts.csv").write_text("Prompt;Answer\nSo Łódź is in;Poland\n")
    facts = read_facts([tmp_path], known=True).facts
    assert [(fact.prompt, fact.subject, fact.target) for fact in facts] == [("So Łódź is in", "Łódź", "Poland")] * 4
    assert (len({fact.subject for fact in bundled_facts().facts}), bundled_facts().skipped) == (150, ())


@pytest.mark.slow
@pytest.mark.real
def test_gpt2_knows_about_a_quarter_of_known_1000(real):
    lm, path = real(), shared("data/known_1000/known_1000.json")
    assert len(read_facts([path], known=True).facts) == 1209
    result = lm.trace_average(path, limit=40, samples=1)
    assert result.facts + len(result.unknown) == 40
    assert 5 <= result.facts <= 18
