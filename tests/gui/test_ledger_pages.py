import csv

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtWidgets import QFileDialog, QLineEdit, QMessageBox

from inspector import Ledger
from inspector.benchmarks.store import summaries
from inspector.benchmarks.store.store import Store
from tests import tiny
from tests.gui.steps import choose, run
from tests.support import evaluation, made_up


@pytest.fixture
def answer(monkeypatch):
    """Answers the next file dialogs."""

    def give(path):
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(path)], ""))

    return give


def type_into(user, table, row, column, text):
    table.setCurrentIndex(index := table.model().index(row, column))
    table.edit(index)
    user.type(next(field for field in table.findChildren(QLineEdit) if field.isVisible()), text, enter=True)
    user.qtbot.wait(30)


def click_cell(user, table, row, column):
    centre = table.visualRect(table.model().index(row, column)).center()
    user.qtbot.mouseClick(table.viewport(), Qt.MouseButton.LeftButton, pos=centre)


def test_from_a_folder_of_checkpoints_to_the_evidence_of_a_mean(user, tab, answer, tmp_path):
    for number, name in enumerate(["seed1/chck_1M", "seed1/chck_2M", "second/chck_1M", "second/last"]):
        tiny.save(tmp_path / "<b>base" / name, seed=number, num_hidden_layers=1)
    answer(evaluation.write(tmp_path / "evaluation_data"))
    choose(tab.tasks.menu, "A BabyLM")
    tab.pages.setCurrentWidget(page := tab.checkpoints)
    answer(tmp_path / "<b>base")
    choose(page.add.menu(), "A folder")
    user.settle()
    assert "4 checkpoints of 2 runs" in tab.notice.text()
    type_into(user, page.table, 3, 5, "lots")
    assert "not a number of words" in tab.notice.text()
    for column, text in (5, "2m"), (3, "2"), (2, "<b>base"):
        type_into(user, page.table, 3, column, text)
    assert [(row.seed, row.exposure / 1e6) for row in page.table.rows] == [(1, 1), (1, 2), (2, 1), (2, 2)]
    user.click(page.score)
    user.settle()

    page = tab.ledger
    assert page.isVisible()
    expected = Ledger().standings()
    assert [row[2].value for row in page.table.rows] == [point.value for point in expected.points]
    user.click(page.view.buttons["curves"])
    assert len(page.curves.dots.points()) == 4
    user.click(page.view.buttons["means"])
    assert [row[1].value for row in page.table.rows] == [mean.value for mean in expected.means([1, 2])]
    click_cell(user, page.table, 1, 1)
    text = page.evidence.toPlainText()
    result, *_ = expected.measure.results(expected.points[1].entrant.weights).values()
    assert all(
        words in text for words in ("<b>base/seed1 at 2M words", result.run.data_digest, result.run.contestant.identity)
    )
    page.evidence.anchorClicked.emit(QUrl(result.run.key))
    user.settle()
    assert tab.items.isVisible()
    assert tab.items.result.run.key == result.run.key


def test_a_bank_is_frozen_reviewed_and_scored(user, tab, answer, tmp_path, monkeypatch):
    tab.pages.setCurrentWidget(page := tab.bank)
    tab.settings.sample.setValue(3)
    for name, step in ("candidates.lmbank", page.freeze), ("review.csv", page.export):
        answer(tmp_path / name)
        user.click(step)
        user.settle()
    assert len(page.table.rows) == 4
    rows = list(csv.reader((tmp_path / "review.csv").open(encoding="utf-8-sig")))
    (tmp_path / "review.csv").write_text("id,verdict\n" + "".join(f"{row[0]},keep\n" for row in rows[1:8]))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "clear.lmbank"), ""))
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    user.click(page.verdicts)
    user.wait(lambda: page.bank.reviewed)
    run(user, tab)
    tab.pages.setCurrentWidget(tab.ledger)
    assert tab.ledger.measure.currentData() == "bank"
    assert sum(int(cell.text.split(" / ")[1]) for cell in tab.ledger.table.rows[0][3:]) == 7


def test_a_ledger_is_imported_and_opens_without_reading_items(user, tab, answer, tmp_path, monkeypatch, home):
    for seed in range(3):
        made_up.scored(f"w{seed}", f"run{seed}", seed, 10, seed)
    Ledger().export(tmp_path / "other.lmledger")
    Store().path.unlink()
    monkeypatch.setattr(summaries, "MAX_CHARTED", 2)
    tab.pages.setCurrentWidget(tab.runs)
    answer(tmp_path / "other.lmledger")
    user.click(tab.runs.merge)
    user.settle()
    assert len(tab.runs.table.rows) == 15
    tab.pages.setCurrentWidget(tab.ledger)
    user.settle()
    assert (len(tab.ledger.table.rows), tab.stored.runs) == (3, {})
    tab.pages.setCurrentWidget(tab.chart)
    user.settle()
    assert "13 older results" in tab.chart.footnote.text()
