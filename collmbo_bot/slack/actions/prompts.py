"""Servers' prompts: listed by the slash command, filled in with a form, and posted as a person's request.

The turn starts when Slack delivers that post back as an event, as with any other message.
Only an event tells whether the channel is shared with another organisation.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace

from slack_bolt import Ack, App
from slack_sdk.errors import SlackClientError

from collmbo_bot.core.forms import write_field
from collmbo_bot.core.secrets import Secrets
from collmbo_bot.core.toolbox import ServerPrompt, Toolbox
from collmbo_bot.core.tools import Json, Outcome
from collmbo_bot.locales.phrases import phrase
from collmbo_bot.slack.actions.clicks import Click, EphemeralMessages
from collmbo_bot.slack.actions.commands import Invocation, Subcommand
from collmbo_bot.slack.inbound.messages import LEAD_IN, PROMPT
from collmbo_bot.slack.lookups import cause, direct_channel, look_up
from collmbo_bot.slack.people.access_check import AccessCheck
from collmbo_bot.slack.views import forms
from collmbo_bot.slack.views.blocks import (
    button,
    clip,
    escape,
    form,
    note_modal,
    paragraph,
    pieces,
    plain,
    user,
)
from collmbo_bot.slack.views.cards import Card

START = "start-prompt"
FORM = "prompt"

MAX_LISTED = 25
MESSAGE_TEXT = 10_000
MAX_PROMPT = 100_000

NOT_HERE = phrase(
    "I can't follow this conversation. Invite me to the channel, or start the prompt in a DM with me."
)
IN_DM = phrase("This prompt comes from your own account, so I have started it in our DM.")
GONE = phrase("That prompt is no longer offered. List the prompts again.")


@dataclass(frozen=True)
class PromptActions:
    """Lists servers' prompts and starts them."""

    toolbox: Callable[[], Toolbox]
    access_check: AccessCheck
    ephemerals: EphemeralMessages
    secrets: Secrets

    @property
    def subcommand(self) -> Subcommand:
        summary = phrase("List servers' prompts. Add a word to search.")
        return Subcommand("prompts", summary, self._list, control=False)

    def listen(self, app: App) -> None:
        app.action(START)(self._clicked)
        app.view_submission(FORM)(self._submitted)

    def _list(self, asked: Invocation) -> Card:
        found = [
            prompt
            for prompt in self.toolbox().prompts(asked.person.id)
            if asked.text.casefold() in f"{_title(prompt)} {prompt.form.message}".casefold()
        ]
        if not found:
            return Card(
                phrase("No prompt matches.") if asked.text else phrase("No connected server offers prompts."),
                [],
            )
        blocks = [prompt_row(prompt) for prompt in found[:MAX_LISTED]]
        if more := len(found) - len(blocks):
            blocks.append(
                paragraph(
                    phrase(
                        "And {more} more. Search with: {command} prompts WORD",
                        more=more,
                        command=asked.command,
                    )
                )
            )
        return Card(phrase("Prompts"), blocks)

    def _find(self, click: Click) -> ServerPrompt | None:
        return next(
            (prompt for prompt in self.toolbox().prompts(click.user) if _id(prompt) == click.value), None
        )

    def _clicked(self, click: Click) -> None:
        self.ephemerals.expect_modal(click)
        if (prompt := self._find(click)) is None:
            self.ephemerals.tell(click, GONE)
        elif not prompt.form.fields:
            self.ephemerals.dismiss(click, phrase("The prompt is starting. You can close this."))
            self.ephemerals.background_tasks.run(self._start, click, prompt, {})
        elif not forms.fits(prompt.form.fields):
            self.ephemerals.tell(click, forms.TOO_LARGE)
        else:
            blocks = [paragraph(prompt.form.message or _title(prompt)), *forms.inputs(prompt.form.fields)]
            state = json.dumps(asdict(replace(click, trigger="")))
            self.ephemerals.show(click, form(prompt.name, blocks, FORM, state, phrase("Start")))

    def _submitted(self, ack: Ack, view: Json) -> None:
        click = Click(**json.loads(view["private_metadata"]))
        if (prompt := self._find(click)) is None:
            ack(response_action="update", view=note_modal(phrase("Prompt"), GONE))
            return
        values, errors = forms.filled_in(prompt.form.fields, view)
        if errors:
            ack(response_action="errors", errors=errors)
            return
        self.ephemerals.background_tasks.run(
            self._start, click, prompt, {name: write_field(v) for name, v in values.items()}
        )

    def _start(self, click: Click, prompt: ServerPrompt, arguments: Mapping[str, str]) -> None:
        try:
            problem = self._post(click, prompt, arguments)
        except SlackClientError as error:
            deaf = cause(error) in ("not_in_channel", "channel_not_found", "missing_scope")
            problem = (
                NOT_HERE if deaf else phrase("The prompt could not be posted. ({cause})", cause=cause(error))
            )
        if problem:
            self.ephemerals.tell(click, problem)

    def _post(self, click: Click, prompt: ServerPrompt, arguments: Mapping[str, str]) -> str | None:
        """What to tell the person, if anything."""
        access_result = self.access_check.admit_click(click)
        if access_result.refusal or access_result.doubt:
            return access_result.refusal or phrase(
                "{doubt}, so I can't start a prompt for you.", doubt=access_result.doubt
            )
        channel = click.channel
        if prompt.private:
            channel = direct_channel(self.ephemerals.client, click.user)
        # The bot may be able to post where it hears nothing. This fails there.
        look_up(self.ephemerals.client, "conversations.history", channel=channel, limit=1)
        result = self.toolbox().expand(prompt, arguments, click.user)
        if result.outcome is not Outcome.OK:
            said = self.secrets.scrub(result.text)
            return phrase("The server could not give the prompt: {text}", text=clip(said, 500))
        if not 0 < len(text := self.secrets.mask(result.text).strip()) <= MAX_PROMPT:
            return phrase(
                "The prompt has {count} characters. I can post from 1 to {max_prompt}.",
                count=f"{len(text):,}",
                max_prompt=f"{MAX_PROMPT:,}",
            )
        parts, thread = pieces(text, MESSAGE_TEXT), None
        for number, part in enumerate(parts, start=1):
            heading = paragraph(user(click.user), phrase(" started {title}", title=_title(prompt)))
            tag = f"{PROMPT if number == len(parts) else LEAD_IN} {click.user}"
            posted = self.ephemerals.client.chat_postMessage(
                channel=channel,
                thread_ts=thread,
                text=escape(phrase("Prompt: {title}", title=_title(prompt))),
                blocks=[heading | {"block_id": tag}, *map(paragraph, pieces(part))],
                unfurl_links=False,
                unfurl_media=False,
            )
            thread = thread or posted["ts"]
        return None if channel == click.channel else IN_DM


def _id(prompt: ServerPrompt) -> str:
    """Short enough for a button, and changes with the form, whose inputs go by position."""
    names = [prompt.server.identity, prompt.name, *(field.name for field in prompt.form.fields)]
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()


def _title(prompt: ServerPrompt) -> str:
    return clip(f"{prompt.server.name} / {prompt.name}", 150)


def prompt_row(prompt: ServerPrompt) -> Json:
    text = plain(f"{_title(prompt)}\n{prompt.form.message}", 300)
    return {"type": "section", "text": text, "accessory": button(phrase("Start"), START, _id(prompt))}
