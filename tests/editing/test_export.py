import pytest
from transformers import AutoTokenizer

import inspector
from inspector import InspectorError
from inspector.editing.export import export_model
from tests import tiny
from tests.support.editing import edit, plain_answer


def test_an_exported_tokenizer_adds_the_start_token_that_an_edit_needs(lm, tmp_path):
    result = edit(lm, "Asia", "France is in", "France", steps=3)
    assert "start token" in lm.export(tmp_path / "model")
    assert plain_answer(tmp_path / "model", "France is in", 20).rstrip("\ufffd") == result.after
    assert lm.model.tokenizer.backend("France")["input_ids"] == lm.model.tokenizer.encode("France")


def test_export_fills_an_empty_working_directory(lm, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    result = edit(lm, steps=1)
    lm.export(".")
    assert plain_answer(".", tiny.PROMPT, 20).rstrip("\ufffd") == result.after


def test_export_replaces_nothing_and_leaves_nothing_half_written(lm, tmp_path, monkeypatch):
    (place := tmp_path / "exports").mkdir()
    with pytest.raises(InspectorError, match="nothing to export"):
        lm.export(place / "model")
    edit(lm, steps=1)
    with pytest.raises(InspectorError, match="left alone"):
        lm.export(tmp_path)
    job = export_model(lm.stack.edited, place / "model")
    next(job)
    job.close()

    def disk_full(folder, **_):
        (folder / "config.json").write_text("{")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(lm.model.network, "save_pretrained", disk_full)
    with pytest.raises(InspectorError, match="No space left"):
        lm.export(place / "model")
    assert not list(place.iterdir())


@pytest.mark.real
@pytest.mark.parametrize(
    ("prompt", "target"), [("The Louvre Museum is in the city of", "Rome"), ("France is in the continent of", "Asia")]
)
def test_plain_transformers_gives_the_edited_answer_from_an_exported_gpt2(real, tmp_path, prompt, target):
    lm = real()
    lm.edit(prompt, target)
    lm.export(tmp_path / "model")
    assert plain_answer(tmp_path / "model", prompt, 1) == f" {target}"
    assert AutoTokenizer.from_pretrained(tmp_path / "model").model_max_length == 1024
    assert inspector.load(tmp_path / "model", "cpu").generate(prompt, 1) == f" {target}"
