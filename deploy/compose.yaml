# A gateway, PostgreSQL, and Caddy for HTTPS. Set LONGARM_DOMAIN in .env, run `docker compose up`,
# and open the link in the log. More in docs/self-hosting.md.
name: longarm

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

services:
  secrets:
    image: postgres:18
    entrypoint: [sh, /generate-secrets.sh]
    network_mode: none
    volumes:
      - ./generate-secrets.sh:/generate-secrets.sh:ro,z
      - secrets:/secrets

  postgres:
    <<: *service
    image: postgres:18
    # Statements and their errors can quote users' text, so they stay out of the log.
    command: [postgres, -c, log_min_messages=log, -c, log_min_error_statement=panic, -c, jit=off]
    environment:
      POSTGRES_USER: longarm
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes:
      - database:/var/lib/postgresql
      - secrets:/secrets:ro
    networks: [private]
    healthcheck:
      # Over TCP, which the server that runs during the first set-up does not answer.
      test: [CMD, pg_isready, --quiet, --host=127.0.0.1, --username=longarm]
      interval: 3s
      retries: 40
    depends_on:
      secrets: { condition: service_completed_successfully }

  gateway:
    <<: *service
    image: longarm:local
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file:
      - { path: .env, required: false }
    environment:
      LONGARM_PUBLIC_URL: https://${LONGARM_DOMAIN:?set it to this server's name in deploy/.env}
      LONGARM_DATABASE_URL_FILE: /secrets/database-url
      LONGARM_FIRST_ACCOUNT: ${LONGARM_FIRST_ACCOUNT:-owner}
      LONGARM_PREVIEW_PORTS: 8443,8444,8445,8446
      LONGARM_LOG_CALLS: ${LONGARM_LOG_CALLS:-true}
      # The gateway publishes no port, so Caddy is the only client that it has.
      LONGARM_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    volumes:
      - secrets:/secrets:ro
    networks: [default, private]
    read_only: true
    cap_drop: [ALL]
    healthcheck:
      test: [CMD, longarm, ready]
      interval: 5s
      retries: 24
    depends_on:
      postgres: { condition: service_healthy }

  caddy:
    <<: *service
    image: caddy:2
    environment:
      LONGARM_DOMAIN: ${LONGARM_DOMAIN}
      LONGARM_PREVIEW_SITES: ${LONGARM_DOMAIN}:8443 ${LONGARM_DOMAIN}:8444 ${LONGARM_DOMAIN}:8445 ${LONGARM_DOMAIN}:8446
    ports: ["80:80", "443:443", "8443-8446:8443-8446"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro,z
      - certificates:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:2019/config/"]
      interval: 5s
    depends_on: [gateway]

networks:
  private:
    internal: true

volumes:
  certificates:
  database:
  secrets:
