"""Looking at a running `collmbo run` from outside, as an operator does."""

import sqlite3
from contextlib import closing

import httpx


def get(bot, path):
    return httpx.get(f"http://127.0.0.1:{bot.env['PORT']}{path}", timeout=30, trust_env=False)


def sqlite(bot):
    path = bot.env["DATABASE_URL"].removeprefix("sqlite:///")
    return closing(sqlite3.connect(path, isolation_level=None, timeout=30))


def sql(bot, statement):
    with sqlite(bot) as connection:
        return connection.execute(statement).fetchall()


def said(thread):
    return "\n".join(message.full_text for message in thread.bot_messages)


def wait_until_done(slack, bot):
    slack.wait_until_acknowledged()
    slack.wait_for(
        lambda: not sql(bot, "SELECT id FROM turns WHERE state != 'done'"), what="every turn's end"
    )
