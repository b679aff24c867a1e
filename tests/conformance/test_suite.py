"""The official conformance suite's client scenarios, but for those about OAuth."""

import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.fakes.mcp_servers.script import LEGACY, MODERN
from tests.programs import program

HERE = Path(__file__).parent


def suite(*arguments):
    return subprocess.run(
        [program("conformance"), *arguments],
        cwd=HERE.parents[1],
        env=os.environ | {"NODE_OPTIONS": f'--require "{HERE / "loopback.cjs"}"'},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(("revision", "count"), [(LEGACY, 4), (MODERN, 7)])
def test_every_required_scenario_passes_through_our_toolbox(revision, count):
    listed = suite("list", "--requirements", revision).stdout
    required = listed.partition("Client scenarios")[2].partition("\n\n")[0]
    scenarios = re.findall(r"- (?!auth/)(\S+)", required)
    assert len(scenarios) == count

    def run(scenario):
        client = shlex.join([sys.executable, "-m", "tests.conformance.client"])
        return suite("client", "--command", client, "--spec-version", revision, "--scenario", scenario)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for done in pool.map(run, scenarios):
            assert done.returncode == 0, done.stdout
            assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed", done.stdout), done.stdout
