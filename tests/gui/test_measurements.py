"""The scripts that drive the window still run. The tiny model stands in for gpt2."""

import gc
import json
import sys

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtGui import QImage

from tests.measure.experiments import average, languages
from tests.measure.screenshots import manual, states
from tests.measure.speed import ledger, surfaces
from tests.support.tracing import known_facts


@pytest.fixture
def script(qapp, monkeypatch, capsys):
    """Runs one, and gives what it printed."""

    def run(module, *arguments):
        monkeypatch.setattr(sys, "argv", [module.__name__, *map(str, arguments)])
        module.main()
        return capsys.readouterr().out

    monkeypatch.setattr("tests.measure.window.QUIET_SECONDS", 0.3)
    yield run
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()


def pictures(folder):
    return {path.stem for path in folder.glob("*.png") if QImage(str(path)).width() > 500}


def test_the_manuals_screenshots(script, folder, tmp_path):
    script(manual, "--model", folder, "--out", tmp_path, "--last", "edit")
    assert pictures(tmp_path) == {"trace", "severed", "edit"}


def test_the_screenshots_of_all_states(script, folder, tmp_path):
    script(states, tmp_path, "--model", folder, "--last", "trace-empty")
    assert pictures(tmp_path) == {"trace-error-dark", "trace-error-light", "trace-empty-dark", "trace-empty-light"}


def test_the_average(script, folder, lm, tmp_path):
    facts = tmp_path / "facts.json"
    facts.write_text(json.dumps([{"prompt": fact.prompt, "answer": fact.target} for fact in known_facts(lm, 2)]))
    assert "0 unknown" in script(average, facts, "--model", folder, "--samples", 2, "--out", tmp_path)
    assert pictures(tmp_path) == {"average", "average-severed"}


def test_the_languages(script, folder, tmp_path):
    choices = [{"label": "A", "text": "Rome"}, {"label": "B", "text": "Paris"}]
    question = {"id": "1", "question": {"stem": "Where?", "choices": choices}, "answerKey": "A"}
    translated = {"id": "1", "instruction": "Wo?", "option_a": "Rom", "option_b": "Paris", "answer": "A"}
    texts = json.dumps(question), json.dumps([translated]), "It is old.\nIt is new.", "Es ist alt.\nEs ist neu."
    for (_, name), text in zip(languages.RUNS, texts, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    printed = script(languages, tmp_path, "--models", folder, "--chart", tmp_path / "chart.png")
    assert (printed.count("'accuracy'"), printed.count("'bits_per_byte'")) == (2, 2)
    assert pictures(tmp_path) == {"chart"}


def test_the_ledgers_speed(script, folder):
    assert "Window, history: " in script(ledger, "--results", 20, "--model", folder)


@pytest.mark.slow
def test_a_feature_is_timed_in_the_window(script, folder, tmp_path):
    table = script(surfaces, tmp_path, "--model", folder, "--only", "Trace, short", "--sides", "window")
    name, _, _, seconds, *_ = table.splitlines()[-1].strip("| ").split(" | ")
    assert name == "Trace, short prompt"
    assert float(seconds) > 0
