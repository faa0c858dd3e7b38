"""An editor of one module, and a line in the list, is found by the API, the command line and CounterFact."""

import json
import math

import pytest
import torch

import inspector
from inspector import InspectorError
from tests import oracles, tiny
from tests.support.editing import FACT
from tests.support.records import ORIGINAL

pytestmark = pytest.mark.usefixtures("toy_editor")
EM = "efficacy_magnitude"


def nudged(prompt, target, strength):
    """The target's probability when the same vector is part of the last MLP's own bias."""
    network = tiny.network()
    prompt_ids, target_ids = (tiny.tokenizer().encode(text) for text in (prompt, target))
    direction = network.transformer.wte.weight[target_ids[0]]
    network.transformer.h[-1].mlp.c_proj.bias += strength * torch.nn.functional.normalize(direction, dim=0)
    return math.exp(oracles.log_probabilities(network, prompt_ids, target_ids).sum())


def test_in_the_api(lm, tmp_path):
    before = lm.predict(tiny.PROMPT)
    result = lm.edit(FACT, method="nudge", settings={"strength": 40})
    assert result.p_target_after == pytest.approx(nudged(tiny.PROMPT, " golf", 40), rel=1e-3)
    assert (result.edit.how, result.edit.settings) == ("Nudge at layer 3", {"strength": 40})
    assert result.provenance.request.editor == inspector.editor("nudge", strength=40)
    assert lm.card().held == (result.took,)

    lm.save_edits(tmp_path / "edits")
    other = tiny.inspector()
    other.load_edits(tmp_path / "edits")
    assert other.predict(tiny.PROMPT) == lm.predict(tiny.PROMPT) != before
    lm.undo()
    assert lm.predict(tiny.PROMPT) == before
    assert "nudge" in [trial.method for trial in lm.compare_editors(FACT).attempts if trial.card]


def test_its_settings_are_checked(lm):
    with pytest.raises(InspectorError, match="The strength must be"):
        lm.edit(FACT, method="nudge", settings={"strength": -1})
    with pytest.raises(InspectorError, match=r"Nudge has no setting “strenght”\. It has: strength"):
        lm.edit(FACT, method="nudge", settings={"strenght": 1})


def test_on_the_command_line(run):
    record = run("edit", tiny.PROMPT, "--target", "golf", "--method", "nudge", "--set", "strength=40", "--json")
    assert record["method"] == "nudge"
    assert record["p_target_after"] == pytest.approx(nudged(tiny.PROMPT, " golf", 40), rel=1e-3)
    assert record["provenance"]["request"]["editor"] == {"method": "nudge", "settings": {"strength": 40}}
    assert "nudge" in run("edit", tiny.PROMPT, "--target", "golf", "--method", "push")


def test_in_counterfact(lm, run, tmp_path):
    (data := tmp_path / "counterfact.json").write_text(json.dumps([ORIGINAL]))
    weak, strong = (
        lm.bench("counterfact", data, method="nudge", settings={"strength": strength}, generations=0)
        for strength in (0, 500)
    )
    unedited = lm.bench("counterfact", data, method="none", generations=0)
    assert weak.metrics[EM].value == pytest.approx(unedited.metrics[EM].value)
    assert strong.metrics[EM].value > unedited.metrics[EM].value
    options = "--data", data, "--method", "nudge", "--set", "strength=500", "--generations", 0, "--json"
    assert run("bench", "counterfact", *options)["metrics"][EM] == pytest.approx(strong.metrics[EM].value)
