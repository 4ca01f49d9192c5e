#!/bin/sh
# Arguments: TOOLS COMMAND... Runs as root, as the first process of new namespaces. Starts a container engine
# that keeps everything in memory, gives it stand-ins for the official images, and runs the command.
tools=$1
shift
ip link set lo up
mkdir -p /var/lib/containers
for folder in /run /var/lib/containers; do mount -t tmpfs tmpfs "$folder"; done
mkdir /run/rig
cd /run/rig || exit

cat >containers.conf <<END
[containers]
default_ulimits = ["nofile=20000:20000", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
[network]
network_backend = "netavark"
network_config_dir = "/run/rig/networks"
END
export CONTAINERS_CONF="$PWD/containers.conf" DOCKER_HOST=unix:///run/rig/engine.sock HOME="$PWD" TMPDIR="$PWD"

# Debian's PostgreSQL and NATS and conda-forge's Caddy, in one layer.
postgres=$(find /usr/lib/postgresql -mindepth 1 -maxdepth 1 | sort | tail -n 1)
mkdir -p layer/usr/local/bin
cp "$tools/bin/caddy" /usr/sbin/nats-server layer/usr/local/bin
# shellcheck disable=SC2046
cp -rL --parents "$postgres" /usr/share/postgresql /usr/share/zoneinfo/UTC \
  $(ldd "$postgres"/bin/* | awk '$2 == "=>" { print "/usr" $3 }' | sed 's|^/usr/usr|/usr|' | sort -u) layer

# What the official image's entrypoint does with the variables that the compose file sets.
cat >layer/usr/local/bin/start-postgres <<'END'
#!/bin/sh -e
as_postgres="setpriv --reuid 999 --regid 999 --clear-groups"
[ "$1" = postgres ] || exec "$@"
if [ ! -d "$PGDATA" ]; then
  install -d -o 999 -g 999 -m 700 "$PGDATA"
  $as_postgres initdb --no-sync -E UTF8 -U "$POSTGRES_USER" --pwfile "$POSTGRES_PASSWORD_FILE" --auth-local trust
  echo "CREATE DATABASE $POSTGRES_USER" | $as_postgres postgres --single postgres
  echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
  echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
fi
exec $as_postgres "$@"
END
chmod +x layer/usr/local/bin/start-postgres

debian=docker.io/library/debian:bookworm-slim
tar -C "$tools/debian" -c . | podman import -q - "$debian"
stand_in() { printf 'FROM %s\n%s\n' "$debian" "$2" | podman build -q --layers --network=host -t "docker.io/library/$1" -f - layer; }
programs="COPY usr /usr"
stand_in nats:2-alpine "$programs"
stand_in caddy:2 "$programs
ENV XDG_DATA_HOME=/data
CMD [\"caddy\", \"run\", \"--config\", \"/etc/caddy/Caddyfile\"]"
stand_in postgres:18 "$programs
RUN useradd -u 999 postgres && install -d -o 999 /run/postgresql
ENV PATH=$postgres/bin:/usr/local/bin:/usr/bin:/bin PGDATA=/var/lib/postgresql/18/docker
STOPSIGNAL SIGINT
ENTRYPOINT [\"start-postgres\"]"

podman system service -t 0 "$DOCKER_HOST" 2>engine.log &
until [ -S engine.sock ]; do sleep 0.1; done
# Podman leaves the timing of health checks to systemd.
while sleep 0.5; do
  for container in $(podman ps -q --filter health=starting); do podman healthcheck run "$container" || true; done
done >/dev/null 2>&1 &

"$@"
exit $?
