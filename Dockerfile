FROM python:3.11-slim AS build
WORKDIR /src
COPY requirements.lock .
RUN python -m venv /opt/popcorn-bot \
    && /opt/popcorn-bot/bin/pip install --no-cache-dir --no-deps --requirement requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY bot bot
COPY cogs cogs
RUN /opt/popcorn-bot/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-cjk \
    && rm -r /var/lib/apt/lists/*
RUN useradd --create-home --uid 10001 popcorn-bot \
    && install --directory --owner popcorn-bot --mode 0700 /data
COPY --from=build /opt/popcorn-bot /opt/popcorn-bot
ENV PATH=/opt/popcorn-bot/bin:$PATH \
    POPCORN_BOT_DATA_DIR=/data \
    POPCORN_BOT_HEALTH_PORT=8080
USER popcorn-bot
VOLUME /data
HEALTHCHECK --start-period=30s --timeout=10s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['POPCORN_BOT_HEALTH_PORT'])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["popcorn-bot"]
