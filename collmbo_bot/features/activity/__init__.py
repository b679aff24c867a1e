"""Activity: what a turn did and cost, people's feedback on it, and the totals of usage."""

from __future__ import annotations

from typing import TYPE_CHECKING

from collmbo_bot.features.feature import SlackFeature

if TYPE_CHECKING:
    from collmbo_bot.slack.bot import SlackBot, SlackViews
    from collmbo_bot.slack.live.samples import Samples


class ActivityFeature(SlackFeature):
    """Shows it in Slack. The engine records it with each round, so its tables are the store's own."""

    name = "activity"

    def slack_views(self, slack: SlackBot) -> SlackViews:
        from collmbo_bot.features.activity.slack import ActivityActions
        from collmbo_bot.features.activity.sums import UsageSums

        app, sums = self.app, UsageSums(self.app.database)
        return ActivityActions(app.database, slack, app.secrets, lambda: app.policy.timezone, sums).views()

    @classmethod
    def slack_samples(cls, user: str, channel: str) -> Samples:
        from collmbo_bot.features.activity.views import samples

        return samples(user, channel)
