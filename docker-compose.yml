# `docker compose up`, then open https://localhost:8443. docs/deployment.md is the guide.
name: nodefit

x-environment: &environment
  DATABASE_URL: postgres://nodefit@db:5432/nodefit
  PGPASSFILE: /secrets/pgpass
  REDIS_URL: redis://redis:6379/0
  NODEFIT_HTTPS: "true"
  NODEFIT_PROXY_COUNT: "1"
  NODEFIT_ALLOWED_HOSTS: ${NODEFIT_DOMAIN:-localhost}
  NODEFIT_REGIONS: ${NODEFIT_REGIONS:-${AWS_REGION:-${AWS_DEFAULT_REGION:-us-east-1}}}

x-app: &app
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env # any other setting
      required: false
  environment: *environment
  volumes:
    - data:/data
    - secrets:/secrets:ro

x-checks: &checks
  interval: 10s
  timeout: 10s
  retries: 5
  start_period: 60s

services:
  web:
    stop_grace_period: 90s # longer than the server gives requests that are under way
    <<: *app
    command: [nodefit, serve] # migrates first
    depends_on:
      db: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *app
    command: [celery, -A, planner.celery, worker, --concurrency=2, --loglevel=INFO]
    environment:
      <<: *environment
      # From your shell, if set there. Only the worker calls AWS.
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
    depends_on:
      web: { condition: service_healthy }
    healthcheck:
      <<: *checks
      interval: 60s
      timeout: 30s
      test: [CMD-SHELL, "celery -A planner.celery inspect ping --timeout 10 --destination celery@$$(hostname)"]

  beat:
    <<: *app
    command: [celery, -A, planner.celery, beat, --loglevel=INFO]
    depends_on:
      web: { condition: service_healthy }
    healthcheck: # beat answers no ping, so this shows only that it can reach the queue
      <<: *checks
      test: [CMD, python, -c, "import os, redis; redis.from_url(os.environ['REDIS_URL']).ping()"]

  secrets: # runs once, so that there is no default password
    build: .
    command: [sh, /opt/nodefit/make-database-password.sh, /secrets]
    network_mode: none
    healthcheck: { disable: true }
    volumes:
      - secrets:/secrets

  db:
    image: postgres:15-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: nodefit
      POSTGRES_PASSWORD_FILE: /secrets/password
    depends_on:
      secrets: { condition: service_completed_successfully }
    volumes:
      - database:/var/lib/postgresql/data
      - secrets:/secrets:ro
    healthcheck:
      <<: *checks
      test: [CMD, pg_isready, --host=127.0.0.1, --username=nodefit] # by TCP, which is off while it sets itself up

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes"]
    volumes:
      - queue:/data
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, ping]

  proxy:
    image: caddy:2-alpine
    restart: unless-stopped
    environment:
      NODEFIT_DOMAIN: ${NODEFIT_DOMAIN:-localhost}
    ports:
      - "${NODEFIT_PUBLISH:-127.0.0.1:8443}:443"
    depends_on:
      web: { condition: service_healthy }
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    healthcheck:
      <<: *checks
      test: [CMD, nc, -z, 127.0.0.1, "443"]

volumes:
  certificates:
  data:
  database:
  queue:
  secrets:
