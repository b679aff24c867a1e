"""What stands in for the earlier part of a conversation, once the model's window is full."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Summary:
    # The model's own words, or excerpts if it gave none.
    text: str
    # A digest of each message, round and note that it was made from. It is void once any of them changes.
    covers: frozenset[str]
    # The digest of the message that was being answered, which stays in view.
    question: str
    # The keys of the posts and quotes, and the ids of the results, that it may repeat. It goes with any of them.
    posts: frozenset[str] = frozenset()
    # All that the model reads in its place, with the host's own remarks. For the record of a prompt.
    message: str = ""
