"""What the features add to the database, for tests that open one without an App."""

from collmbo_bot.app import load_features

MIGRATIONS = {each.name: each.migrations() for each in load_features()}
RETENTION = [table for each in load_features() for table in each.retention()]


def tables_of_later_features():
    """Return the names of the tables that the features' own migrations make."""
    return {
        table.owner.table.name for each in load_features() if each.migrations() for table in each.retention()
    }
