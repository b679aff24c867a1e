import pytest

from collmbo_bot.settings import SetupError
from collmbo_bot.slack.channels import load_channels
from tests.harness import Bot

TEXT = "C012AB3CD:\n  prompt: 日本語で答えて\n  servers: [Fetch]\n  answer: mentions only\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp932"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "channels.yaml").write_text(TEXT, encoding=encoding, newline="\r\n")

    channel = load_channels(str(path), ["fetch"])["C012AB3CD"]

    assert (channel.prompt, channel.servers, channel.answer) == ("日本語で答えて", ["fetch"], "mentions only")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("general:\n  prompt: Hi", 'line 1: "general" is not a channel id'),
        ("C012AB3CD:\n  promt: Hi", 'line 2: "promt" is not a known key. Did you mean prompt?'),
        ("C012AB3CD:\n  servers:\n  - fetch\n  - broker", 'line 4: "broker" is not a server'),
        ("C012AB3CD:\n  servers:\n", 'line 2: "servers" has no value'),
        ("C012AB3CD:\n  answer: all", "line 2: \"answer\" must be 'conversations', 'every message'"),
        ("C012AB3CD: {}\nC012AB3CD: {}", "line 2: .* is already on line 1"),
        ("# nothing\n", "line 1: write a channel id"),
    ],
)
def test_a_mistake_is_named_with_its_line(text, problem):
    with pytest.raises(SetupError, match=f"^CHANNELS: {problem}"):
        load_channels(text, ["fetch"])


@pytest.mark.slow
def test_a_channels_model_that_cannot_work_stops_start_up(slack, tmp_path):
    channels = "C012AB3CD: {model: no-such-provider/x}"
    settings = {"LLM_MODEL": "openai/gpt-4o", "OPENAI_API_KEY": "unused", "OPENAI_API_BASE": slack.url}

    with Bot(tmp_path, slack, settings, CHANNELS=channels) as bot:
        bot.wait_for_log("CHANNELS: the model 'no-such-provider/x' cannot be used")
        assert bot.wait() != 0
