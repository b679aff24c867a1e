"""`collmbo manifest`: prints what Slack needs to create the app."""

import json
import sys
from typing import Annotated

from typer import Option

from collmbo_bot.app import load_features, slack_scopes
from collmbo_bot.slack.manifest import creation_link, manifest


def show(
    agent: Annotated[bool, Option(help="Declare an agent app, with Slack's assistant pane.")] = False,
) -> None:
    features = load_features()
    events = [event for each in features for event in each.events]
    filled = manifest(agent=agent, scopes=slack_scopes(features), events=events)
    print(json.dumps(filled, indent=2))
    print(f"\nCreate the app from it:\n{creation_link(filled)}", file=sys.stderr)
