# Adds a second gateway and NATS: docker compose -f compose.yaml -f compose.replicas.yaml up
# The gateways are two services, so that each can be replaced while the other serves.

x-replica: &replica
  environment:
    LONGARM_NATS_URL_FILE: /secrets/nats-url
  depends_on:
    nats: { condition: service_healthy }

services:
  gateway: *replica

  gateway-2:
    <<: *replica
    extends: { file: compose.yaml, service: gateway }
    build: !reset null
    pull_policy: never

  nats:
    image: nats:2-alpine
    command: [nats-server, --config, /secrets/nats.conf]
    user: "65534"
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    volumes:
      - secrets:/secrets:ro
    networks: [private]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 3s
    depends_on:
      secrets: { condition: service_completed_successfully }

  caddy:
    environment:
      LONGARM_UPSTREAMS: gateway:8750 gateway-2:8750
