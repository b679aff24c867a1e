"""`collmbo erase`: deletes what is stored about one person."""

from typing import Annotated

from typer import Argument

from collmbo_bot.app import App
from collmbo_bot.commands.options import member_id
from collmbo_bot.settings import SetupError
from collmbo_bot.store import retention
from collmbo_bot.store.accounts import AttemptStore, CredentialStore


def erase(app: App, person: Annotated[str, Argument(help="A Slack member id, such as U012AB3CD.")]) -> None:
    person = member_id(person)
    if not retention.knows(app.database, person, app.retention):
        raise SetupError(
            f"Nothing is stored about {person}, so nothing was erased. Check the id, and DATABASE_URL."
        )
    if retention.is_writing(app.database, person):
        raise SetupError(
            f"A write by {person} is in flight, and its outcome would be lost. Nothing was erased: try again shortly."
        )
    # Erasing alone would leave the grants standing at their servers.
    for identity in AttemptStore(app.database, app.vault).unfinished(person):
        app.accounts.abandon(person, identity)
    for identity in CredentialStore(app.database, app.vault).sessions(person):
        if not app.credential_manager.disconnect(person, identity):
            print(f"{identity.rpartition('#')[0]} did not confirm a revocation. They should revoke it there.")
    # The turns first, or one of them could add a receipt afterwards.
    turns = retention.erase(app.database, person, app.receipts.close_turns, app.retention)
    receipts = app.receipts.erase(person)
    print(f"Erased {person}. Turns: {turns}. Receipts with a part of theirs: {receipts}.")
    if not app.database.empty_log():
        print(
            "Another process is reading the database, so old pages stay in its -wal file until the bot restarts."
        )
