# A Postgres server for Longhaul, reachable from this machine only.
#
#   export POSTGRES_PASSWORD=choose-one
#   docker compose up --detach --wait
#   export LONGHAUL_DATABASE_URL=postgres://longhaul:$POSTGRES_PASSWORD@127.0.0.1:5433/longhaul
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

volumes:
  data:
