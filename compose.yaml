# The bot and the mcp-proxy sidecar on one machine. Fill in .env, then: docker compose up --build --detach
name: collmbo

services:
  bot:
    build: .
    env_file: .env
    environment:
      MCP_SERVER_URL: ${MCP_SERVER_URL:-http://mcp-proxy:8000/servers/fetch/mcp|http://mcp-proxy:8000/servers/aws-docs/mcp}
      MCP_READ_ONLY_TOOLS: aws-docs/* ${MCP_READ_ONLY_TOOLS:-}
      PORT: "8080"
    volumes:
      - state:/app/.collmbo
    depends_on:
      mcp-proxy:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      start_period: 60s
    stop_grace_period: 120s
    restart: unless-stopped
    cap_drop: [ALL]

  mcp-proxy:
    build: ecs/sidecar
    # Only the bot can reach it: no port is published.
    command: [--host, 0.0.0.0]
    init: true
    healthcheck:
      test: [CMD, python, health.py, "http://127.0.0.1:8000/status"]
      start_period: 60s
    restart: unless-stopped
    cap_drop: [ALL]

volumes:
  state:
