"""Real MCP servers, built on the SDK, that tests script: `scripted` over HTTP, `resident` over stdio."""
