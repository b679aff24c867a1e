FROM python:3.12-slim-trixie AS build
ENV UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy
# The date freezes what the three programs depend on.
ENV UV_TOOL_DIR=/opt/servers/lib UV_TOOL_BIN_DIR=/opt/servers/bin UV_EXCLUDE_NEWER=2027-01-01
RUN pip install --no-cache-dir --target /opt/uv uv==0.14.0
# An environment each, because they need different releases of the MCP SDK.
RUN /opt/uv/bin/uv tool install mcp-proxy==0.13.0 --with 'mcp<2' \
    && /opt/uv/bin/uv tool install mcp-server-fetch==2026.10.24 \
    && /opt/uv/bin/uv tool install awslabs.aws-documentation-mcp-server==1.2.3

FROM python:3.12-slim-trixie AS sidecar
RUN useradd --create-home --uid 10001 sidecar
COPY --from=build /opt/servers /opt/servers
ENV PATH=/opt/servers/bin:$PATH
WORKDIR /app
COPY servers.json health.py ./
USER 10001
ENTRYPOINT ["mcp-proxy", "--stateless", "--port", "8000", "--named-server-config", "servers.json", "--log-level", "WARNING"]
