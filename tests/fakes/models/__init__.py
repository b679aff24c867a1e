"""Stand-ins for OpenAI, Anthropic, Gemini and Bedrock that speak each one's wire format."""

from tests.fakes.models.server import FakeModel
from tests.fakes.models.steps import break_off, call, cut, fail, garble, hold, overflow, raw_call, say, think

PROVIDERS = ("openai", "anthropic", "gemini", "bedrock")

__all__ = [
    "PROVIDERS",
    "FakeModel",
    "break_off",
    "call",
    "cut",
    "fail",
    "garble",
    "hold",
    "overflow",
    "raw_call",
    "say",
    "think",
]
