"""In a large workspace, adding up usage takes seconds."""

import threading

from collmbo_bot.store import usage
from tests.harness import running_bot


def test_the_home_tab_and_the_breakdown_do_not_wait_for_slow_sums(tmp_path, monkeypatch):
    added, grouped = threading.Event(), usage.grouped
    monkeypatch.setattr(usage, "grouped", lambda *arguments: added.wait(60) and grouped(*arguments))
    with running_bot(tmp_path) as bot:
        admin, _ = bot.newcomer(admin=True)

        home = bot.slack.open_home(admin)
        assert "One moment" in home.text
        assert any("Freeze" in button for button in home.buttons)
        added.set()
        bot.slack.wait_for(lambda: "Choose dates" in home.buttons)

        home.click("Choose dates")
        modal = bot.slack.wait_for_modal()
        bot.slack.wait_for(lambda: "Total" in modal.text)
        added.clear()
        assert modal.submit({"Breakdown": "By channel"}) == {}
        assert "Total" not in modal.text
        added.set()
        bot.slack.wait_for(lambda: "Total" in modal.text)
