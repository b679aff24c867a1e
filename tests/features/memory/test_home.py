"""Notes on the Home tab."""

from tests.features.memory.helpers import channel, person, prompt, save, texts


def test_each_person_sees_their_own_notes_the_workspaces_and_those_of_their_channels(bot):
    ann, admin, guest = person(bot), person(bot, admin=True), person(bot, guest=True)
    save(bot, ann, None, "Buckwheat")
    save(bot, ann, None, "March", scope="workspace")
    save(bot, ann, channel(bot, ann, private=True), "Merger")
    save(bot, ann, channel(bot, ann, admin, guest), "Staging")

    seen = [
        {text for text in texts(bot) if text in home.text}
        for home in map(bot.slack.open_home, (ann, admin, guest))
    ]

    assert seen == [{"Buckwheat", "March", "Merger", "Staging"}, {"March", "Staging"}, {"Staging"}]


def test_an_edit_and_a_deletion_reach_the_next_message(bot):
    ann, ben = person(bot), person(bot)
    save(bot, ann, team := channel(bot, ann, ben), "Deploy to staging first")
    thread = bot.ask("Hello.", user=ann, channel=team).finish().thread

    bot.slack.open_home(ben).click("Edit")
    editor = bot.slack.wait_for_modal()
    assert "1 to 300 characters" in editor.submit({"Text": " "})["Text"]
    assert editor.submit({"Text": f"Deploy with {bot.slack.bot_token}"}) == {}

    system = bot.ask("And?", thread=thread, user=ann).finish().requests[0].system
    assert "Deploy with [secret]" in system
    assert "staging" not in system
    assert texts(bot) == ["Deploy with [secret]"]

    bot.slack.open_home(ben).click("Delete")
    bot.slack.wait_for(lambda: "There are no notes" in bot.slack.homes[ben.id].text)
    assert "Deploy" not in prompt(bot, ann, team)


def test_only_its_author_or_an_admin_changes_a_note_of_the_workspace(bot):
    ann = person(bot)
    save(bot, ann, None, "March", scope="workspace")

    homes = map(bot.slack.open_home, (ann, person(bot, admin=True), person(bot)))

    assert ["Delete" in home.buttons for home in homes] == [True, True, False]


def test_an_old_tab_changes_nothing_for_someone_who_has_left_the_channel(bot):
    ann, ben = person(bot), person(bot)
    save(bot, ann, team := channel(bot, ann, ben, private=True), "Merger")
    home = bot.slack.open_home(ben)
    team.people.remove(ben)

    home.click("Delete")

    assert "no longer change it" in bot.slack.wait_for_modal().text
    assert texts(bot) == ["Merger"]


def test_many_notes_are_paged_and_leave_room_for_the_rest_of_the_tab(bot):
    ann = person(bot)
    for n in range(50):
        bot.sql(
            "INSERT INTO notes VALUES (?, 'person', ?, ?, ?, ?, false, NULL)", n, ann.id, f"N{n}.", ann.id, n
        )
    home = bot.slack.open_home(ann)
    assert "Guide" in home.text

    home.click("Show all 50 notes")
    pages = bot.slack.wait_for_modal()
    pages.click("Next")
    bot.slack.wait_for(lambda: "N0." in pages.text)
    pages.click("Delete", 9)

    bot.slack.wait_for(lambda: "N0." not in pages.text and "N1." in pages.text)
    assert len(texts(bot)) == 49
