def test_a_wrong_id_keeps_the_open_model_and_its_edits(user, hub, hold):
    user.edit("golf")
    state, release = user.session.state, hold("rewrite")
    user.start_edit("Rome")
    user.type(user.bar.model_bar.picker.lineEdit(), "someone/wrong", enter=True)
    user.wait(user.bar.notice.isVisible)
    release.set()
    user.settle()
    assert "There is no model “someone/wrong”" in user.bar.notice.text()
    assert [edit.facts[0].target for edit in user.session.state.edits] == [" golf", " Rome"]
    assert user.bar.model_bar.picker.currentText() == state.info.name
    assert user.compared()


def test_a_first_download_is_shown_cancelled_and_retried(start, hub):
    hub.flowing.clear()
    user = start("someone/tiny")
    status = user.window.status
    user.wait(lambda: "model.safetensors" in status.message.text() and status.bar.value() > 0)
    user.click(status.cancel)
    user.settle()
    assert "Choose a model" in user.trace_tab.main.empty.text()
    hub.flowing.set()
    user.type(user.bar.model_bar.picker.lineEdit(), "someone/tiny", enter=True)
    assert user.traced().complete


def test_a_prompt_typed_while_loading_is_kept(start, folder):
    user = start(folder)
    user.type(user.bar.text, "So Rome is in")
    assert user.traced().prompt.text == "So Rome is in"
