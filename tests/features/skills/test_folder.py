"""Reading skills from their folder."""

import pytest

from collmbo_bot.core.file_watcher import FileWatcher
from collmbo_bot.features.skills.folder import SkillsFolder
from collmbo_bot.features.skills.tools import LISTED_CHARACTERS, listing
from collmbo_bot.settings import SetupError


def write(folder, name, head=None, body="Do it.", encoding="utf-8", newline="\n"):
    (folder / name).mkdir(parents=True, exist_ok=True)
    head = f"name: {name}\ndescription: About {name}." if head is None else head
    (folder / name / "SKILL.md").write_text(f"---\n{head}\n---\n{body}\n", encoding, newline=newline)
    return folder / name


@pytest.mark.parametrize(
    ("head", "description"),
    [
        ("description: Use when: it's time to post in #releases", "Use when: it's time to post in #releases"),
        ("description: One\n  two: three\nlicense: MIT", "One two: three"),
        ("description: >-\n  Folded\n  lines\nmetadata:\n  version: 1.0.0", "Folded lines"),
        ('description: "Quoted: \\"yes\\""\nargument-hint: [env] [version]', 'Quoted: "yes"'),
        ("description: [Beta] Ships it\nallowed-tools: [Read, Bash]", "[Beta] Ships it"),
        ("name:\u00a0ship\ndescription：\u3000出荷するとき", "出荷するとき"),
        ("name: ship # a comment\ndescription: no", "no"),
    ],
)
def test_a_description_is_read_as_its_author_meant_it(tmp_path, head, description):
    write(tmp_path, "ship", head)
    assert SkillsFolder(tmp_path, FileWatcher()).skills["ship"].description == description


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_a_skill_saved_on_windows_reads_the_same(tmp_path, encoding):
    write(tmp_path, "経費", "description: 経費を精算するとき", "領収書を\n確認する。", encoding, "\r\n")
    skill = SkillsFolder(tmp_path, FileWatcher()).skills["経費"]
    assert (skill.description, skill.instructions) == ("経費を精算するとき", "領収書を\n確認する。")


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("name: bad", "has no description"),
        ("name: bad\ndescription: [unclosed", "line 3: not valid YAML"),
        ("description: [a, list]", "the description must be text"),
        ("name: ../up\ndescription: Up.", "the name must be"),
        ("name: good\ndescription: A copy.", "'good' has the name 'good' too"),
        ("just words", "write its head as"),
    ],
)
def test_a_broken_skill_is_named_with_its_cause_and_the_others_load(tmp_path, head, cause):
    write(tmp_path, "good")
    write(tmp_path, "bad", head)
    folder = SkillsFolder(tmp_path, FileWatcher())
    (warning,) = folder.warnings
    assert [skill.description for skill in folder.within(None)] == ["About good."]
    assert warning.startswith("SKILLS: 'bad' is left out.")
    assert cause in warning


def test_a_folder_that_holds_no_skills_folders_is_a_mistake(tmp_path):
    with pytest.raises(SetupError, match="SKILLS: cannot read the folder"):
        SkillsFolder(tmp_path / "absent", FileWatcher())
    with pytest.raises(SetupError, match="Name the folder above it"):
        SkillsFolder(write(tmp_path, "one"), FileWatcher())


def test_an_edit_that_breaks_a_skill_keeps_its_last_version_and_holds_up_no_other(tmp_path):
    write(tmp_path, "edited")
    removed, watcher, mistakes = write(tmp_path, "removed"), FileWatcher(), []
    folder = SkillsFolder(tmp_path, watcher)
    write(tmp_path, "edited", "name: edited")
    write(tmp_path, "added")
    (removed / "SKILL.md").unlink()

    watcher.check(lambda _, mistake: mistakes.append(mistake), at_once=True)

    assert [skill.description for skill in folder.within(None)] == ["About added.", "About edited."]
    assert "'edited': SKILL.md has no description" in mistakes[0]


def test_a_long_list_cuts_the_long_descriptions_and_keeps_every_name(tmp_path):
    for number in range(60):
        write(tmp_path, f"long-{number}", f"description: {'x' * 1000}")
    write(tmp_path, "short")
    (text,) = listing(SkillsFolder(tmp_path, FileWatcher()).within(None))
    assert LISTED_CHARACTERS - 100 < text.text.count("x") <= LISTED_CHARACTERS
    assert text.text.count("\n- ") == 61
    assert text.text.endswith("- short: About short.")
