"""Runs a Dockerfile's own commands without Docker, with a folder in place of the image's root."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.programs import program

ROOT = Path(__file__).parents[2]
BOT = ROOT / "Dockerfile"
SIDECAR = ROOT / "ecs/sidecar/Dockerfile"
# How this machine reaches the package registries, and up to which date.
_NETWORK = re.compile(r"(?i)(pip|ssl)_.*|uv_.*index.*|uv_exclude_newer|.*_(proxy|ca_bundle)")


def instructions(dockerfile, stage):
    """The (word, arguments) pairs of one named stage."""
    text = dockerfile.read_text().replace("\\\n", "")
    (lines,) = re.findall(rf"(?ms)^FROM \S+ AS {stage}\n(.*?)(?=^FROM|\Z)", text)
    return re.findall(r"(?m)^([A-Z]+) (.*)", lines)


def start_command(dockerfile, stage):
    last = dict(instructions(dockerfile, stage))
    return json.loads(last["ENTRYPOINT"]) + json.loads(last.get("CMD", "[]"))


class Image:
    """The build stage, then `stage` but for its RUN lines, which set up the operating system."""

    def __init__(self, dockerfile, stage, folder):
        self.command = start_command(dockerfile, stage)
        self.folder = self.workdir = folder
        self._context = dockerfile.parent
        base = folder / "base"
        base.mkdir()
        python = program("python3.12").resolve()
        programs = {"python": python, "pip": python.with_name("pip"), "tini": program("tini")}
        for name, path in (programs | {name: shutil.which(name) for name in ("rm", "find")}).items():
            (base / name).symlink_to(path)
        clean = {"PATH": str(base), "HOME": str(folder / "home")}

        self.env = clean | {name: value for name, value in os.environ.items() if _NETWORK.fullmatch(name)}
        self._follow(instructions(dockerfile, "build"))
        # Only what the last stage copies is left for it.
        steps = [step for step in instructions(dockerfile, stage) if step[0] != "RUN"]
        (folder / "root").rename(folder / "build")
        self.env = clean
        self._follow(steps)
        shutil.rmtree(folder / "build")

    def _follow(self, steps):
        for word, text in steps:
            moved = re.sub(r"(?<![\w./])(?=/(opt|src|app)\b)", f"{self.folder}/root", text)
            match word:
                case "ENV":
                    self.env |= dict(
                        pair.split("=") for pair in moved.replace("$PATH", self.env["PATH"]).split()
                    )
                case "WORKDIR":
                    self.workdir = Path(moved)
                    self.workdir.mkdir(parents=True, exist_ok=True)
                case "RUN":
                    subprocess.run(moved, shell=True, cwd=self.workdir, env=self.env, check=True)
                case "COPY" if text.startswith("--from=build"):
                    target = Path(moved.split()[-1])
                    target.parent.mkdir(parents=True, exist_ok=True)
                    Path(f"{self.folder}/build{text.split()[1]}").rename(target)
                case "COPY":
                    *sources, target = moved.split()
                    for source in (self._context / name for name in sources):
                        (shutil.copytree if source.is_dir() else shutil.copy)(source, self.workdir / target)
