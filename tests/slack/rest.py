"""For tests that share a running bot."""

import sqlite3
from contextlib import closing

_AT_WORK = "SELECT id FROM turns WHERE state = 'running' OR due_at <= strftime('%s', 'now') + 1"


def at_rest(slack, bot):
    """Wait until every message is stored, and each turn is over or waits for a person.

    An answer shows before its turn has ended, and a turn that outlived its test would take the next one's script.
    """

    def resting():
        if any(delivery.kind == "events_api" for delivery in list(slack.sockets.pending)):
            return False
        with closing(sqlite3.connect(bot.folder / ".collmbo/collmbo.db", timeout=30)) as store:
            return not store.execute(_AT_WORK).fetchall()

    slack.wait_for(resting, what="the bot to come to rest", every=0.01)
