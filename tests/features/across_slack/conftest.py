from tests.slack.conftest import controls, rig, slack, start  # noqa: F401
