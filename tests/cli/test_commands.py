import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rich.console import Console

from inspector.cli.output.traces import print_trace
from tests import tiny
from tests.support.tracing import known_facts

ROOT = Path(__file__).parents[2]


def test_trace_json_equals_the_api(run, lm):
    result = run(
        "trace", tiny.PROMPT, "--answer", "golf", "--samples", 1, "--window", 2, "--noise", 0.3, "--seed", 5, "--json"
    )
    expected = lm.trace(tiny.PROMPT, answer="golf", samples=1, window=2, noise=0.3, seed=5)
    assert "".join(result["tokens"][slice(*result["subject_span"])]) == " Michael Jordan"
    assert (result["answer"], result["p_clean"]) == (" golf", pytest.approx(expected.p_clean))
    assert result["p_corrupted"] == pytest.approx(expected.p_corrupted)
    assert result["seconds"] > 0
    for kind, grid in expected.grids.items():
        np.testing.assert_allclose(result["grids"][kind], grid.probability)


def test_an_edit_is_saved_and_is_in_what_runs(run, tmp_path):
    file = tmp_path / "edits.safetensors"
    first = run("edit", tiny.PROMPT, "--target", "golf", "--keep-harmful", "--save", file, "--json")
    assert first["p_target_after"] > first["p_target_before"]
    assert run("generate", tiny.PROMPT, "--max-tokens", 20, "--json")["text"] == first["before"]
    assert run("generate", tiny.PROMPT, "--max-tokens", 20, "--edits", file, "--json")["text"] == first["after"]
    traced = run("trace", tiny.PROMPT, "--answer", "golf", "--edits", file, "--json")
    assert traced["p_clean"] == pytest.approx(first["p_target_after"], rel=1e-3)
    second = run("edit", tiny.PROMPT, "--target", "Rome", "--keep-harmful", "--edits", file, "--save", file, "--json")
    assert second["before"] == first["after"]
    assert run("generate", tiny.PROMPT, "--max-tokens", 20, "--edits", file, "--json")["text"] == second["after"]


@pytest.mark.parametrize("command", [["trace"], ["edit", "--target", "golf", "--keep-harmful"], ["generate"]])
def test_output_for_people_keeps_markup_as_text(run, command):
    output = run(*command, "[red]:smile: Rome", "--subject", "[red]:smile:")
    assert "[red]:smile:" in output


def test_the_terminal_grid_is_coloured(lm):
    console = Console(file=io.StringIO(), force_terminal=True, color_system="truecolor", no_color=False, width=120)
    print_trace(console, lm.trace(tiny.PROMPT, samples=1))
    assert len(set(re.findall(r"48;2;\d+;\d+;\d+", console.file.getvalue()))) > 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trace", "Rome is in", "--subject", "Paris"], "not in the prompt"),
        (["trace", "the sky is"], "No subject"),
        (["trace", "Rome is in", "--samples", "0"], "samples must be"),
        (["edit", "Rome is in", "--target", "Asia", "--method", "magic"], "no editing method"),
        (["generate", "Rome is in", "--max-tokens", "0"], "tokens must be"),
        (["edit", "Rome is in"], "--target"),
    ],
)
def test_bad_arguments_are_refused_before_torch_loads(arguments, message):
    script = "import sys; sys.modules['torch'] = None; from inspector.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, cwd=ROOT)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not done.stdout


@pytest.mark.real
def test_the_documented_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)
    exec(example[1], {})
    assert "The edit took" in capsys.readouterr().out


def test_bench_json_follows_the_contract(run, lm):
    text = run("bench", "perplexity", "--limit", 4, "--json")
    assert text["metrics"].keys() == {"median_perplexity", "perplexity", "bits_per_byte"}
    expected = lm.bench("perplexity", limit=4).scores
    assert [item["tokens"] for item in text["items"]] == [score.tokens for score in expected]
    assert [item["log_likelihood"] for item in text["items"]] == pytest.approx(
        [each.log_likelihoods[0] for each in expected]
    )
    questions = run("bench", "choices", "--limit", 3, "--json")
    assert questions["metrics"].keys() == {"accuracy", "accuracy_norm"}
    assert [len(item["log_likelihoods"]) for item in questions["items"]] == [4, 4, 4]


def test_bench_compares_and_exports(run, tmp_path):
    assert "No results yet" in run("results")
    run("edit", tiny.PROMPT, "--target", "golf", "--keep-harmful", "--save", file := tmp_path / "edits")
    for task in "perplexity", "choices":
        table = tmp_path / f"{task}.csv"
        output = run("bench", task, "--limit", 9, "--edits", file, "--against-original", "--export", table)
        assert "against the original" in " ".join(output.split())
        assert "model-written" in output
        assert table.exists()
    run("bench", "choices", "--limit", 9, "--language", "de", "--adapted-from", "gpt2")
    assert sorted(each["kind"] for each in run("results", "--json")["differences"]) == ["edited", "edited", "language"]
    assert "German" in run("results", "--export", tmp_path / "runs.json")


