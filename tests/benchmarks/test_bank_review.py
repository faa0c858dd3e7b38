import csv
import gzip

import pytest

from inspector import InspectorError, Ledger
from inspector.benchmarks.tasks.bank import open_bank
from inspector.ledger import views
from tests import tiny
from tests.support import evaluation

TASKS = "ewok", "entity-tracking", "global-piqa", "boolq"


@pytest.fixture
def root(tmp_path):
    return evaluation.write(tmp_path / "evaluation_data")


@pytest.fixture
def candidates(root, tmp_path):
    Ledger().freeze_bank(path := tmp_path / "candidates.lmbank", TASKS, root)
    return path


def review(candidates, verdict):
    """As German Excel saves it."""
    Ledger().export_candidates(candidates, path := candidates.with_name("review.csv"))
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        lines = [["My review"], [], ["Verdict", "ID"], *([verdict(row), row["id"]] for row in reversed(rows))]
        csv.writer(file, delimiter=";").writerows(lines)
    return path


def test_each_question_keeps_its_rule_and_gives_one_point(lm, root, candidates):
    alone = {result.about.family: result.columns.correct for result in (lm.bench(task, root) for task in TASKS)}
    result = lm.bench("bank", candidates)
    assert result.metrics["accuracy"].value == pytest.approx(
        sum(map(sum, alone.values())) / sum(map(len, alone.values()))
    )
    view = views.scores(Ledger().standings("bank"))
    shown = {heading.text: figure.text for heading, figure in zip(view.headings[3:], view.rows[0][3:], strict=True)}
    assert shown == {name: f"{hits.sum()} / {len(hits)}" for name, hits in alone.items()}


def test_the_hash_is_of_the_questions_alone_and_guards_them(root, candidates, tmp_path):
    again = Ledger().freeze_bank(tmp_path / "again.lmbank", [*TASKS[::-1], "boolq"], root)
    assert again.hash == open_bank(candidates).hash
    assert b"Box" not in candidates.read_bytes()
    with pytest.raises(InspectorError, match="left alone"):
        again.save(candidates)
    text = gzip.decompress(candidates.read_bytes())
    for content, message in [
        (gzip.compress(text.replace(b"Box", b"Bag")), "changed after"),
        (gzip.compress(text.replace(b'"version": 1', b'"version": 2')), "newer"),
        (candidates.read_bytes()[:200], "damaged"),
        (b"id,verdict", "not a bank"),
    ]:
        candidates.write_bytes(content)
        with pytest.raises(InspectorError, match=message):
            open_bank(candidates)


def test_a_review_makes_another_bank_and_only_whole_banks_are_compared(lm, candidates, tmp_path, run):
    path = review(candidates, lambda row: {"EWoK": " Keep", "BoolQ": ""}.get(row["source"], "DROP"))
    arguments = "bank", "verdicts", candidates, path, "--out", tmp_path / "clear.lmbank"
    assert "1 of the 54 questions have no verdict" in run(*arguments)
    kept = run(*arguments, "--blank", "keep", "--json")
    assert (kept["sources"], kept["reviewed"]) == ({"BoolQ": 1, "EWoK": 32}, True)
    lm.bench("bank", tmp_path / "clear.lmbank")
    tiny.inspector(seed=1).bench("bank", tmp_path / "clear.lmbank")
    tiny.inspector(seed=2).bench("bank", tmp_path / "clear.lmbank", sample=5)
    tiny.inspector(seed=3).bench("bank", candidates)
    assert [value is not None for value in Ledger().standings("bank").values.values()] == [True, True, False, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [("maybe;{}", "neither keep nor drop"), ("drop;{}", "both kept and dropped"), ("keep;q0", "no question")],
)
def test_a_bad_verdict_is_named(candidates, tmp_path, line, message):
    with (path := review(candidates, lambda _: "keep")).open("a") as file:
        file.write(line.format(open_bank(candidates).items[0].key))
    with pytest.raises(InspectorError, match=f"line 58.*{message}"):
        Ledger().apply_verdicts(candidates, path, tmp_path / "clear.lmbank")
    assert not (tmp_path / "clear.lmbank").exists()
