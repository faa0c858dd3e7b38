import json

from inspector.engine.state import StateKeeper
from inspector.gui.core.worker import Lane
from tests import tiny
from tests.support.tracing import known_facts


def test_an_error_after_a_job_is_told_and_the_worker_goes_on(user, monkeypatch):
    def refuse(_):
        raise PermissionError("The folder is locked")

    monkeypatch.setattr(StateKeeper, "settle", refuse)
    user.start_edit("golf")
    user.wait(lambda: not user.session.runner.is_busy() or user.session.runner.worker.isFinished())
    assert "The folder is locked" in user.window.notice.text()
    assert user.session.state.live == (user.edit_tab.result.edit.digest,)
    assert user.in_worker(lambda _: "alive") == "alive"


def test_an_average_that_waited_for_an_edit_names_the_edited_weights(user, hold, lm, tmp_path):
    lm.edit(tiny.PROMPT, "golf", keep_harmful=True)
    known = [{"prompt": fact.prompt, "answer": fact.target} for fact in known_facts(lm, 2)]
    (facts := tmp_path / "facts.json").write_text(json.dumps(known))
    page = user.trace_tab.average
    page.source.choose(str(facts))
    release = hold("rewrite")
    user.start_edit("golf")
    user.window.show_page(page)
    user.click(page.run)
    assert user.session.runner.is_busy(Lane.EDIT)
    release.set()
    user.settle()
    assert page.entry, page.notice.text()
    assert page.entry.weights.edits == user.session.state.live != ()
    assert "with 1 edit" in page.headline.text()
