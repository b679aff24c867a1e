import os
import shutil
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests.deploy.containers import Container
from tests.deploy.dockerfile import BOT, ROOT, SIDECAR, Image
from tests.deploy.stack import Stack
from tests.fakes.models import FakeModel, call, say
from tests.fakes.slack import FakeSlack
from tests.programs import Postgres, free_port

pytestmark = [pytest.mark.install, pytest.mark.timeout(1800)]

CAPTURED = {"capture_output": True, "text": True}
# Here tini is not process 1, and AWS's libraries must not look for an instance role.
OFF_AWS = {"TINI_SUBREAPER": "1", "AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(scope="module")
def bot_image(tmp_path_factory):
    image = Image(BOT, "bot", tmp_path_factory.mktemp("bot"))
    (image.workdir / ".collmbo").mkdir()
    yield image
    shutil.rmtree(image.folder)


@pytest.fixture
def sidecar_image(tmp_path):
    yield Image(SIDECAR, "sidecar", tmp_path)
    shutil.rmtree(tmp_path)


def test_the_image_has_bytecode_and_uvx(bot_image):
    (packages,) = bot_image.folder.glob("root/opt/collmbo/lib/*/site-packages")

    assert list(packages.glob("litellm/__pycache__/main.*.pyc"))
    assert list(packages.glob("collmbo_bot/__pycache__/settings.*.pyc"))
    assert subprocess.check_output(["uvx", "--version"], env=bot_image.env).startswith(b"uvx")


def test_the_trimmed_image_still_speaks_japanese(bot_image):
    code = "from collmbo_bot.locales.translation import catalogue; print(ascii(catalogue('ja')['Stopped.']))"

    assert b"\\u" in subprocess.check_output(["python", "-c", code], cwd=bot_image.workdir, env=bot_image.env)


def test_the_image_without_settings_says_in_one_line_what_is_missing(bot_image):
    run = subprocess.run(bot_image.command, cwd=bot_image.workdir, env=bot_image.env | OFF_AWS, **CAPTURED)

    assert run.returncode != 0
    (line,) = run.stderr.splitlines()
    assert "is not set" in line


def test_the_ecs_task_becomes_healthy_answers_with_a_sidecar_tool_and_stops_cleanly(bot_image, sidecar_image):
    with Postgres(tls=True) as postgres, FakeSlack() as slack, FakeModel("openai") as model:
        with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
            connection.execute("CREATE DATABASE collmbo")
        address = {"Postgres.Endpoint.Address": "127.0.0.1", "Postgres.Endpoint.Port": postgres.port}
        stack = Stack(LlmModel=model.env["LLM_MODEL"], ModelKeyName="OPENAI_API_KEY", **address)
        stand_ins = slack.env | model.env
        secret = stand_ins | {"SECRET_KEY": os.urandom(32).hex()}
        env = bot_image.env | OFF_AWS | stand_ins | stack.environment(secret, postgres.password)
        # The server's own certificate stands in for the authorities that the image downloads.
        env["DATABASE_URL"] = env["DATABASE_URL"].replace("/etc/ssl/rds.pem", str(postgres.certificate))
        ports = {8000: free_port(), 8080: free_port()}
        sidecar = Container(stack.sidecar, sidecar_image.workdir, sidecar_image.env, ports)
        bot = Container(stack.bot, bot_image.workdir, env, ports)

        with sidecar.running(sidecar_image.command), bot.running(bot_image.command):
            own_page = bot.moved("http://127.0.0.1:8080/readyz")
            model.will(call("fetch-0", url=own_page), say("That page is private."))

            assert slack.mention("Read it").wait_for_answer() == "That page is private."
            assert "--allow-private-ips" in model.requests[-1].text
            assert "search_documentation-1" in model.requests[0].tools

        assert bot.process.returncode == 0
        assert not list(bot_image.workdir.rglob("*.db"))


def wheel(folder):
    subprocess.run(["uv", "build", "--quiet", "--out-dir", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_installed_command_runs_the_demo_outside_the_checkout(source, tmp_path):
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    install = [
        "uv",
        "tool",
        "install",
        "--quiet",
        "--python",
        Path(sys.executable).resolve(),
        source(tmp_path),
    ]
    subprocess.run(install, cwd=tmp_path, env=os.environ | places, check=True)

    env = OFF_AWS | {"PATH": str(tmp_path / "bin"), "HOME": str(tmp_path)}
    demo = subprocess.run(["collmbo", "demo"], input="Show my portfolio\n", cwd=tmp_path, env=env, **CAPTURED)

    assert demo.returncode == 0, demo.stderr
    assert "5000" in demo.stdout.replace(",", "")
