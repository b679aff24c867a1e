"""A Slack that speaks Socket Mode and the Web API on loopback, and refuses what Slack refuses."""

from tests.fakes.slack.access import ALL_EVENTS, ALL_SCOPES, MINIMAL_EVENTS, MINIMAL_SCOPES
from tests.fakes.slack.fake import FakeSlack

__all__ = ["ALL_EVENTS", "ALL_SCOPES", "MINIMAL_EVENTS", "MINIMAL_SCOPES", "FakeSlack"]
