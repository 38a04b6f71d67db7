#!/usr/bin/env bash
# ./dev services up|down|env
#
# A server NAME is a function start_NAME in services/, called with its own empty folder, and all checkouts of one user
# share the servers. A folder holds:
#   log       what the server prints
#   process   its pid, its start time and the signal that ends it
#   env       the export lines of its address, written once it is ready; env.more, those of its other listeners
source "$(dirname "$0")/common.sh"

# Not under the home folder, which the account that runs PostgreSQL for root cannot enter.
STATE=$(realpath --canonicalize-missing --no-symlinks "${ETL_SERVICES_DIR:-/var/tmp/etl-engine-services-$UID}")
PORT_OFFSET=${ETL_PORT_OFFSET:-0}
SERVERS=(kafka mysql mariadb postgres)
START_TIMEOUT_SECONDS=180

source scripts/services/tls.sh
source scripts/services/kafka.sh
source scripts/services/mysql.sh
source scripts/services/postgres.sh

# start_time PID: prints when the process started, which tells it from a later one with its pid. Fails if it has ended.
start_time() {
  local stat fields
  { stat=$(<"/proc/$1/stat"); } 2>/dev/null || return
  read -ra fields <<<"${stat##*) }"
  [[ ${fields[0]} != Z ]] && echo "${fields[19]}"
}

is_alive() {
  local pid started
  [[ -s $1/process ]] && read -r pid started _ <"$1/process" && [[ $(start_time "$pid") == "$started" ]]
}

is_ready() { [[ -e $1/env ]] && is_alive "$1"; }

# launch FOLDER STOP_SIGNAL READY_TEXT COMMAND...: starts a server, and waits until its log has the text.
launch() {
  local folder=$1 signal=$2 ready_text=$3 deadline=$((SECONDS + START_TIMEOUT_SECONDS))
  (
    # A server must not keep its caller's locks and pipes open.
    for path in "/proc/$BASHPID/fd/"*; do
      descriptor=${path##*/}
      ((descriptor <= 2)) || exec {descriptor}>&-
    done
    cd "$folder"
    exec setsid "${@:4}"
  ) </dev/null &>>"$folder/log" &
  echo "$! $(start_time $!) $signal" >"$folder/process"
  until grep -qF "$ready_text" "$folder/log"; do
    is_alive "$folder" || die "the server ended while starting"
    ((SECONDS < deadline)) || die "the server was not ready after $START_TIMEOUT_SECONDS seconds"
    sleep 0.2
  done
}

# exports NAME=VALUE...: prints export lines.
exports() {
  local pair
  for pair; do printf 'export %s=%q\n' "${pair%%=*}" "${pair#*=}"; done
}

# remove FOLDER: ends the folder's server, if it still runs, and deletes its data.
remove() {
  local pid signal
  if is_alive "$1"; then
    read -r pid _ signal <"$1/process"
    kill -s "$signal" "$pid"
    while is_alive "$1"; do sleep 0.1; done
  fi
  rm -rf "$1"
}

new_password() { openssl rand -hex 12; }

# Holds off other `up` and `down` commands until this script ends.
lock_state() {
  mkdir -p "$STATE"
  [[ -O $STATE && ! -L $STATE ]] || die "$STATE is not your folder; set ETL_SERVICES_DIR to another place"
  chmod 711 "$STATE"
  exec 8>"$STATE/lock"
  flock 8
}

up() {
  local name status=0 wanted=(kafka mariadb postgres)
  local -A starting=()
  if has_real_mysql; then wanted+=(mysql); fi

  install_packages services
  lock_state
  umask 077
  [[ -e $STATE/tls/env ]] || create_certificates "$STATE/tls"
  for name in "${wanted[@]}"; do
    is_ready "$STATE/$name" && continue
    remove "$STATE/$name"
    if [[ $name == kafka ]] && ! (umask 022 && install_kafka); then
      say "Kafka could not be downloaded"
      status=$NO_BROKER
      continue
    fi
    say "starting $name"
    mkdir "$STATE/$name"
    "start_$name" "$STATE/$name" &>>"$STATE/$name/log" &
    starting[$name]=$!
  done
  for name in "${!starting[@]}"; do
    wait "${starting[$name]}" && continue
    say "$name did not start; its log ends with:"
    tail -n 20 "$STATE/$name/log" >&2
    status=1
  done
  return "$status"
}

down() {
  local name
  lock_state
  for name in "${SERVERS[@]}"; do remove "$STATE/$name"; done
  rm -rf "$STATE/tls"
}

print_env() {
  local name main=() more=()
  for name in "${SERVERS[@]}"; do
    is_ready "$STATE/$name" || continue
    if [[ $name == mariadb && -e $STATE/mysql ]]; then more+=("$STATE/$name/env"); else main+=("$STATE/$name/env"); fi
    if [[ -e $STATE/$name/env.more ]]; then more+=("$STATE/$name/env.more"); fi
  done
  ((${#main[@]} + ${#more[@]})) || die "no server is up; start them with: ./dev services up"
  cat "${main[@]}" "${more[@]}" "$STATE/tls/env"
}

case $* in
  up) up ;;
  down) down ;;
  env) print_env ;;
  *) die "usage: ./dev services up|down|env" ;;
esac
