"""Skills in the terminal, and in the doctor's report."""

from tests.fakes.models import FakeModel, call, say
from tests.features.skills.test_folder import write
from tests.harness.command import collmbo


def test_a_chat_in_the_terminal_loads_a_skill_and_names_a_broken_one(tmp_path):
    write(tmp_path / "skills", "expenses", body="Keep the receipt.")
    write(tmp_path / "skills", "broken", "name: broken")
    with FakeModel("openai") as model:
        model.will(call("load_skill", name="expenses"), say("Noted."))
        done = collmbo("chat", cwd=tmp_path, env=model.env | {"SKILLS": "skills"}, typed="Lunch?\n")

    assert "- expenses: About expenses." in model.requests[0].system
    assert model.requests[1].results == ["Keep the receipt."]
    assert "'broken' is left out" in done.stdout + done.stderr


def test_the_doctor_names_a_broken_skill_and_a_missing_folder(tmp_path):
    write(tmp_path / "skills", "broken", "name: broken")
    report = collmbo("doctor", cwd=tmp_path, env={"SKILLS": "skills"}).stdout
    assert "warning Settings: SKILLS: 'broken' is left out. SKILL.md has no description." in report
    report = collmbo("doctor", cwd=tmp_path, env={"SKILLS": "absent"}).stdout
    assert "error   Settings: SKILLS: cannot read the folder" in report
