# docker compose up --detach [--scale worker=3]
#
# The first start draws the Redis password and the API key at random, into the `data` volume:
# docker compose exec api cat /data/api-key
# Further NETFIT_* settings go in a file named .env beside this one.

name: netfit

x-netfit: &netfit
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  volumes:
    - data:/data

x-redis-client: &redis-client
  <<: *netfit
  env_file:
    - path: .env
      required: false
  environment:
    NETFIT_REDIS_URL: redis://redis:6379
    NETFIT_REDIS_PASSWORD_FILE: /data/redis-password
    NETFIT_DATA_DIR: /data
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    <<: *netfit
    command: [redis, --host, 0.0.0.0, --port, "6379"]
    environment:
      NETFIT_DATA_DIR: /data
    healthcheck:
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cat /data/redis-password) redis-cli -p 6379 ping | grep -q PONG
      interval: 2s
      start_period: 10m  # a large store takes a while to load

  api:
    <<: *redis-client
    command: [api, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${NETFIT_PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/health/ready", trust_env=False).raise_for_status()
      interval: 10s
      start_period: 3m  # the kernels are compiled again on another kind of processor

  worker:
    <<: *redis-client
    command: [worker]

volumes:
  data:
