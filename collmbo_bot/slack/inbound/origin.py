"""What a turn stores about its Slack message, so that any process can take it up."""

from dataclasses import dataclass

from collmbo_bot.core.turns import Request
from collmbo_bot.slack.inbound.messages import InboundMessage


@dataclass(frozen=True)
class Origin:
    channel: str
    message: InboundMessage
    # The channel is shared with another organisation.
    shared: bool = False
    # An edit added the mention to a message that may have had a turn already.
    revised: bool = False
    # The DM and the thread in it to which the turn has moved.
    moved: tuple[str, str] | None = None

    @property
    def dm(self) -> bool:
        return self.channel.startswith("D")

    @property
    def top_of_dm(self) -> bool:
        return self.dm and not self.message.is_reply

    @property
    def place(self) -> tuple[str, str]:
        """The channel and the thread that the answer goes to."""
        return self.moved or (self.channel, self.message.thread)

    @property
    def conversation(self) -> str:
        return self.channel if self.top_of_dm else ":".join(self.place)

    def team_of(self, person: str | None) -> str | None:
        """Return the person's team, if the message tells it. A run's owner need not be its author."""
        return self.message.team if person == self.message.person else None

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
            origin={
                "message": vars(message).copy(),
                "shared": self.shared,
                "revised": self.revised,
                "moved": self.moved,
            },
        )

    @classmethod
    def of(cls, request: Request) -> "Origin":
        stored = request.origin
        moved = tuple(stored["moved"]) if stored.get("moved") else None
        return cls(
            request.channel, InboundMessage(**stored["message"]), stored["shared"], stored["revised"], moved
        )
