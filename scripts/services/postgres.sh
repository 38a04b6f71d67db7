# shellcheck shell=bash
# Debian's PostgreSQL.

start_postgres() {
  local folder=$1 port=$((15432 + PORT_OFFSET)) programs password as_owner=()
  programs=$(dirname "$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort --version-sort | tail -n 1)")
  password=$(new_password)
  local own=$folder/own # All that the server's account may touch.
  mkdir "$own"
  cp "$STATE"/tls/{ca.pem,server.pem,server.key} "$own"
  echo "$password" >"$own/password"
  if ((EUID == 0)); then # PostgreSQL refuses to run as root.
    chmod 711 "$folder"
    chown -R postgres: "$own"
    as_owner=(setpriv --reuid=postgres --regid=postgres --clear-groups)
  fi
  cd "$own" || return

  "${as_owner[@]}" "$programs/initdb" --pgdata="$own/data" --username=etl --pwfile="$own/password" \
    --auth=scram-sha-256 --encoding=UTF8 --locale=C.UTF-8 --no-sync --no-instructions
  "${as_owner[@]}" "$programs/postgres" --single -F -D "$own/data" postgres <<<'CREATE DATABASE etl'
  launch "$folder" QUIT "ready to accept connections" "${as_owner[@]}" "$programs/postgres" -D "$own/data" \
    --listen_addresses=127.0.0.1 --port=$port --unix_socket_directories= --max_connections=200 \
    --shared_buffers=1GB --max_wal_size=4GB \
    --ssl=on --ssl_ca_file="$own/ca.pem" --ssl_cert_file="$own/server.pem" --ssl_key_file="$own/server.key"
  exports POSTGRES_URL="jdbc:postgresql://127.0.0.1:$port/etl" POSTGRES_USER=etl POSTGRES_PASSWORD="$password" \
    >"$folder/env"
}
