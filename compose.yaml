# The bot and the mcp-proxy sidecar on one machine. Fill in .env, then: docker compose up --build --detach
name: collmbo

# A proxy and a certificate file that .env or the shell names go to both containers.
x-network: &network
  HTTP_PROXY: ${HTTP_PROXY:-${http_proxy:-}}
  HTTPS_PROXY: ${HTTPS_PROXY:-${https_proxy:-${HTTP_PROXY:-${http_proxy:-}}}}
  NO_PROXY: localhost,127.0.0.1,mcp-proxy,${NO_PROXY:-${no_proxy:-}}
  SSL_CERT_FILE: ${SSL_CERT_FILE:+/etc/collmbo-ca.pem}
x-certificates: &certificates
  type: bind
  source: ${SSL_CERT_FILE:-/dev/null}
  target: /etc/collmbo-ca.pem
  read_only: true

services:
  bot:
    build: .
    env_file: .env
    environment:
      <<: *network
      MCP_SERVER_URL: ${MCP_SERVER_URL:-http://mcp-proxy:8000/servers/fetch/mcp|http://mcp-proxy:8000/servers/aws-docs/mcp}
      MCP_READ_ONLY_TOOLS: aws-docs/* ${MCP_READ_ONLY_TOOLS:-}
      PORT: "8080"
    volumes:
      - state:/app/.collmbo
      - *certificates
    depends_on:
      mcp-proxy:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8080/readyz')"]
      start_period: 60s
    stop_grace_period: 120s
    restart: unless-stopped
    cap_drop: [ALL]

  mcp-proxy:
    build: ecs/sidecar
    # Only the bot can reach it: no port is published.
    command: [--host, 0.0.0.0, --pass-environment]
    environment: *network
    volumes: [*certificates]
    init: true
    healthcheck:
      test: [CMD, python, health.py, "http://127.0.0.1:8000/status"]
      start_period: 60s
    restart: unless-stopped
    cap_drop: [ALL]

volumes:
  state:
