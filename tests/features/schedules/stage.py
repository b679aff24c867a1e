from datetime import UTC, datetime


def far_hour():
    """In UTC: a schedule for that hour never comes due by itself while the tests run."""
    return (datetime.now(UTC).hour + 12) % 24
