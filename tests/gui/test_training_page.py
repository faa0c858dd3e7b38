from dataclasses import replace

from inspector.editing.methods.hypernetworks.recipes import RECIPES


def choose(user, method):
    box = user.edit_tab.method
    box.setCurrentIndex(box.findData(method))
    box.activated.emit(box.currentIndex())


def test_an_untrained_editor_is_offered_trained_stopped_resumed_and_used(user, monkeypatch):
    monkeypatch.setitem(
        RECIPES, ("mend", "reduced"), replace(RECIPES["mend", "reduced"], rank=8, batch=2, every=5, patience=1000)
    )
    tab, page = user.edit_tab, user.edit_tab.training
    user.window.show_page(tab)
    choose(user, "mend")
    user.click(tab.offer.train)
    for label in "Train", "Resume":
        done = page.training.step if page.training else 0
        assert page.run.text() == label
        user.click(page.run)
        user.wait(lambda done=done: page.training and page.training.step > done + 5)
        user.click(page.run)
        user.settle()
    assert len(page.curve.numbers()) > 2
    assert tab.offer.isVisible()
    steps = page.training.step
    user.click(page.settle)
    user.settle()
    assert (page.training.finished, page.training.step, tab.offer.isVisible()) == (True, steps, False)
    assert tab.comparison.methods["mend"].isChecked()
    assert user.edit("golf").edit.how == "MEND at layers 1–3"
    assert tab.reports.card.fluency


def test_kn_shows_its_neurons_by_layer(user):
    choose(user, "kn")
    found = user.edit("golf").optimisation.neurons
    assert user.edit_tab.neurons.isVisible()
    assert [dot["layer"] for dot in user.edit_tab.neurons.numbers()] == [neuron.layer for neuron in found] != []
