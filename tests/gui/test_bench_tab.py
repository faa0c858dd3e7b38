import json

from PySide6.QtCore import QItemSelectionModel, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox

from inspector.benchmarks.runners import any_task as scoring
from inspector.benchmarks.runners import items as runner
from inspector.benchmarks.spec import TaskSpec
from inspector.benchmarks.store.store import Store
from inspector.gui.core.worker import Lane
from inspector.jobs import Progress
from inspector.models.runtime import hardware
from tests import tiny
from tests.gui.steps import choose, run
from tests.support.workspaces import sql


def tick_only(tab, *tasks):
    for item, selection in tab.tasks.leaves:
        item.setCheckState(0, Qt.CheckState.Checked if selection.task in tasks else Qt.CheckState.Unchecked)


def test_the_starter_pack_runs_at_once_and_is_there_next_time(user, tab, start, folder, qtbot):
    assert tab.chart.empty.isVisible()
    tab.settings.sample.setValue(20)
    run(user, tab)
    assert [len(view.bars.panel.bars) for view in tab.chart.views] == [2, 2, 2]
    assert "model-written" in tab.chart.footnote.text()

    qtbot.mouseClick(tab.chart.views[1].bars.viewport(), Qt.MouseButton.LeftButton)
    page = tab.items
    assert page.isVisible()
    page.groups.selectRow(1)
    page.items.selectRow(1)
    item = page.result.items[page.items.current.place]
    score = page.result.scores[page.items.current.place]
    assert item.group == page.groups.current[0]
    assert all(
        text in page.view.toPlainText() for text in (item.context, *(f"{value:.2f}" for value in score.log_likelihoods))
    )

    user.close()
    later = start(folder)
    later.window.tabs.setCurrentWidget(later.window.bench_tab)
    later.settle()
    assert {key: result.scores for key, result in later.window.bench_tab.stored.results.items()} == {
        key: result.scores for key, result in tab.stored.results.items()
    }


def test_runs_made_elsewhere_appear(user, tab, lm):
    result = lm.bench("pairs", limit=3)
    for shown in user.edit_tab, tab:
        user.window.tabs.setCurrentWidget(shown)
    user.settle()
    assert list(tab.stored.results) == [result.run.key]


def test_pasted_text_shows_its_most_surprising_sentence_as_text(user, tab, monkeypatch):
    monkeypatch.setattr(QInputDialog, "getMultiLineText", lambda *_: ("Rome is <b>old</b>. The tea is hot.", True))
    choose(tab.tasks.menu, "Paste")
    tab.pages.setCurrentWidget(tab.items)
    run(user, tab)
    (result,) = tab.stored.results.values()
    assert tab.items.histogram.bars.opts["height"].sum() == 2
    assert tab.items.items.current[1] == result.columns.perplexities.argmax()
    tab.items.items.selectRow(int(tab.items.items.current[1] != 0))
    assert "Rome is <b>old</b>." in tab.items.view.toPlainText()
    assert "background-color" in tab.items.view.toHtml()


def test_original_against_edited_is_one_click(user, tab):
    assert not tab.against.isEnabled()
    tick_only(tab, "choices")
    user.type(user.bar.text, "Question: What is in")
    user.session.set_subject((0, 8))
    user.edit_tab.settings.editor.controls["statistics"].setCurrentIndex(1)
    user.edit("golf")
    user.click(user.edit_tab.generations.measure)
    user.settle()
    page = tab.differences
    assert page.isVisible()
    assert [difference.kind for difference in page.differences.rows] == ["edited", "edited", "language", "language"]
    page.differences.selectRow(1)
    assert page.changes.rows == page.differences.current.changes != []
    assert page.view.toPlainText().count("Question:") == 2


def test_a_queue_with_an_adapted_model_and_failures(user, tab, tmp_path, monkeypatch):
    tick_only(tab, "pairs")
    tab.models.add(str(tmp_path / "missing"))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tiny.save(tmp_path / "adapted", seed=1)))
    choose(tab.models.menu, "A folder")
    tab.models.base.setCurrentIndex(1)
    tab.models.base.activated.emit(1)
    tab.tasks.leaves.append((tab.tasks.leaves[4][0], TaskSpec("choices", (str(tmp_path / "none.csv"),))))
    state = user.session.state
    run(user, tab)
    assert all(words in tab.notice.text() for words in ("There is no folder", "There is no file"))
    (panel,) = tab.stored.panels
    assert sorted(difference.kind for difference in panel.differences) == ["adapted", "adapted", "language", "language"]
    assert user.session.state == state


