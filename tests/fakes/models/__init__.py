"""Stand-ins for OpenAI, Anthropic, Gemini and Bedrock that speak each one's wire format."""

from tests.fakes.models.server import FakeModel
from tests.fakes.models.steps import call, cut, fail, hold, overflow, raw_call, say, think

PROVIDERS = ("openai", "anthropic", "gemini", "bedrock")

__all__ = ["PROVIDERS", "FakeModel", "call", "cut", "fail", "hold", "overflow", "raw_call", "say", "think"]
