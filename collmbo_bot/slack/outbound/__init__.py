"""Events become Slack messages: a pure picture of the reply, and the calls that move Slack towards it."""
