FROM python:3.12-slim-trixie AS build
ENV UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_LINK_MODE=copy
RUN pip install --no-cache-dir --target /opt/uv uv==0.14.0
WORKDIR /src
COPY requirements.txt ./
RUN /opt/uv/bin/uv venv /opt/collmbo \
    && /opt/uv/bin/uv pip install --python /opt/collmbo --require-hashes --only-binary :all: -r requirements.txt
# Never loaded: the web pages of LiteLLM's proxy, and Babel's data for languages that we don't speak.
WORKDIR /opt/collmbo/lib/python3.12/site-packages
RUN rm -r litellm/proxy/_experimental/out litellm/proxy/scalar/*.js litellm/proxy/swagger \
    && find babel/locale-data -name '*.dat' ! -name root.dat ! -name 'en*.dat' ! -name 'ja*.dat' -delete
WORKDIR /src
COPY pyproject.toml README.md ./
COPY collmbo_bot collmbo_bot
RUN /opt/uv/bin/uv pip install --python /opt/collmbo --no-deps .

FROM python:3.12-slim-trixie AS bot
# Amazon RDS has certificate authorities of its own. ecs/stack.yaml verifies the database against them.
ADD https://truststore.pki.rds.amazonaws.com/global/global-bundle.pem /etc/ssl/rds.pem
# The base image ships without bytecode, and our user may not write any.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -x 'site-packages|test|idlelib|lib2to3' /usr/local/lib/python3.12 \
    && chmod 644 /etc/ssl/rds.pem \
    && useradd --create-home --uid 10001 collmbo \
    && install --directory --owner collmbo --group collmbo /app/.collmbo
COPY --from=build /opt/uv/bin /opt/uv/bin
COPY --from=build /opt/collmbo /opt/collmbo
ENV PATH=/opt/collmbo/bin:/opt/uv/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /app
USER 10001
# tini reaps what stdio servers leave behind.
ENTRYPOINT ["tini", "--"]
CMD ["collmbo", "run"]

# For servers that start with npx: docker build --target with-node .
FROM bot AS with-node
COPY --from=node:22-trixie-slim /usr/local/bin /opt/node/bin
COPY --from=node:22-trixie-slim /usr/local/lib/node_modules /opt/node/lib/node_modules
ENV PATH=$PATH:/opt/node/bin

FROM bot
