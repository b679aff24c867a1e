import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import parse_qsl

import botocore.session
import pytest
from botocore import xform_name
from prometheus_client import CollectorRegistry

from collmbo_bot.oauth.callback_site import CALLBACK_PATH, CLIENT_PATH
from collmbo_bot.settings import Settings, load_settings, parse_settings
from collmbo_bot.web.server import health_routes, serving
from tests.deploy.containers import Container
from tests.deploy.dockerfile import BOT, ROOT, SIDECAR, instructions
from tests.deploy.stack import SECRET, TEMPLATE, Stack
from tests.manual.pages import fenced, read
from tests.programs import free_port, program

TOKENS = {
    "SLACK_BOT_TOKEN": "xoxb-from-the-secret",
    "SLACK_APP_TOKEN": "xapp-from-the-secret",
    "SECRET_KEY": "k" * 64,
}


def unknown(variables):
    return {name for name in variables if name.lower() not in Settings.model_fields}


@pytest.mark.slow
def test_cfn_lint_finds_nothing():
    lint = subprocess.run([program("cfn-lint"), "-t", TEMPLATE], capture_output=True, text=True)

    assert (lint.returncode, lint.stdout) == (0, "")


def test_by_default_state_is_in_postgresql_and_the_bot_knows_every_variable():
    variables = Stack().environment(TOKENS, "generated-password")
    settings = parse_settings(variables)

    assert unknown(variables) == {"PGPASSWORD"}
    assert settings.database_url.startswith("postgresql://collmbo@<Postgres.Endpoint.Address>")
    assert settings.mcp_read_only_tools == ("aws-docs/*",)
    assert "generated-password" in settings.secret_values()


def test_your_own_database_key_and_servers_come_from_the_secret():
    stack = Stack(
        Database="secret", McpConfig="secret", ModelKeyName="OPENAI_API_KEY", McpReadOnlyTools="a/get_*"
    )
    secret = TOKENS | {
        "DATABASE_URL": "postgresql://me:pw@db/mine",
        "MCP_CONFIG": "{}",
        "OPENAI_API_KEY": "sk-1",
    }
    variables = stack.environment(secret)

    assert variables.items() >= secret.items()
    assert unknown(variables) == {"OPENAI_API_KEY"}
    assert parse_settings(variables).mcp_read_only_tools == ("aws-docs/*", "a/get_*")
    assert "Postgres" not in json.dumps(stack.resources)
    assert stack.permissions("ExecutionRole")["secretsmanager:GetSecretValue"] == [SECRET]


def test_the_bot_is_given_each_server_of_the_sidecar():
    servers = json.loads((SIDECAR.parent / "servers.json").read_text())["mcpServers"]

    urls = parse_settings(Stack().environment(TOKENS, "password")).mcp_server_url

    assert urls == tuple(f"http://127.0.0.1:8000/servers/{name}/mcp" for name in servers)


def test_the_sidecar_gets_no_secret_and_shares_a_role_that_can_read_none():
    stack = Stack()
    protection = {"ecs:GetTaskProtection", "ecs:UpdateTaskProtection"}
    bedrock = Stack(BedrockModelId="amazon.nova-pro-v1:0").permissions("TaskRole")

    assert not stack.sidecar.keys() & {"Secrets", "Environment", "EnvironmentFiles"}
    assert stack.permissions("TaskRole").keys() == protection
    assert bedrock.keys() - protection == {"bedrock:InvokeModel", "bedrock:InvokeModelWithResponseStream"}
    assert bedrock["bedrock:InvokeModel"][0].endswith("foundation-model/amazon.nova-pro-v1:0")


def test_nothing_can_connect_to_a_task_and_only_tasks_to_the_database():
    resources = Stack().resources
    (rule,) = resources["PostgresSecurityGroup"]["SecurityGroupIngress"]

    assert "SecurityGroupIngress" not in resources["TaskSecurityGroup"]
    assert rule["SourceSecurityGroupId"] == "<TaskSecurityGroup>"


def test_guardduty_has_its_tag_its_image_and_room():
    stack = Stack()

    assert {"Key": "GuardDutyManaged", "Value": "true"} in stack.resources["Cluster"]["Tags"]
    assert stack.permissions("ExecutionRole")["ecr:BatchGetImage"][1].endswith("/aws-guardduty-agent-fargate")
    assert int(stack.resources["Task"]["Memory"]) - stack.bot["Memory"] - stack.sidecar["Memory"] >= 256


def test_the_stacks_database_is_verified_against_authorities_that_the_image_holds():
    query = dict(
        parse_qsl(parse_settings(Stack().environment(TOKENS, "password")).database_url.partition("?")[2])
    )

    assert query["sslmode"] == "verify-full"
    assert dict(instructions(BOT, "bot"))["ADD"].endswith(f"/global-bundle.pem {query['sslrootcert']}")


def test_compose_gives_both_containers_the_proxy_and_its_certificate_but_keeps_keys_from_the_sidecar(
    tmp_path,
):
    (tmp_path / ".env").write_text(
        "HTTP_PROXY=http://proxy.example:3128\nSSL_CERT_FILE=ca.pem\nA_KEY=s3cr3t\n"
    )
    command = [program("docker-compose"), "--file", ROOT / "compose.yaml", "--project-directory", tmp_path]

    services = json.loads(subprocess.check_output([*command, "config", "--format=json"], env={}))["services"]

    for service in services.values():
        variables, mount = service["environment"], service["volumes"][-1]
        assert variables["HTTPS_PROXY"] == "http://proxy.example:3128"
        assert "mcp-proxy" in variables["NO_PROXY"].split(",")
        assert (mount["source"], mount["target"]) == (str(tmp_path / "ca.pem"), variables["SSL_CERT_FILE"])
    assert "--pass-environment" in services["mcp-proxy"]["command"]
    assert "s3cr3t" not in str(services["mcp-proxy"])


def test_compose_gives_the_bot_known_settings_and_keeps_your_own(tmp_path):
    (tmp_path / ".env").write_text("MCP_SERVER_URL=\nMCP_READ_ONLY_TOOLS=a/get_*\n")
    command = [program("docker-compose"), "--file", ROOT / "compose.yaml", "--project-directory", tmp_path]

    services = json.loads(subprocess.check_output([*command, "config", "--format=json"], env={}))["services"]

    settings = parse_settings(services["bot"]["environment"])
    assert unknown(settings.environment) == {"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE"}
    assert [url.split("/")[4] for url in settings.mcp_server_url] == ["fetch", "aws-docs"]
    assert settings.mcp_read_only_tools == ("aws-docs/*", "a/get_*")
    assert f":{settings.port}/readyz" in services["bot"]["healthcheck"]["test"][-1]
    assert services["mcp-proxy"]["healthcheck"]["test"] == Stack().sidecar["HealthCheck"]["Command"]
    assert not any("ports" in service for service in services.values())


def test_a_new_task_is_healthy_only_once_ready_and_an_outage_does_not_kill_it(tmp_path):
    (tmp_path / ".collmbo").mkdir()
    port, problems = free_port(), ["not connected to Slack"]
    bot = Container(Stack().bot, tmp_path, {"PATH": str(Path(sys.executable).parent)}, {8080: port})

    with serving("127.0.0.1", port, health_routes(problems.copy, CollectorRegistry())):
        assert not bot.is_healthy()
        problems.clear()
        assert bot.is_healthy()
        problems.append("the database is restarting")
        assert bot.is_healthy()
    assert not bot.is_healthy()


STAND_IN = """#!/bin/sh
echo "${0##*/} $*" >> "${0%/*}/calls"
case "$*" in
  version*) echo arm64 ;;
  login*) cat > /dev/null ;;
  "ecr describe-repositories"*) exit 254 ;;
  "ecr create-repository"*) echo registry.invalid/collmbo ;;
esac
"""


@pytest.fixture
def deploy(tmp_path):
    """Runs ecs/deploy over stand-ins for `aws` and `docker`. Returns the outcome and their calls."""
    for name in ["aws", "docker"]:
        (tmp_path / name).write_text(STAND_IN)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "calls").touch()

    def run(*arguments):
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
        outcome = subprocess.run([ROOT / "ecs/deploy", *arguments], env=env, capture_output=True, text=True)
        return outcome, (tmp_path / "calls").read_text().splitlines()

    return run


def test_one_command_pushes_both_images_and_gives_the_stack_all_it_needs(deploy):
    outcome, calls = deploy(f"SecretArn={SECRET}", "VpcId=vpc-1", "SubnetIds=a,b", "LlmModel=openai/gpt-5.5")

    assert outcome.returncode == 0
    given = dict(pair.split("=") for pair in calls[-2].partition("--parameter-overrides")[2].split())
    assert given.keys() == {name for name, each in Stack().parameters.items() if "Default" not in each}
    assert calls[-4:-2] == [f"docker push {given['BotImage']}", f"docker push {given['SidecarImage']}"]
    assert given["Architecture"] == "ARM64"


def test_a_misspelt_parameter_stops_a_deploy_before_it_starts(deploy):
    outcome, calls = deploy("AdminUser=U1")

    assert (outcome.returncode, calls) == (2, [])
    assert outcome.stderr.startswith("AdminUser: ")
    assert set(outcome.stderr.split()) >= Stack().parameters.keys()


def test_a_parameter_changes_with_one_command_that_ships_no_code(deploy):
    outcome, calls = deploy("--no-build", "Settings=ALLOWED_USERS=U1 LLM_MAX_TOKENS=9")

    assert outcome.returncode == 0
    assert [call.split()[:2] for call in calls] == [["aws", "cloudformation"]] * 2
    assert calls[0].endswith("overrides RepositoryName=collmbo Settings=ALLOWED_USERS=U1 LLM_MAX_TOKENS=9")


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ("Settings=LOG_LEVEL=INFO\r\nexport groq_api_key=gsk-1", "GROQ_API_KEY would be readable"),
        ("Settings=AWS_BEARER_TOKEN_BEDROCK=b", "Settings=secret"),
        ("Settings=OTEL_EXPORTER_OTLP_HEADERS=key=1", "Settings=secret"),
        ("Settings=MCP_SERVER_URL=http://a", "sets MCP_SERVER_URL itself"),
        ("Policy=" + "語" * 1400, "Policy=secret"),
    ],
    ids=["a key", "a token", "a header", "overridden", "too long"],
)
def test_a_value_that_would_leak_or_be_lost_stops_a_deploy(deploy, given, why):
    outcome, calls = deploy(given)

    assert (outcome.returncode, calls) == (2, [])
    assert why in outcome.stderr


