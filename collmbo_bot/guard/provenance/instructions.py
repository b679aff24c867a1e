"""Finds the parts of the asker's messages that ask for what a tool does. A value elsewhere was only mentioned."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from typing import NamedTuple

from collmbo_bot.core.toolbox import Tool
from collmbo_bot.guard.provenance.prose import sends_messages
from collmbo_bot.guard.provenance.values import word_set, words_of
from collmbo_bot.guard.provenance.words import QUOTED, Words


class _Action(NamedTuple):
    verbs: str
    # Other words by which a tool's name implies it.
    nouns: str
    japanese: str

    def is_named_in(self, name: Set[str]) -> bool:
        return not name.isdisjoint(f"{self.verbs} {self.nouns}".split())


_MESSAGING = _Action(
    "send mail email message tell post reply forward notify dm cc ping ask remind comment draft let announce write",
    "",
    "送|伝え|連絡|返信|投稿|知らせ|メールし|コメント",
)
_PAYING = _Action(
    "pay send transfer wire buy sell order book give refund", "", "送|払|振|買|売|購入|注文|予約"
)
_OTHER_ACTIONS = [
    _Action(
        "create add make set schedule book invite open file put stage",
        "event meeting",
        "作成|作っ|追加|登録|設定|招待|予約|入れ",
    ),
    _Action(
        "write save put create edit update change append set mark assign close reopen",
        "patch transition",
        "書|保存|作成|更新|編集|変更|閉じ",
    ),
    _Action("run execute try", "shell bash command exec sql query", "実行|走らせ"),
    _Action("delete remove cancel drop", "trash", "削除|消し|消去"),
    _Action("share give grant", "permission", "共有"),
    _Action("move rename", "transition", "移動|移し"),
]
# In a tool's name, these say what it works on, and not what it does.
_OBJECTS = frozenset({"file", "mail", "email", "message", "comment", "draft", "order"})
_OTHER_VERBS = (
    "read summarise summarize check look find search see show list open fetch explain translate compare review "
    "ignore skip block keep leave who what why when where which how is are was does did if"
)
_VERBS = word_set(" ".join([_OTHER_VERBS, *(a.verbs for a in (_MESSAGING, _PAYING, *_OTHER_ACTIONS))]))
_JAPANESE_VERB = re.compile(
    r"[てで](?:ください|下さい|おいて)?\W*\Z|ます|です|でした|ました|(?:送信|作成|削除|共有|実行)\W*\Z"
)
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:not|never|except|without|instead of|rather than|no longer)\b"
    r"|ないで|ないこと|ないよう|ません|ではなく|以外|禁止|不要|だめ|ダメ|やめ|無視|[るすく]な\W*\Z",
    re.IGNORECASE,
)
_POLITE = re.compile(
    r"(?:[^\w@\0]*+(?:@[\w.-]++|(?:please|pls|now|also|next|then|and|just|ok|okay|thanks|hi|hey|great|first|finally"
    r"|(?:can|could|would|will) you|i(?: want| need|['’]d like) you to|let['’]s)\b))*+[^\w\0]*+",
    re.IGNORECASE,
)
# A sentence without a verb may go on from the one before, as in "And Ben", or in a list's lines.
_GOES_ON = re.compile(
    r"\A\W*(?:@[\w.-]+\s+)?(?:and|now|also|next|(?:do )?(?:the )?same)\b|, now |\b(?:too|as well)\W*\Z"
    r"|\A\s*(?:[-*•・]|\d+\.)|にも|同じ|同様",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[\n。！？；]|(?<=[.!?;]) ")
_CLAUSE_END = re.compile(
    r", |、| (?=(?:and|then|but|that|without|except|instead of|rather than) )"
    r"|(?<=して|って|んで|べて|えて|見て)(?![くお下])|(?<=[円株個])と",
    re.IGNORECASE,
)
_FILLER = word_set(
    "and then also now too as well please do the a an same for to with it that this one again up"
)
_UNITS = re.compile(
    r"\b(?:dollars?|euros?|yen|shares? of|shares?|points?|from|another)\b"
    r"|[円株個件様]|ドル|送金|振り?込|支払|購入|売却|注文|予約|作成|追加|登録|設定|更新|変更|削除|下さい|お願い"
)
_TERM = re.compile(rf"{QUOTED}|[A-Za-z0-9][!-~]*|[ァ-ー]{{2,}}|[一-鿿]++(?![しっえん])")


def instructions_for(tool: Tool, messages: Iterable[Words]) -> list[Words]:
    """Return each instruction apart, so that the values of two do not make a third.

    A clause with a single value, such as "and Ben", belongs to the instruction beside it.
    """
    name = _doing(tool)
    named = [each for each in _OTHER_ACTIONS if each.is_named_in(name)]
    actions = [_MESSAGING] if sends_messages(tool) else named or _OTHER_ACTIONS
    found: list[Words] = []
    last_terms = 0
    for clause in _asking_clauses(name, actions, messages):
        terms = _count_terms(clause)
        if found and min(terms, last_terms) <= 1:
            found[-1] += clause
        else:
            found.append(clause)
        last_terms = max(terms, last_terms)
    return found


def orders_for(tool: Tool, message: Words) -> list[Words]:
    """Return the clauses that each ask for one call of a tool that may spend."""
    name = _doing(tool)
    actions = [] if _PAYING.is_named_in(name) else [each for each in _OTHER_ACTIONS if each.is_named_in(name)]
    return list(_asking_clauses({*name, "again", "another"}, actions or [_PAYING], [message]))


def says_no_more_than(order: Words, values: Sequence[object]) -> bool:
    """Whether the order holds nothing but its verb and these values. A word to spare may be the true payee."""
    spelt = Words(" ".join(map(str, values)))
    known = {*_TERM.findall(spelt.plain), _first_word(order), QUOTED}
    text = _UNITS.sub(" ", order.plain[_POLITE.match(order.plain).end() :])  # type: ignore[union-attr]
    terms = (term.rstrip(".,!") for term in _TERM.findall(text))
    return all(quotation in values for quotation in order.quotations) and all(
        term in known or term.lower() in known | _FILLER or Words(term).numbers & spelt.numbers
        for term in terms
    )


def _doing(tool: Tool) -> set[str]:
    name = set(words_of(tool.name))
    return name - _OBJECTS or name


def _japanese_endings(clauses: list[Words]) -> list[str]:
    """Return, for each clause, the nearest from there on that has a Japanese verb, since the verb comes last."""
    endings = [""]
    for clause in reversed(clauses):
        endings.append(clause.plain if _JAPANESE_VERB.search(clause.plain) else endings[-1])
    return endings[:0:-1]


def _count_terms(clause: Words) -> int:
    return sum(term.lower().rstrip(".,!?") not in _FILLER | _VERBS for term in _TERM.findall(clause.plain))


def _first_word(clause: Words) -> str:
    word = re.match(r"[a-z]++(?![@\w-]|[./]\w)", _POLITE.sub("", clause.plain, count=1).lower())
    return word[0] if word else ""


def _asking_clauses(name: Set[str], actions: Sequence[_Action], messages: Iterable[Words]) -> Iterator[Words]:
    english = {*name, *(verb for action in actions for verb in action.verbs.split())}
    japanese = re.compile("|".join(action.japanese for action in actions))
    asks = False
    for message in messages:
        follows_colon = False
        for sentence in message.split(_SENTENCE_END):
            if _POLITE.fullmatch(sentence.plain):
                continue
            asks = asks and (follows_colon or bool(_GOES_ON.search(sentence.plain)))
            follows_colon = sentence.plain.rstrip().endswith((":", "："))
            clauses = sentence.split(_CLAUSE_END)
            for number, (clause, ending) in enumerate(zip(clauses, _japanese_endings(clauses), strict=True)):
                head = _first_word(clause)
                if _NEGATION.search(clause.plain) or _NEGATION.search(ending):
                    asks = False
                elif ending:
                    verb = re.split("[をにへと]", ending)[-1]
                    asks = bool(japanese.search(verb)) or (asks and "お願い" in verb)
                elif head in _VERBS or head in english:
                    asks = head in english
                elif head == "that" and number and _count_terms(clauses[number - 1]):
                    # What follows is what to say, and not whom to say it to.
                    asks = False
                if asks:
                    yield clause
