"""The few requests that the scripted model understands, in English and Japanese."""

import re
import unicodedata
from dataclasses import dataclass
from types import MappingProxyType

from collmbo_bot.core.tools import Json

_TRADED = ("AAPL", "MSFT", "NVDA", "BTC", "ETH")
_SYMBOLS = MappingProxyType(
    {symbol.lower(): symbol for symbol in _TRADED}
    | {"apple": "AAPL", "アップル": "AAPL", "microsoft": "MSFT", "マイクロソフト": "MSFT"}
    | {"nvidia": "NVDA", "エヌビディア": "NVDA"}
    | {"bitcoin": "BTC", "ビットコイン": "BTC", "ethereum": "ETH", "イーサリアム": "ETH"}
)
_SYMBOL = re.compile(rf"(?<![a-z])({'|'.join(_SYMBOLS)})s?(?![a-z])")
_SIDES = (("buy", r"\b(?:buy|purchase)\b|買(?:っ|い|う)|購入"), ("sell", r"\bsell\b|売(?:っ|り|る|却)"))
_NOT_AN_ORDER = re.compile(r"\b(?:not|never|don['’]?t|should|if|did)\b|ないで|べき|たら|円|yen|%")
_AMOUNT = re.compile(r"(\$ ?)?(-?[\d.,]*\d)( ?(?:dollars?|usd|ドル)| ?k\b|[万千億])?")


@dataclass(frozen=True)
class Intent:
    tool: str
    arguments: Json


def understand(message: str) -> list[Intent]:
    """Nothing, rather than a guess, for an order that is not plain."""
    text = unicodedata.normalize("NFKC", message).lower()
    symbols = list(dict.fromkeys(_SYMBOLS[word] for word in _SYMBOL.findall(text)))
    if sides := [side for side, words in _SIDES if re.search(words, text, re.ASCII)]:
        size = _size(text)
        if len(sides) != 1 or len(symbols) != 1 or not size or _NOT_AN_ORDER.search(text):
            return []
        return [Intent("place_order", {"side": sides[0], "symbol": symbols[0], **size})]
    if re.search(r"orders|history|履歴|注文", text):
        return [Intent("list_orders", {})]
    if re.search(
        r"portfolio|balance|cash|holding|position|account|i (?:have|own)|ポートフォリオ|残高|資産|保有", text
    ):
        return [Intent("get_portfolio", {})]
    if symbols or re.search(r"price|quote|価格|値段|株価|相場", text):
        return [Intent("get_price", {"symbol": symbol}) for symbol in symbols or _TRADED]
    return []


def is_japanese(message: str) -> bool:
    return bool(re.search(r"[ぁ-ヿ一-鿿]", message))


def _size(text: str) -> Json:
    amounts = _AMOUNT.findall(text)
    if len(amounts) != 1:
        return {}
    sign, digits, unit = amounts[0]
    if unit.strip() in ("k", "万", "千", "億") or not re.fullmatch(
        r"\d{0,9}(?:,\d{3}){0,2}(?:\.\d+)?", digits
    ):
        return {}
    number = float(digits.replace(",", ""))
    return {"dollars" if sign or unit else "quantity": int(number) if number.is_integer() else number}