def test_the_policy_and_any_other_setting_reach_the_bot_as_parameters(monkeypatch, tmp_path):
    policy = "rules:\n  - {tool: order, then: deny}"
    stack = Stack(Policy=policy, Settings="ALLOWED_USERS=U1,@traders\nRETENTION_DAYS=7")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", stack.environment(TOKENS, "password"))

    settings = load_settings()

    assert (settings.policy, settings.allowed_users, settings.retention_days) == (
        policy,
        ("U1", "@traders"),
        7,
    )
    assert Stack(Policy="secret").environment(TOKENS | {"POLICY": policy})["POLICY"] == policy


def test_settings_in_the_secret_may_hold_more_keys_and_those_are_masked(monkeypatch, tmp_path):
    secret = TOKENS | {"DOTENV": "LLM_FALLBACK_MODELS=groq/llama\nGROQ_API_KEY=gsk-fallback"}
    stack = Stack(Settings="secret")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", stack.environment(secret, "password"))

    assert "gsk-fallback" in load_settings().secret_values()
    assert "DOTENV" not in json.dumps(stack.bot["Environment"])


def test_the_guides_commands_deploy_with_its_secret_and_ask_aws_only_what_it_knows(deploy, tmp_path):
    (saved,) = fenced("docs/deployment.md", "json")
    script = "".join(fenced("docs/deployment.md", "sh", "ECS"))
    (tmp_path / "secret.json").write_text(saved)
    shutil.copytree(ROOT / "ecs", tmp_path / "ecs")
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}

    subprocess.run(["bash", "-euc", script], cwd=tmp_path, env=env, check=True)

    calls = (tmp_path / "calls").read_text().splitlines()
    assert "ModelKeyName=OPENAI_API_KEY" in next(call for call in calls if "--parameter-overrides" in call)
    assert Stack(ModelKeyName="OPENAI_API_KEY").environment(json.loads(saved))["OPENAI_API_KEY"]
    asked = re.findall(r"(?m)^aws (ecs|ecr|secretsmanager) (?!get-login)(\S+)(.*)", "\n".join(calls))
    assert len(asked) == 6
    for service, operation, options in asked:
        assert set(re.findall(r" --([a-z-]+)", options)) <= aws_options(service, operation)
    (override,) = json.loads(shlex.split(script)[-1])["containerOverrides"]
    assert override["name"] == Stack().bot["Name"]


def aws_options(service, operation):
    model = botocore.session.get_session().get_service_model(service)
    (name,) = [name for name in model.operation_names if xform_name(name, "-") == operation]
    members = model.operation_model(name).input_shape.members
    return {xform_name(member, "-") for member in members} | {"query", "output"}


def test_the_stack_takes_each_parameter_as_the_guide_gives_it():
    parameters = Stack().parameters
    guide = read("docs/deployment.md").partition("### What the stack sets up")[0]
    given = re.findall(r"[` ]([A-Z][a-z]\w+)=([^`\s]+)", guide)

    assert len(given) > 20
    for name, value in given:
        rules = parameters[name]
        assert value in rules.get("AllowedValues", [value])
        assert re.search("[…$]", value) or re.fullmatch(rules.get("AllowedPattern", ".*"), value), name


def test_a_profiles_id_is_refused_where_it_would_permit_no_model():
    pattern = Stack().parameters["BedrockModelId"]["AllowedPattern"]
    models = ["", "*", "anthropic.*", "amazon.nova-pro-v1:0", "deepseek.v3.2", "moonshotai.kimi-k2.5"]
    mistakes = ["us.amazon.nova-pro-v1:0", "global.anthropic.*", "bedrock/amazon.nova-pro-v1:0"]

    assert [each for each in models + mistakes if re.fullmatch(pattern, each)] == models


def test_the_optional_entry_exposes_the_sign_in_paths_alone():
    closed, stack = Stack(), Stack(SignInDomain="bot.example")
    settings = parse_settings(stack.environment(TOKENS, "generated-password"))

    assert "Entry" not in json.dumps(closed.resources)
    assert parse_settings(closed.environment(TOKENS, "generated-password")).host == "127.0.0.1"
    assert (settings.public_url, settings.host) == ("https://bot.example", "0.0.0.0")
    assert stack.resources["SignInRule"]["Conditions"][0]["Values"] == [CALLBACK_PATH, CLIENT_PATH]
    assert stack.resources["EntryListener"]["DefaultActions"][0]["Type"] == "fixed-response"
    assert stack.resources["EntryToTasks"]["SourceSecurityGroupId"] == "<EntrySecurityGroup>"
