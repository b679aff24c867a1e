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

    @property
    def dm(self) -> bool:
        return self.channel.startswith("D")

    @property
    def conversation(self) -> str:
        # Answers to a DM go into threads, and "make it 200" must reach the card from either place.
        return self.channel if self.dm else self.key(self.message.thread)

    def key(self, ts: str) -> str:
        # Slack sends a mention both as `message` and as `app_mention`, under two event ids.
        return f"{self.channel}:{ts}"

    def request(self) -> Request:
        message = self.message
        return Request(
            key=self.key(message.ts),
            conversation=self.conversation,
            channel=self.channel,
            requester=message.person,
            at=float(message.ts),
            origin={"message": asdict(message), "shared": self.shared},
        )

    @classmethod
    def of(cls, request: Request) -> "Origin":
        return cls(request.channel, Message(**request.origin["message"]), request.origin["shared"])