def test_a_killed_benchmark_resumes(run, folder):
    script = (
        "import os; from inspector.benchmarks.store.store import Store; from inspector.cli.main import main; "
        "add = Store.add; Store.add = lambda *arguments: (add(*arguments), os._exit(9)); main()"
    )
    command = [sys.executable, "-c", script, "bench", "perplexity", "--model", folder, "--device", "cpu"]
    assert subprocess.run(command, cwd=ROOT).returncode == 9
    result = run("bench", "perplexity", "--json")
    assert 0 < result["resumed"] < result["n"] == 200


def test_the_card_many_facts_and_export(run, tmp_path):
    file, table = tmp_path / "edits", tmp_path / "facts.csv"
    options = "--keep-harmful", "--steps", 2, "--save", file
    first = run("edit", tiny.PROMPT, "--target", "golf", "--paraphrase", "Michael Jordan is", *options, "--json")
    assert [probe["prompt"] for probe in first["card"]["probes"] if probe["kind"] == "paraphrase"] == [
        "Michael Jordan is"
    ]
    table.write_text("prompt,subject,target\nSo Rome is in,Rome,Asia\nSo Paris is in,,golf\nRome is,Paris,x\n")
    batch = run("edit-many", table, "--edits", file, *options, "--json")
    assert ([fact["subject"] for fact in batch["facts"]], len(batch["skipped"])) == (["Rome", "Paris"], 1)
    text = run("card", "--edits", file, "--number", 1)
    assert all(words in text for words in ("Michael Jordan is", "Fluency", "MEMIT at layers"))
    assert "with 2 edits" in run("export", tmp_path / "model", "--edits", file)
    exported = run("generate", tiny.PROMPT, "--model", tmp_path / "model", "--json")["text"]
    assert exported == run("generate", tiny.PROMPT, "--edits", file, "--json")["text"]
    assert "left alone" in run("export", tmp_path / "model", "--edits", file)


def test_editors_and_sweep(run):
    arguments = "editors", "France is in", "--target", "Asia", "--method", "ft", "--method", "ftl"
    assert list(run(*arguments, "--json")["editors"]) == ["ft", "ft+l"]
    assert "FT+L" in run(*arguments)
    arguments = "sweep", "France is in", "--target", "Asia", "--layer", 3
    assert np.shape(run(*arguments, "--json")["grids"]["efficacy"]) == (3, 1)
    assert "Neighbourhood" in run(*arguments)
    assert "Give either" in run("sweep", "France is in")


def test_tracing_in_depth(run, lm, tmp_path):
    arguments = "trace", tiny.PROMPT, "--answer", "golf", "--samples", 2, "--severed", "--lens", "--inside", 2
    result, trace = run(*arguments, "--json"), lm.trace(tiny.PROMPT, answer="golf", samples=2)
    for path in "mlp", "attention":
        np.testing.assert_allclose(result["severed"][path], lm.severed(trace).paths[path].probability)
    np.testing.assert_allclose(result["inside"]["head_effects"], lm.heads(trace, token=-1, layer=2).effects.effect)
    assert np.shape(result["lens"]["mlp"]["words"]) == (len(trace.prompt.ids), 4, 5)
    assert all(words in run(*arguments) for words in ("MLP severed", "Logit lens", "Looks at"))

    swapped = run("trace", tiny.PROMPT, "--swap", "Rome", "--json")
    assert swapped["logit_difference"]["effects"]["mlp"][swapped["subject_span"][0]] == [None] * 4
    assert "aligned at" in run("trace", tiny.PROMPT, "--swap", "Rome")
    assert "belongs to" in run("trace", tiny.PROMPT, "--token", 3)


def test_traces_are_compared(run, tmp_path):
    run("edit", tiny.PROMPT, "--target", "golf", "--keep-harmful", "--no-card", "--save", file := tmp_path / "edits")
    arguments = "trace", tiny.PROMPT, "--samples", 1
    result = run(*arguments, "--edits", file, "--against-original", "--new-answer", "--json")
    assert result["answer"] == result["against"]["answer"] == " golf"
    assert result["p_clean"] > result["against"]["p_clean"]
    assert "by their role" in " ".join(run(*arguments, "--against", "France is in").split())
    other = tiny.save(tmp_path / "other", "llama", num_hidden_layers=2)
    assert "relative depth" in run(*arguments, "--against-model", other, "--json")["difference"]["note"]


def test_the_average_of_a_table(run, lm, tmp_path):
    rows = [f"{fact.prompt},{fact.target}" for fact in known_facts(lm, 3)]
    (path := tmp_path / "facts.csv").write_text("\n".join(["prompt,answer", "Rome is in,Asia", *rows]))
    result = run("trace-average", "--data", path, "--samples", 1, "--json")
    assert (result["facts"], len(result["unknown"]), np.shape(result["grids"]["mlp"]["low"])) == (3, 1, (6, 4))
    assert "does not know: 1" in run("trace-average", "--data", path, "--samples", 1)
