"""The Slack surface. Only this package imports Slack's libraries."""
