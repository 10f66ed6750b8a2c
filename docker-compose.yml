# isacov on PostgreSQL. It needs two secrets in .env; docs/operation.md shows how to make them.
name: isacov

services:
  isacov:
    build: .
    restart: unless-stopped
    ports:
      - "${ISACOV_PORT:-127.0.0.1:8664}:8664"
    # Any ISACOV_ variable in it reaches the server.
    env_file:
      - path: .env
        required: false
    environment:
      ISACOV_DATABASE: postgres://isacov@postgres/isacov
      PGPASSWORD: "${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}"
      # Stated, since a token that the server made would be printed into the container's log.
      ISACOV_ADMIN_TOKEN: "${ISACOV_ADMIN_TOKEN:?set ISACOV_ADMIN_TOKEN in .env}"
    volumes:
      # For backups that `isacov copy` writes.
      - files:/data
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 30s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: isacov
      POSTGRES_PASSWORD: "${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}"
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, isacov]
      interval: 5s
      retries: 12

volumes:
  files:
  postgres:
