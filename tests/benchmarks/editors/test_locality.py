"""KnowEdit's locality and portability, against plain passes."""

import json

import numpy as np
import pytest
import torch

from inspector.benchmarks.editors.table import editor_tables
from inspector.benchmarks.store.store import Store
from inspector.facts.readers import read_facts
from tests import tiny
from tests.support.editing import plain_twin

LOCALITY = {
    "Relation_Specificity": [("So New York is", "old and the world"), ("The New York team played in", "Paris")],
    "Forgetfulness": [("So New York is in", "the old bridge of the world")],
}
PORTABILITY = {
    "Subject_Aliasing": [("So New York is in", "Rome")],
    "Reasoning": [("The New York team played", "golf"), ("In New York people say", "the bridge")],
}


@pytest.fixture
def data(tmp_path):
    record = {"prompt": "So New York is in", "subject": "New York", "target_new": "Rome", "ground_truth": ["Paris"]}
    for kind, groups in ("locality", LOCALITY), ("portability", PORTABILITY):
        record[kind] = {
            name: [{"prompt": prompt, "ground_truth": [[answer]]} for prompt, answer in questions]
            for name, questions in groups.items()
        }
    path = tmp_path / "knowedit.json"
    path.write_text(json.dumps([record]))
    return path


def mean_over_groups(groups, score):
    return np.mean([np.mean([score(*question) for question in questions]) for questions in groups.values()])


@pytest.mark.parametrize(("task", "sequential"), [("zsre", False), ("counterfact", True)])
def test_locality_is_agreement_with_the_unedited_model_and_portability_is_accuracy(lm, data, task, sequential):
    result = lm.bench(task, data, method="ft", sequential=sequential, generations=0)
    lm.edit(read_facts([data]).facts[0], method="ft", keep_harmful=True)
    edited, original, encode = plain_twin(lm), tiny.network(), lm.model.tokenizer.encode

    def choices(network, prompt, answer):
        logits = network(torch.tensor([encode(prompt) + encode(f" {answer}")])).logits
        return logits[0, len(encode(prompt)) - 1 : -1].argmax(dim=1).numpy()

    def agreement(prompt, answer):
        return np.mean(choices(edited, prompt, answer) == choices(original, prompt, answer))

    def accuracy(prompt, answer):
        return np.mean(choices(edited, prompt, answer) == encode(f" {answer}"))

    locality, portability = mean_over_groups(LOCALITY, agreement), mean_over_groups(PORTABILITY, accuracy)
    assert 0 < locality < 1
    assert locality != mean_over_groups(LOCALITY, accuracy)
    assert 0 < portability < 1
    stored = Store().result(Store().runs()[0])
    assert stored.metrics["locality"].value == pytest.approx(locality)
    assert stored.metrics["portability"].value == pytest.approx(portability)
    assert result.unedited["locality"].value == 1
    assert not {"score", "specificity", "neighborhood"} & set(result.metrics)
    assert {"locality", "portability"} <= set(editor_tables([result])[0].metrics)


def test_a_report_card_does_not_take_the_same_subject_for_a_neighbour(lm, data):
    record = json.loads(data.read_text())[0] | {"rephrase": "The New York was in"}
    data.write_text(json.dumps([record]))
    lm.edit_many(data, method="ft", keep_harmful=True)
    (grade,) = (grade for grade in lm.card().grades if grade.title == "Neighbours")
    assert (grade.figure, grade.good) == ("No probes", None)
