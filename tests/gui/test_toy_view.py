"""A tracing view is a request and a page. Running it, staleness and Copy as Python come with them."""

from dataclasses import dataclass

from inspector.engine.requests import KINDS
from inspector.engine.requests.tracing import AboutAnswer
from inspector.gui.trace_tab.page import AutoRunPage
from inspector.gui.widgets.basic import label
from inspector.jobs import JobResult
from inspector.models.prediction import predict
from inspector.text.prompts import Answer, Prompt
from tests.gui.steps import copied


@dataclass(frozen=True)
class Lead(JobResult):
    prompt: Prompt
    answer: Answer
    margin: float


@dataclass(frozen=True, kw_only=True)
class LeadRequest(AboutAnswer[Lead]):
    def run(self, edited):
        prompt = self.tokenized(edited)
        first, second = predict(edited.model, prompt, 2)
        return Lead(prompt, first.answer, first.probability - second.probability)


class LeadPage(AutoRunPage):
    def __init__(self, session, settings):
        super().__init__(session, settings)
        self.margin = label()
        self.arrange((), self.margin)

    def request(self):
        return self.ask(LeadRequest)

    def show_result(self, lead):
        self.margin.setText(f"{lead.margin:.6f}")


def test_a_new_view_follows_the_prompt_and_the_edits_and_is_copied_as_python(user, monkeypatch):
    def check():
        user.window.show_page(page)
        user.wait(lambda: page.entry)
        first, second, *_ = user.session.analysis.predictions
        assert page.margin.text() == f"{first.probability - second.probability:.6f}"
        assert copied(user)["result"] == page.result
        return page.margin.text()

    monkeypatch.setitem(KINDS, "lead", LeadRequest)  # as its `kind` would, for good
    page = LeadPage(user.session, user.trace_tab.settings)
    user.trace_tab.pages.addTab(page, "Lead")
    margins = {check()}
    user.type(user.bar.text, "So Rome is in")
    margins.add(check())
    user.edit("golf")
    margins.add(check())
    assert len(margins) == 3
