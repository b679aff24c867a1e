"""Where a browser comes back to after a sign-in."""

import json
from dataclasses import dataclass

CALLBACK_PATH = "/oauth/callback"
CLIENT_PATH = "/oauth/client.json"
# Always the same, because some providers want the redirect URI registered by hand.
LOOPBACK_PORT = 8976


@dataclass(frozen=True)
class CallbackSite:
    origin: str = f"http://127.0.0.1:{LOOPBACK_PORT}"
    # The bot serves the callback there. Otherwise the address itself is brought back.
    served: bool = False

    @classmethod
    def at(cls, public_url: str | None) -> "CallbackSite":
        return cls(public_url.rstrip("/"), served=True) if public_url else cls()

    @property
    def redirect_uri(self) -> str:
        return self.origin + CALLBACK_PATH

    @property
    def redirect_uris(self) -> list[str]:
        """Those to register, best first. Vercel takes only loopback, and some servers only by its name."""
        loopback = CallbackSite() if self.served else self
        by_name = loopback.redirect_uri.replace("127.0.0.1", "localhost")
        return list(dict.fromkeys([self.redirect_uri, loopback.redirect_uri, by_name]))

    @property
    def client_url(self) -> str:
        """Our client ID at servers that take metadata documents, which they fetch over HTTPS only."""
        return self.origin + CLIENT_PATH if self.origin.startswith("https:") else ""

    def client_document(self) -> str:
        from collmbo_bot.oauth.client import description

        described = description(self.redirect_uri).model_dump(mode="json", exclude_none=True)
        return json.dumps({"client_id": self.origin + CLIENT_PATH} | described)
