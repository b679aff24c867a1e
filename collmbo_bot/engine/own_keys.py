"""Masks a person's own keys in what that person wrote. Nobody can blank out anyone else's words that way."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import lru_cache

from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.turns import Post, TurnContext

KeysOf = Callable[[Collection[str]], Mapping[str, frozenset[str]]]

_secrets = lru_cache(maxsize=256)(Secrets)


def own_secrets(turn_context: TurnContext, keys_of: KeysOf) -> dict[str | None, Secrets]:
    """Return the secrets of each of the conversation's authors who has any."""
    keys = keys_of({post.person for post in turn_context.posts if post.person})
    return {person: _secrets(each) for person, each in keys.items() if each}


def without_own_keys(turn_context: TurnContext, own: Mapping[str | None, Secrets]) -> TurnContext:
    def masked(post: Post) -> Post:
        if not (secrets := own.get(post.person)):
            return post
        return replace(post, text=secrets.mask(post.text), typed=post.typed and secrets.mask(post.typed))

    return replace(turn_context, posts=list(map(masked, turn_context.posts)))
