"""The list of skills in the prompt, and the `load_skill` tool."""

from collections.abc import Sequence
from dataclasses import dataclass

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import Caller, LocalTool, contained_read
from collmbo_bot.core.tools import Json, Outcome, Result
from collmbo_bot.core.turns import PromptText, TurnContext
from collmbo_bot.features.built_in import spec
from collmbo_bot.features.skills import scripts
from collmbo_bot.features.skills.folder import SkillsFolder
from collmbo_bot.features.skills.skill import DESCRIPTION_LENGTH, Skill, read_file
from collmbo_bot.settings import SetupError

# Of all descriptions together. Past it, the longest are cut.
LISTED_CHARACTERS = 40_000
LISTED_FILES = 100

_TEXT = {"type": "string"}
SPEC = spec(
    "load_skill",
    "Read a skill, or a file of it.",
    {"name": _TEXT, "file": _TEXT, "run": {"type": "array", "items": _TEXT}},
    "name",
)
_HEADING = f"Skills. When a task fits one, call {SPEC.name} first, and follow what it returns:"
_FILES = f"[Its files, which {SPEC.name} reads by `file`:]"
_SCRIPTS = (
    "[There is no shell. To run a script, give it as `file` and its arguments as `run`, or [] for none. It has no "
    "disk or network. If the task needs one that cannot run, tell the person.]"
)


def listing(skills: Sequence[Skill]) -> list[PromptText]:
    """Return the prompt's list of these skills. The operator chose them, so they are not outside text."""
    length = _fair_length([len(skill.description) for skill in skills])
    lines = [f"- {skill.name}: {skill.description[:length]}" for skill in skills]
    return [PromptText("\n".join([_HEADING, *lines]), outside=False)] if skills else []


def _fair_length(lengths: Sequence[int]) -> int:
    """Return the length to cut descriptions to, so that together they fit."""
    room = LISTED_CHARACTERS
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return min(share, DESCRIPTION_LENGTH)
        room -= length
    return DESCRIPTION_LENGTH


@dataclass(frozen=True)
class SkillTool:
    folder: SkillsFolder
    secrets: Secrets

    def local_tool(self) -> LocalTool:
        return contained_read(SPEC, self._load, offered=self._has_skills)

    def _has_skills(self, turn_context: TurnContext) -> bool:
        return bool(self.folder.within(turn_context.skills))

    def _load(self, arguments: Json, caller: Caller) -> Result:
        name, path = arguments["name"].strip(), arguments.get("file")
        skills = self.folder.within(caller.context.turn_context.skills)
        if not (skill := next((each for each in skills if each.name == name), None)):
            return Result(Outcome.FAILED, f"No skill here has the name {name[:64]!r}.")
        if not path:
            return Result(Outcome.OK, self.secrets.mask(_instructions(skill)))
        try:
            text = self.secrets.mask(read_file(skill.folder, path))
        except SetupError as error:
            return Result(Outcome.FAILED, str(error))
        # Some models fill in every argument, so an empty `run` beside a document means nothing.
        if "run" not in arguments or not (arguments["run"] or scripts.is_script(path)):
            return Result(Outcome.OK, text or "The file is empty.")
        if obstacle := scripts.obstacle(skill, path):
            return Result(Outcome.FAILED, f"{path} cannot run here: {obstacle}. Tell the person.")
        return scripts.run(text, [path, *arguments["run"]], caller)


def _instructions(skill: Skill) -> str:
    """Return the skill's text. Its files come first, since the end of a long result is cut."""
    files = skill.files()
    shown = files[:LISTED_FILES]
    notes = [
        f"[It needs: {skill.compatibility}]" if skill.compatibility else "",
        _FILES if files else "",
        *(_entry(skill, path) for path in shown),
        f"[And {len(files) - len(shown)} more.]" if files != shown else "",
        _SCRIPTS if any(map(scripts.is_script, shown)) else "",
    ]
    text = skill.instructions or skill.description
    return "\n\n".join(filter(None, ["\n".join(filter(None, notes)), text]))


def _entry(skill: Skill, path: str) -> str:
    obstacle = scripts.obstacle(skill, path) if scripts.is_script(path) else ""
    return f"{path} (cannot run here: {obstacle})" if obstacle else path
