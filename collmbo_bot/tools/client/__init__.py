"""Speaks MCP with one server. A call goes down these layers, and each notes in its `RequestRecord` what it saw.

- `requests` sends it once, and `outcomes` reads from those notes whether it ran.
- `connection` lasts as long as the bot, and replaces its session when that breaks.
- `session` drives Strands' client.
- `recording_streams` sees each JSON-RPC message between that client and the transport.
- `transport*` carry the messages, over stdio or through `http_client`.
"""
