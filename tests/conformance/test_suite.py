"""The official conformance suite's client scenarios."""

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


@pytest.fixture(scope="module")
def client():
    command = [sys.executable, "-m", "tests.conformance.forking"]
    with subprocess.Popen(command, cwd=HERE.parents[1], stdout=subprocess.PIPE, text=True) as process:
        yield shlex.join(["bash", str(HERE / "relay.sh"), process.stdout.readline().strip()])
        process.terminate()


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("revision", "count"), [(LEGACY, 18), (MODERN, 32)])
def test_every_required_scenario_passes_through_our_own_code(client, revision, count):
    listed = suite("list", "--requirements", revision).stdout
    required = listed.partition("Client scenarios")[2].partition("\n\n")[0]
    scenarios = re.findall(r"- (\S+)", required)
    assert len(scenarios) == count

    def run(scenario):
        return suite("client", "--command", client, "--spec-version", revision, "--scenario", scenario)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = dict(zip(scenarios, pool.map(run, scenarios), strict=True))
    passed = r"Passed: ([1-9]\d*)/\1, 0 failed"
    failed = {
        name: done.stdout
        for name, done in runs.items()
        if done.returncode or not re.search(passed, done.stdout)
    }
    assert not failed, "\n".join(failed.values())


@pytest.mark.slow
def test_so_does_the_optional_scenario_for_client_credentials(client):
    done = suite("client", "--command", client, "--scenario", "auth/client-credentials-basic")

    assert re.search(r"Passed: ([1-9]\d*)/\1, 0 failed", done.stdout), done.stdout
