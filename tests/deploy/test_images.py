import re
import subprocess
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy.dockerfile import BOT, ROOT, SIDECAR, instructions
from tests.programs import program


@pytest.mark.parametrize(("dockerfile", "stage"), [(BOT, "bot"), (SIDECAR, "sidecar")])
def test_an_image_passes_the_linter_and_runs_from_app_as_an_ordinary_user(dockerfile, stage):
    lint = subprocess.run([program("dockerfile-utils"), "lint", dockerfile], capture_output=True, text=True)
    last = dict(instructions(dockerfile, stage))

    assert (lint.returncode, lint.stdout) == (0, "")
    assert (last["WORKDIR"], last["USER"]) == ("/app", "10001")


def test_the_image_pins_every_dependency_to_a_release_that_the_project_allows():
    text = (ROOT / "requirements.txt").read_text()
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+) \\\n +--hash=sha256:", text))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    stale = [
        wanted.name
        for wanted in map(Requirement, project["dependencies"])
        if not (pin := pins.get(canonicalize_name(wanted.name))) or pin not in wanted.specifier
    ]

    assert not stale, "Run .ci/pin-requirements."
    assert len(pins) == len(re.findall(r"(?m)^[^#\s]", text))
    assert "://" not in text


def test_the_sidecar_ships_the_releases_that_the_tests_drive():
    shipped = dict(re.findall(r"tool install (\S+)==(\S+)", SIDECAR.read_text()))
    tested = dict(re.findall(r"(?m)^python_program (\S+) (\S+)", (ROOT / ".ci/install-programs").read_text()))

    assert len(shipped) == 3
    assert shipped.items() <= tested.items()


def test_a_build_sees_the_files_that_it_copies_and_no_others_such_as_dotenv():
    copied = {
        name for word, text in instructions(BOT, "build") if word == "COPY" for name in text.split()[:-1]
    }
    first, *rules = (ROOT / ".dockerignore").read_text().split()

    assert first == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied
