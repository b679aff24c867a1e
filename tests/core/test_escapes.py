import base64
import html
import json
import random
from urllib.parse import quote, quote_plus

import pytest

from collmbo_bot.core.escapes import Finder
from collmbo_bot.core.messages import Retracted, Text
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.guard.secret_masking import MaskedStream

KEYS = ["wJalr/K7MDENG+bPxRfi=CYzKEY42", 'p@ss "w0rd" <&> \\%41\'Zq81x', "合言葉はひらけごま2468"]
ESCAPES = {
    "plain": str,
    "JSON": lambda key: json.dumps(key)[1:-1],
    "PHP's JSON": lambda key: json.dumps(key)[1:-1].replace("/", "\\/"),
    ".NET's JSON": lambda key: json.dumps(key)[1:-1].replace("+", "\\u002B").replace("<", "\\u003C"),
    "JSON in JSON": lambda key: json.dumps(json.dumps(key)[1:-1].replace("/", "\\/"))[1:-1],
    "every \\u": lambda key: "".join(f"\\u{ord(c):04x}" for c in key),
    "every other \\u": lambda key: "".join(
        f"\\u{ord(c):04X}" if i % 2 and c.isascii() else c for i, c in enumerate(key)
    ),
    "URL": quote,
    "form": quote_plus,
    "URL twice": lambda key: quote(quote(key, safe=""), safe=""),
    "HTML": html.escape,
    "every entity": lambda key: "".join(f"&#{ord(c)};" for c in key),
    "repr": lambda key: repr(key)[1:-1],
    "repr of bytes": lambda key: repr(key.encode())[2:-1],
    "Markdown": lambda key: "".join(f"\\{c}" if c in '\\+=<>&"' else c for c in key),
    "hex": lambda key: key.encode().hex(),
    "base64": lambda key: base64.b64encode(key.encode()).decode(),
}


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("escape", ESCAPES)
def test_a_secret_is_masked_in_any_common_escaping_and_the_text_around_it_stays(key, escape):
    around = '日本語 \\n %20 &amp; \ud83d "'

    assert Secrets(KEYS).mask(f"{around}{ESCAPES[escape](key)}{around}") == f"{around}[secret]{around}"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_a_secret_is_found_inside_base64_wherever_it_starts_and_its_lines_break(encode):
    secrets = Secrets(KEYS)
    for before in range(60):
        encoded = encode(b"x" * before + KEYS[0].encode() + b"\nMORE=1").decode()
        assert "[secret]" in secrets.mask(encoded)
        assert "[secret]" in secrets.mask(json.dumps(encoded))


def test_a_secret_is_found_where_a_large_text_is_cut_into_pieces():
    text = "é" * ((1 << 19) - 9)

    assert Secrets(KEYS).mask(f"{text}{quote(KEYS[1])}.") == f"{text}[secret]."


def test_a_password_that_is_a_word_is_masked_only_where_it_is_given_as_one():
    secrets = Secrets(["postgres", "PLATFORM", "sunshine1", "12345678", "xkqzvwpmtrbd"])
    page = "PLATFORM-123: as postgres, edit postgresql.conf. See sunshine12, order 9912345678."

    assert secrets.mask(page) == page
    assert "[secret]" not in secrets.mask(base64.b64encode(b"edit postgresql.conf").decode())
    assert secrets.mask("postgres://postgres:postgres@db PGPASSWORD=postgres sunshine1 xkqzvwpmtrbd") == (
        "postgres://postgres:[secret]@db PGPASSWORD=[secret] [secret] [secret]"
    )


def streamed(secrets, events):
    """What a surface shows after each event."""
    stream, shown = MaskedStream(secrets), [""]
    for event in [*(out for each in events for out in stream.add(each)), *stream.finish()]:
        text = shown[-1]
        shown.append(text + event.delta if isinstance(event, Text) else text[: len(text) - event.length])
    return shown


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("escape", ESCAPES)
def test_a_stream_never_shows_more_than_the_first_characters_of_a_secret(key, escape):
    secrets, written, chance = Secrets(KEYS), ESCAPES[escape](key), random.Random(1)
    text = f"{'words ' * 60}{written} and {'more ' * 60}{written}"
    for longest in (1, 7, 300):
        deltas, rest = [], text
        while rest:
            size = chance.randint(1, longest)
            deltas, rest = [*deltas, Text(rest[:size])], rest[size:]

        shown = streamed(secrets, deltas)

        assert shown[-1] == secrets.mask(text)
        assert not any(ESCAPES[escape](key[:6]) in each for each in shown)


def test_ordinary_text_streams_at_once_and_a_retraction_counts_what_was_shown():
    stream = MaskedStream(Secrets(KEYS))

    assert list(stream.add(Text("Hello w"))) == [Text("Hello w")]
    assert list(stream.add(Text(f"orld {KEYS[0]}."))) == [Text("orld [secret].")]
    assert list(stream.add(Retracted(len(f"Hello world {KEYS[0]}.")))) == [
        Retracted(len("Hello world [secret]."))
    ]


def test_the_shortcut_for_ordinary_deltas_changes_nothing_that_a_stream_shows(monkeypatch):
    keys = [*KEYS, "postgres", "%41%42%43"]
    secrets, chance = Secrets(keys), random.Random(2)
    spelt = [escape(key) for escape in ESCAPES.values() for key in keys]
    filler = ["words ", "password=", "%", "&", "\\", "\n", "\u200b", "A" * 61, "\ud83d", "plain text " * 20]
    streams = []
    for _ in range(150):
        parts = [
            chance.choice(spelt)[: chance.choice([3, 6, None])] if n % 3 == 1 else chance.choice(filler)
            for n in range(9)
        ]
        text, events, at = "".join(parts), [], 0
        while at < len(text):
            size = chance.randint(0, 9)
            events += [
                Text(text[at : at + size]),
                *([Retracted(1)] if size and chance.random() < 0.02 else ()),
            ]
            at += size
        streams.append(events)

    quick = [streamed(secrets, events) for events in streams]
    monkeypatch.setattr(Finder, "may_begin_one", lambda *_: True)

    assert quick == [streamed(secrets, events) for events in streams]


def test_a_secret_that_is_learnt_late_is_masked_in_text_that_was_clear_before():
    secrets = Secrets(KEYS)
    stream = MaskedStream(secrets)
    assert secrets.mask("a new-key-8842") == "a new-key-8842"
    assert list(stream.add(Text("a new-k"))) == [Text("a new-k")]

    secrets.add("new-key-8842")

    assert secrets.mask("a new-key-8842") == "a [secret]"
    assert list(stream.add(Text("ey-88"))) == []
