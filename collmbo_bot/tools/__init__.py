"""Every tool that the model can call. Start at `toolbox`.

- `config*` read which servers there are.
- `client/` speaks MCP with one server, and `auth` gives its requests their credentials.
- `offer/` decides which tools a round is offered, and under which names.
- `personal*` reach a server as the person who asks.
- `local*` turn the operator's Python functions into tools.
- `results` and `resources` turn what a server holds into text for the model.
"""