def test_a_run_goes_on_behind_a_trace_and_can_be_stopped_and_resumed(user, tab, monkeypatch, tmp_path):
    def stalling(*arguments, **options):
        for progress in runner.benchmark(*arguments, **options):
            yield progress
            while progress.partial:
                yield Progress("Stalled", 0.5)

    tick_only(tab, "perplexity")
    monkeypatch.setattr(hardware, "chunk_tokens", lambda *_: 300)
    monkeypatch.setattr(scoring, "benchmark", stalling)
    user.click(tab.run)
    user.wait(lambda: tab.stored.results)
    user.window.tabs.setCurrentWidget(user.trace_tab)
    user.type(user.bar.text, "So Rome is in")
    user.wait(lambda: user.trace_tab.main.trace and user.trace_tab.main.trace.complete)
    assert user.session.runner.is_busy(Lane.BENCHMARK)

    user.window.tabs.setCurrentWidget(tab)
    tab.pages.setCurrentWidget(tab.runs)
    assert tab.run.text() == "Stop"
    run(user, tab)
    assert "partial" in tab.runs.table.model().index(0, 5).data()
    monkeypatch.setattr(scoring, "benchmark", runner.benchmark)
    user.click(tab.runs.resume)
    user.settle()
    assert tab.stored.runs[tab.runs.table.current.run.key].resumed > 0
    assert not tab.runs.table.current.partial

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "out"), "JSON (*.json)"))
    choose(tab.runs.exports, "This result")
    user.settle()
    assert len(json.loads((tmp_path / "out.json").read_bytes())["runs"][0]["items"]) == 200
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    user.click(tab.runs.delete)
    assert tab.runs.empty.isVisible()


def test_editors_are_scored_on_the_starter_pack_and_are_there_next_time(user, tab, start, folder, lm):
    assert not tab.editors.isVisible()
    for item, selection in tab.tasks.leaves:
        item.setCheckState(
            0, Qt.CheckState.Checked if selection == TaskSpec("edit-records") else Qt.CheckState.Unchecked
        )
    assert tab.editors.isVisible()
    tab.editors.methods["rome"].setChecked(False)
    run(user, tab)
    assert "one editor" in tab.notice.text()
    for method in "ft", "ft+l":
        tab.editors.methods[method].setChecked(True)
    tab.editors.mode.setCurrentIndex(1)
    tab.settings.sample.setValue(2)
    run(user, tab)
    assert tab.editing.isVisible()
    lines = tab.editing.scores.rows
    assert [line.name for line in lines] == ["Unedited", "FT, in sequence", "FT+L, in sequence"]
    assert len(tab.editing.records.rows) == 2
    assert "model-written" in tab.editing.notes.text()
    assert (
        lines[1].metrics["efficacy"]
        == lm.bench("edit-records", method="ft", sample=2, sequential=True).metrics["efficacy"]
    )

    later = start(folder)
    again = later.window.bench_tab
    later.window.tabs.setCurrentWidget(again)
    again.pages.setCurrentWidget(again.runs)
    later.settle()
    assert len(again.runs.table.rows) == 2
    later.click(again.runs.items)
    later.settle()
    assert len(again.editing.scores.rows) == 3


def test_own_data_may_be_in_any_language(user, tab):
    tab.tasks.add(TaskSpec("perplexity", text="Rome est vieille."), "Mine")
    tab.settings.language.setEditText("no such thing")
    run(user, tab)
    assert "no language" in tab.notice.text()
    tab.settings.language.setEditText("FR")
    run(user, tab)
    assert [bar.result.about.language for bar in tab.chart.views[0].bars.panel.bars] == ["fr"]


def test_the_column_to_edit_to_can_be_chosen(user, tab, tmp_path):
    record = {"subject": "Rome", "src": "So Rome is in", "rephrase": "Rome is in", "alt": "golf", "answers": ["Asia"]}
    record |= {"loc": "nq question: who is old", "loc_ans": "Rome"}
    (path := tmp_path / "records.json").write_text(json.dumps([record]))
    tab.tasks.add(TaskSpec("zsre", (str(path),)), path.name)
    tab.settings.target_column.setText("alt")
    tab.settings.generations.setValue(0)
    run(user, tab)
    assert [outcome.target.strip() for outcome in tab.editing.records.rows] == ["golf"]


def test_a_damaged_result_is_named_beside_the_rest(user, tab, lm):
    good, bad = (lm.bench(task, limit=3).run.key for task in ("pairs", "choices"))
    sql(Store().path, f"UPDATE runs SET description = '[' WHERE key = '{bad}'")
    tab.stored.read()
    assert list(tab.stored.summaries) == [good]
    assert f"{bad} is damaged" in tab.notice.text()


def test_several_results_are_deleted_at_once(user, tab, lm, answer, monkeypatch):
    keys = [lm.bench("pairs", limit=limit).run.key for limit in (2, 3, 4)]
    tab.stored.read()
    tab.pages.setCurrentWidget(tab.runs)
    calls, delete = [], Store.delete
    monkeypatch.setattr(Store, "delete", lambda store, *runs: calls.append(len(runs)) or delete(store, *runs))
    table = tab.runs.table
    table.selectAll()
    kept = next(at for at, summary in enumerate(table.rows) if summary.run.key == keys[0])
    flags = QItemSelectionModel.SelectionFlag
    table.selectionModel().select(table.model().index(kept, 0), flags.Deselect | flags.Rows)
    asked = answer(True)
    user.click(tab.runs.delete)
    assert (asked, calls) == (["Delete 2 results with 7 scores for good?"], [2])
    assert list(tab.stored.summaries) == keys[:1]
