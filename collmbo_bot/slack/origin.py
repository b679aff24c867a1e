"""What a turn stores about its Slack message, so that any process can take it up."""

from dataclasses import asdict, dataclass

from collmbo_bot.core.turns import Request
from collmbo_bot.slack.messages import Message


@dataclass(frozen=True)
class Origin:
    channel: str
    message: Message
    # The channel is shared with another organisation.
    shared: bool = False
    # An edit added the mention to a reply that may have had a turn already, as a follow-up.
    revised: bool = False

    @property
    def dm(self) -> bool:
        return self.channel.startswith("D")

    @property
    def top_of_dm(self) -> bool:
        return self.dm and not self.message.is_reply

    @property
    def conversation(self) -> str:
        return self.channel if self.top_of_dm else self.key(self.message.thread)

    def key(self, ts: str) -> str:
        # Slack sends a mention both as `message` and as `app_mention`, under two event ids.
        return f"{self.channel}:{ts}" + (":revised" if self.revised and ts == self.message.ts else "")

    def request(self) -> Request:
        message = self.message
        return Request(
            key=self.key(message.ts),
            conversation=self.conversation,
            channel=self.channel,
            requester=message.person,
            at=float(message.ts),
            origin={"message": asdict(message), "shared": self.shared, "revised": self.revised},
        )

    @classmethod
    def of(cls, request: Request) -> "Origin":
        stored = request.origin
        return cls(request.channel, Message(**stored["message"]), stored["shared"], stored["revised"])
