# Postgres, the server and its workers, reachable from this machine only. See docs/deployment.md.
#
#   export POSTGRES_PASSWORD=… LONGHAUL_API_TOKEN=… LONGHAUL_MODEL=… OPENAI_API_KEY=…
#   docker compose up --detach --wait --scale worker=3
#
# For the database alone: docker compose up --detach --wait postgres
x-longhaul: &longhaul
  build: .
  restart: unless-stopped
  init: true
  environment: &environment
    LONGHAUL_DATABASE_URL: postgres://longhaul:${POSTGRES_PASSWORD:-longhaul}@postgres:5432/longhaul
    LONGHAUL_MODEL: ${LONGHAUL_MODEL:-}
    OPENAI_BASE_URL: ${OPENAI_BASE_URL:-}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    GEMINI_API_KEY: ${GEMINI_API_KEY:-}
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-}
  volumes:
    - home:/data
    - workspaces:/workspaces
  # Docker's default profiles forbid the namespaces that bubblewrap needs. With them, commands would run unsandboxed
  # beside the process that holds the keys.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  cap_drop: [ALL]
  depends_on:
    postgres: { condition: service_healthy }

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: longhaul
      POSTGRES_DB: longhaul
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-longhaul}
    ports:
      # Not 5432, which a project's own database often has.
      - 127.0.0.1:5433:5432
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, longhaul]
      interval: 2s
      retries: 30

  server:
    <<: *longhaul
    command: [serve, --host, 0.0.0.0, --workers, "0", --allow-workspace, /workspaces]
    environment:
      <<: *environment
      # The server does not start without it.
      LONGHAUL_API_TOKEN: ${LONGHAUL_API_TOKEN:-}
    ports:
      - 127.0.0.1:2024:2024
    healthcheck:
      test: [CMD, node, --eval, "fetch('http://127.0.0.1:2024/ok').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *longhaul
    command: [worker]
    # As long as a command may run by default, so that a worker can finish it and hand the thread on.
    stop_grace_period: 10m
    healthcheck:
      test: [CMD, longhaul, worker, --check]
      interval: 30s
      start_period: 30s

volumes:
  data:
  home:
  workspaces:
