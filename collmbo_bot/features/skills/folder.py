"""The SKILLS folder, read again whenever a skill is edited."""

import logging
from collections.abc import Callable, Collection
from pathlib import Path

from collmbo_bot.core.file_watcher import FileWatcher
from collmbo_bot.features.skills.skill import DESCRIPTION_LENGTH, MAIN_FILE, Skill, read_skill
from collmbo_bot.locales.phrases import joined, phrase
from collmbo_bot.settings import SetupError

logger = logging.getLogger(__name__)


class SkillsFolder:
    """Holds the skills that work, and a warning for each that does not."""

    def __init__(self, path: Path, watcher: FileWatcher) -> None:
        """Raises SetupError if the folder cannot be read."""
        self._path = path
        # The other files are read when they are asked for.
        watcher.watch("skills", [path], self._reload, inside=f"*/{MAIN_FILE}")
        self.skills: dict[str, Skill] = {}
        self.skills, self.warnings, _ = self._read()

    def within(self, names: Collection[str] | None) -> list[Skill]:
        """Return the skills that have these names, or all, given None."""
        return [skill for skill in self.skills.values() if names is None or skill.name in names]

    def _reload(self) -> Callable[[], None]:
        skills, warnings, broken_by_edit = self._read()

        def apply() -> None:
            for warning in warnings:
                if warning not in self.warnings:
                    logger.warning("%s", warning)
            self.skills, self.warnings = skills, warnings
            logger.info("The skills are reloaded: %d.", len(skills))
            if broken_by_edit:
                raise SetupError(joined(" ", broken_by_edit))

        return apply

    def _read(self) -> tuple[dict[str, Skill], list[str], list[str]]:
        """Return the skills, the warnings, and the mistakes in skills that keep their last working version."""
        working = {skill.folder: skill for skill in self.skills.values()}
        skills: dict[str, Skill] = {}
        warnings, broken_by_edit = [], []
        for folder in self._folders():
            subject = f"SKILLS: {folder.name!r}"
            try:
                skill = read_skill(folder)
            except SetupError as mistake:
                if folder not in working or not (folder / MAIN_FILE).exists():
                    warnings.append(f"{subject} is left out. {mistake}")
                    continue
                broken_by_edit.append(joined(": ", [subject, str(mistake)]))
                skill = working[folder]
            if len(skill.description) > DESCRIPTION_LENGTH:
                warnings.append(f"{subject}: its description is cut to {DESCRIPTION_LENGTH:,} characters.")
            if other := skills.get(skill.name):
                # A copy that still has its original's name must not take the original's place.
                skill, loser = (skill, other) if folder.name == skill.name else (other, skill)
                warnings.append(
                    f"SKILLS: {loser.folder.name!r} is left out. {skill.folder.name!r} has the name {skill.name!r} too."
                )
            skills[skill.name] = skill
        return skills, warnings, broken_by_edit

    def _folders(self) -> list[Path]:
        try:
            if (self._path / MAIN_FILE).exists():
                raise SetupError(phrase("SKILLS: this is one skill's own folder. Name the folder above it."))
            return sorted(each for each in self._path.iterdir() if each.name[0] != "." and each.is_dir())
        except OSError as error:
            raise SetupError(
                phrase("SKILLS: cannot read the folder: {why}. Check its path.", why=error.strerror)
            ) from None
