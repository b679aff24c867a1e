import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collmbo_bot.guard.redaction import WITHHELD, Redactor
from collmbo_bot.settings import SetupError

mask = Redactor().mask
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)} | {0x20: 0x3000}
AROUND = [
    ("", ""),
    ("It is ", "."),
    ("連絡先は", "です。"),
    ('{"a": "x\\n', '\\ny"}'),
    ("1,", ",2"),
    ("*", "*"),
]
PERSONAL = {
    "[EMAIL]": ["taro.yamada+x@mail.example.co.jp", "O'Neil@Example.COM"],
    "[PHONE]": [
        *("090-1234-5678", "09012345678", "03-1234-5678", "0312345678", "03(1234)5678", "(03) 1234-5678"),
        *("0120-123-456", "090 1234 5678", "090ー1234ー5678", "+81 90-1234-5678", "+81-3-1234-5678"),
        *("+819012345678", "(415) 555-2671", "415-555-2671", "415.555.2671", "1-800-555-0199"),
        *("+1 (415) 555-2671", "+44 20 7946 0958"),
    ],
    "[CARD]": ["4111111111111111", "4111 1111 1111 1111", "5555-5555-5555-4444", "3782 822463 10005"],
    "[SSN]": ["123-45-6789"],
    "[MY NUMBER]": ["123456789018", "1234 5678 9018", "1234-5678-9018"],
}


def digits(count):
    return st.text("0123456789", min_size=count, max_size=count)


@pytest.mark.parametrize(("label", "value"), [(k, v) for k, values in PERSONAL.items() for v in values])
def test_personal_data_is_masked_in_english_japanese_json_and_full_width(label, value):
    for before, after in AROUND:
        for typed in value, value.translate(FULL_WIDTH):
            assert mask(before + typed + after) == before + label + after


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("電話は０９０－１２３４－５６７８、😀 a@example.comです", "電話は[PHONE]、😀 [EMAIL]です"),
        ("マイナンバーは123456789012", "マイナンバーは[MY NUMBER]"),
        ("注文番号は123456789018", "注文番号は123456789018"),
        ("社員Ｘ７です", "[REDACTED]です"),
    ],
)
def test_json_that_escapes_japanese_is_masked_as_the_model_would_read_it(text, expected):
    masked = Redactor({"REDACT_USER_DEFINED_PATTERN": "社員Ｘ."}).mask(json.dumps(text))

    assert json.loads(masked) == expected


def test_masks_that_overlap_can_keep_the_texts_length():
    redactor = Redactor({"REDACT_USER_DEFINED_PATTERN": r"com \w+"})

    assert redactor.mask("to a@example.com ltd.", same_length=True) == "to [EMAIL]**********."
    assert redactor.mask("to a@example.com ltd.") == "to [EMAIL]."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\u306F090-1234-5678", r"\u306F[PHONE]"),
        (r"\u002B44 20 7946 0958, taro\u0040example.com", "[PHONE], [EMAIL]"),
        ("TEL03-1234-5678", "TEL[PHONE]"),
        ('"phone": "4155552671"', '"phone": "[PHONE]"'),
        ("SSN is 123456789", "SSN is [SSN]"),
        ("マイナンバーは123456789012", "マイナンバーは[MY NUMBER]"),
        ("2027 4111 1111 1111 1111 12/29", "2027 [CARD] 12/29"),
        ("+81 90 1234 5678 100 shares", "[PHONE] 100 shares"),
        ("090-1234-5678 03-1234-5678", "[PHONE] [PHONE]"),
        ("ご注文は0120-123-456まで", "ご注文は[PHONE]まで"),
        ("ご注文は0120123456まで", "ご注文は[PHONE]まで"),
        ("total\n4111111111111111", "total\n[CARD]"),
        ("ID: 123-45-6789", "ID: [SSN]"),
        ("card id: 4111111111111111", "card id: [CARD]"),
        ("<mailto:a@example.com|a@example.com>", "<mailto:[EMAIL]|[EMAIL]>"),
    ],
)
def test_a_label_or_a_neighbour_does_not_hide_personal_data(text, expected):
    assert mask(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "$1,234,567.89, ¥123456789018, 123456789018円, 0.4111111111111111, +1234567890.12, 250 300 1200",
        "2027-01-02 09:30:00+09:00, 01-02-2027, 2027/01/02, 2027年1月2日, 09:00-17:30, 20270102093000",
        "<@U012AB3CD> in C0123456789 at 1798865647.123456, 1798865647123, /p1798865647123456",
        "ORD-4111111111111111, order id: 4111111111111111, 注文番号：123456789018, /orders/123456789018",
        '{"order_id": 123456789018, "id": 4111111111111111, "orderId": "0312345678"}, 249-1234567-1234567',
        "550e8400-e29b-41d4-a716-123456789018, 192.168.100.200, react@18.2.0, logo@2x.png, 〒100-0001",
        "4111 1111 1111 1112, 123456789012, 000-12-3456, +12.50 13.75 14.00, hotel 12345678",
        "1000000000000008, 202701020903",
    ],
)
def test_prices_dates_times_and_ids_stay(text):
    assert mask(text) == text


@given(digits(14), st.sampled_from(["", " ", "-"]))
def test_of_ten_last_digits_only_the_right_one_makes_a_card(body, gap):
    def passes(number):
        return sum(sum(divmod(int(d) * (2 - i % 2), 10)) for i, d in enumerate(number)) % 10 == 0

    for number in (f"4{body}{last}" for last in range(10)):
        typed = gap.join(number[i : i + 4] for i in range(0, 16, 4))
        assert (mask(typed) == "[CARD]") == passes(number)


@given(digits(10))
def test_of_ten_last_digits_only_the_right_one_makes_a_my_number(body):
    rest = sum(int(d) * w for d, w in zip(f"7{body}", [6, 5, 4, 3, 2, 7, 6, 5, 4, 3, 2], strict=True)) % 11
    masked = [last for last in range(10) if mask(f"7{body}{last}") == "[MY NUMBER]"]
    assert masked == [0 if rest <= 1 else 11 - rest]


@given(st.datetimes(), st.decimals(0, 10**12, places=2), st.integers(0, 10**19))
def test_any_date_price_and_order_id_stays(moment, price, order):
    text = f"{moment} {price} {moment:%m/%d/%Y %H:%M} ${price:,} order {order}, 注文番号は{order}、{order}円"
    assert mask(text) == text


@given(st.text(st.characters(exclude_categories=["Nd"], exclude_characters="@＠")))
def test_text_without_digits_or_addresses_is_untouched(text):
    assert mask(text) == text


def test_the_users_pattern_is_masked_in_full_width_too():
    assert (
        Redactor({"REDACT_USER_DEFINED_PATTERN": r"EMP-\d+|x*"}).mask("EMP-12とＥＭＰ－３４")
        == "[REDACTED]と[REDACTED]"
    )


def test_a_bad_pattern_stops_start_up():
    with pytest.raises(SetupError, match=r"REDACT_USER_DEFINED_PATTERN.*position"):
        Redactor({"REDACT_USER_DEFINED_PATTERN": "(unclosed"})


def test_a_pattern_that_runs_away_withholds_the_text():
    assert (
        Redactor({"REDACT_USER_DEFINED_PATTERN": r"(a|aa)+$"}, seconds=0.01).mask("a" * 200 + "!") == WITHHELD
    )
