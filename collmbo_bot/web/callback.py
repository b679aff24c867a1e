"""The pages at which a browser ends a sign-in."""

from collections.abc import Callable
from html import escape
from http import HTTPStatus

from collmbo_bot.core.accounts import SignInError
from collmbo_bot.core.errors import StoreError
from collmbo_bot.core.tools import Server
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.locales.translation import current_language, translate
from collmbo_bot.oauth.callback_site import CALLBACK_PATH, CLIENT_PATH, CallbackSite
from collmbo_bot.web.server import Routes, WebPage

_STYLE = (
    ":root{color-scheme:light dark}body{font:1.1rem/1.5 system-ui,sans-serif;max-width:34rem;margin:3rem auto;"
    "padding:0 1rem;overflow-wrap:anywhere}code{font-size:2.4rem;letter-spacing:.1em;user-select:all}"
)


_WARNING = phrase(
    "<strong>Did somebody send you the link?</strong> Then close this page, and tell nobody the "
    "code or this page's address: with either, they would get into your account."
)


def sign_in_routes(site: CallbackSite, arrive: Callable[[str], tuple[Server, str]]) -> Routes:
    """`arrive` takes the callback's query, and gives the server and the code to show."""

    def callback(query: str) -> WebPage:
        try:
            server, code = arrive(query)
        except SignInError as error:
            return _page(phrase("Not connected"), str(error), HTTPStatus.BAD_REQUEST)
        except StoreError:
            advice = phrase("The bot cannot reach its database. Reload this page in a minute.")
            return _page(phrase("Not connected yet"), advice, HTTPStatus.SERVICE_UNAVAILABLE)
        advice = phrase(
            "To connect {server}, enter this code in Slack, in the form where you opened the link.",
            server=server.name,
        )
        markup = f"<p><code>{escape(code)}</code></p><p>{translate(_WARNING)}</p>"
        return _page(phrase("One more step"), advice, markup=markup)

    return {
        CALLBACK_PATH: callback,
        CLIENT_PATH: lambda _: WebPage(site.client_document(), content_type="application/json"),
    }


def loopback_routes(deliver: Callable[[str], None]) -> Routes:
    """For the terminal. A browser that reaches it is on the person's own machine, so it needs no code."""

    def callback(query: str) -> WebPage:
        deliver(f"{CALLBACK_PATH}?{query}")
        advice = phrase("You can close this page. The terminal says how it went.")
        return _page(phrase("Back to the terminal"), advice)

    return {CALLBACK_PATH: callback}


def _page(title: str, text: str, status: HTTPStatus = HTTPStatus.OK, markup: str = "") -> WebPage:
    """`text` is escaped. `markup` follows it as it is."""
    title, body = translate(title), f"<p>{escape(translate(text))}</p>{markup}"
    return WebPage(
        f'<!doctype html><html lang="{current_language()}"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{title} · Collmbo</title><style>{_STYLE}</style><main><h1>{title}</h1>{body}</main></html>",
        status,
        "text/html; charset=utf-8",
    )
