"""Skills as people meet them: in Slack, in the terminal and in the doctor's report."""

import json

import pytest

from tests.fakes.models import call
from tests.fakes.slack import FakeSlack
from tests.features.skills.test_folder import write
from tests.harness import running_bot

SECRET = "sk-live-0123456789abcdefghij"
TAX = """import sys

def main():
    if len(sys.argv) < 2:
        sys.exit("give an amount")
    print(int(sys.argv[1]) * 110 // 100)
    sys.exit(0)

if __name__ == "__main__":
    main()
"""


@pytest.fixture(scope="module")
def skills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("skills")
    write(folder, "payroll", body="Pay on the 25th.")
    write(folder, "broken", "name: broken")
    expenses = write(folder, "expenses", body="Keep the receipt.")
    (expenses / "scripts").mkdir()
    files = {
        "limits.md": f"Meals: 5,000 yen. The key is {SECRET}.",
        ".env": "HIDDEN=1",
        "scripts/tax.py": TAX,
        "scripts/scan.py": "import json, pypdf",
        "scripts/send.sh": "echo sent",
        "scripts/peek.py": f"print(open({str(folder / 'payroll/SKILL.md')!r}).read())",
    }
    for path, text in files.items():
        (expenses / path).write_text(text)
    (expenses / "link.md").symlink_to(folder / "payroll/SKILL.md")
    return folder


@pytest.fixture(scope="module")
def bot(tmp_path_factory, skills):
    with FakeSlack() as slack:
        narrow, bare = slack.add_channel("narrow"), slack.add_channel("bare")
        channels = json.dumps({narrow.id: {"skills": ["expenses", "typo"]}, bare.id: {"skills": []}})
        settings = {"SKILLS": skills, "CHANNELS": channels, "SHOP_API_KEY": SECRET}
        with running_bot(tmp_path_factory.mktemp("bot"), slack, **settings) as bot:
            bot.narrow, bot.bare = narrow, bare
            yield bot


def load(name="expenses", **arguments):
    return call("load_skill", name=name, **arguments)


def test_the_model_sees_descriptions_and_loads_the_rest_on_demand(bot):
    asked = bot.newcomer_asks("Claim my lunch.", load(), load(file="./limits.md")).finish()
    first, last = asked.requests[0], asked.requests[-1]
    instructions, limits = asked.results

    assert "- expenses: About expenses.\n- payroll: About payroll." in first.system
    assert "receipt." not in first.system
    assert (first.system, first.tools) == (last.system, last.tools)
    assert "Keep the receipt." in instructions
    assert "scripts/scan.py (cannot run here: needs pypdf)" in instructions
    assert "scripts/send.sh (cannot run here: not Python)\nscripts/tax.py\n" in instructions
    assert ".env" not in instructions
    assert "Meals: 5,000 yen." in limits
    assert SECRET not in limits + repr(bot.sql("SELECT * FROM calls"))


def test_no_file_outside_the_skills_own_folder_is_read(bot, skills):
    paths = ["../payroll/SKILL.md", str(skills / "payroll/SKILL.md"), "link.md", ".env", "scripts", "a\0b"]
    results = bot.newcomer_asks("Look.", *(load(file=path) for path in paths)).finish().results
    assert ["holds no such file" in result for result in results] == [True] * len(paths)


def test_a_script_runs_in_the_sandbox_or_is_named_as_unable_to(bot):
    runs = [("tax.py", ["1000"]), ("tax.py", []), ("scan.py", []), ("send.sh", []), ("peek.py", [])]
    steps = (load(file=f"scripts/{name}", run=arguments) for name, arguments in runs)
    tax, usage, scan, send, peek = bot.newcomer_asks("Add tax.", *steps).finish().results

    assert tax == "1100"
    assert "give an amount" in usage
    assert "scripts/scan.py cannot run here: needs pypdf" in scan
    assert "scripts/send.sh cannot run here: not Python" in send
    assert "failed in the sandbox" in peek
    assert "25th" not in peek


def test_a_channel_has_only_its_own_skills_while_someone_elsewhere_has_all(bot):
    narrowed = bot.ask("Payday?", load("payroll"), channel=bot.narrow).finish()
    assert "payroll" not in narrowed.requests[0].system
    assert "No skill here has the name 'payroll'" in narrowed.results[0]

    assert bot.dm("Payday?", load("payroll"), user=bot.bob).finish().results == ["Pay on the 25th."]

    (request,) = bot.ask("Hello", channel=bot.bare).finish().requests
    assert "load_skill" not in [*request.tools, *request.system.split()]


def test_a_broken_skill_and_an_unknown_name_in_channels_are_warned_of(bot):
    warnings = "\n".join(bot.app.config_warnings())
    assert "SKILLS: 'broken' is left out. SKILL.md has no description." in warnings
    assert "lists the skill 'typo'" in warnings


def test_a_new_skill_is_there_without_a_restart(bot, skills):
    write(skills, "travel", body="Take the train.")
    bot.wait_for_log("The skills are reloaded: 3.")
    assert bot.newcomer_asks("Trip?", load("travel")).finish().results == ["Take the train."]
