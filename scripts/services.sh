#!/usr/bin/env bash
# ./dev services up [NAME...] | down | env | kill NAME | stop NAME | start NAME
#
# A server NAME is a function start_NAME in services/, called with its own empty folder, and all checkouts of one user
# share the servers. A folder holds:
#   log       what the server prints
#   process   its pid, its start time and the signal that ends it
#   launch    the arguments that it was launched with, each ended by a zero byte
#   env       the export lines of its address, written once it is ready; env.more, those of its other listeners
source "$(dirname "$0")/common.sh"

# Not under the home folder, which the account that runs PostgreSQL for root cannot enter.
STATE=$(realpath --canonicalize-missing --no-symlinks "${ETL_SERVICES_DIR:-/var/tmp/etl-engine-services-$UID}")
PORT_OFFSET=${ETL_PORT_OFFSET:-0}
SERVERS=(kafka mysql mariadb postgres flink seaweedfs hadoop)
START_TIMEOUT_SECONDS=180

source scripts/services/tls.sh
source scripts/services/kafka.sh
source scripts/services/mysql.sh
source scripts/services/postgres.sh
source scripts/services/seaweedfs.sh
source scripts/services/hadoop.sh
source scripts/services/flink.sh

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
  local folder=$1 signal=$2 ready_text=$3 deadline=$((SECONDS + START_TIMEOUT_SECONDS)) old_bytes
  printf '%s\0' "${@:2}" >"$folder/launch"
  old_bytes=$(stat --format=%s "$folder/log")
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
  until grep -qF "$ready_text" <(tail --bytes="+$((old_bytes + 1))" "$folder/log"); do
    is_alive "$folder" || die "the server ended while starting"
    ((SECONDS < deadline)) || die "the server was not ready after $START_TIMEOUT_SECONDS seconds"
    sleep 0.1
  done
}

# exports NAME=VALUE...: prints export lines.
exports() {
  local pair
  for pair; do printf 'export %s=%q\n' "${pair%%=*}" "${pair#*=}"; done
}

# end_server FOLDER [SIGNAL]: ends the folder's server, if it still runs, by default with its own signal.
end_server() {
  local pid signal
  is_alive "$1" || return 0
  read -r pid _ signal <"$1/process"
  kill -s "${2:-$signal}" "$pid"
  while is_alive "$1"; do sleep 0.05; done
}

# kill_server FOLDER: gives neither the server nor its children, such as PostgreSQL's sessions, a chance to tidy up.
kill_server() {
  local pid child children
  is_alive "$1" || return 0
  read -r pid _ <"$1/process"
  kill -s STOP "$pid" # So that it has no more children, and the pids of those that end stay theirs.
  read -ra children <<<"$(cat "/proc/$pid/task/"*/children 2>/dev/null)"
  for child in "${children[@]}"; do
    kill -s KILL "$child"
    while start_time "$child" >/dev/null; do sleep 0.01; done
  done
  end_server "$1" KILL
}

# start_again FOLDER: starts a server on the data that it left.
start_again() {
  local pid arguments deadline=$((SECONDS + START_TIMEOUT_SECONDS))
  is_alive "$1" && return
  read -r pid _ <"$1/process"
  # The servers take the pid in their lock files for a live one until it has been reaped.
  while [[ -e /proc/$pid ]] && ! start_time "$pid" >/dev/null && ((SECONDS < deadline)); do sleep 0.05; done
  if [[ -e $1/server.properties ]]; then # A broker is let in only once the session of its last run has timed out.
    sed --in-place '/^broker\.\(session\.timeout\|heartbeat\.interval\)\.ms=/d' "$1/server.properties"
    printf '%s\n' broker.session.timeout.ms=2500 broker.heartbeat.interval.ms=200 >>"$1/server.properties"
  fi
  mapfile -d '' arguments <"$1/launch"
  launch "$1" "${arguments[@]}"
}

# remove FOLDER: ends the folder's server and deletes its data.
remove() {
  end_server "$1"
  rm -rf "$1"
}

new_password() { openssl rand -hex 12; }

# Holds off the other commands that start or end servers until this script ends.
lock_state() {
  mkdir -p "$STATE"
  [[ -O $STATE && ! -L $STATE ]] || die "$STATE is not your folder; set ETL_SERVICES_DIR to another place"
  chmod 711 "$STATE"
  exec 8>"$STATE/lock"
  flock 8
}

require_server() { [[ " ${SERVERS[*]} " == *" $1 "* ]] || die "there is no server \"$1\"; there are: ${SERVERS[*]}"; }

up() {
  local name status=0 wanted=(kafka mariadb postgres)
  local -A starting=()
  if has_real_mysql; then wanted+=(mysql); fi
  if (($#)); then wanted=("$@"); fi
  for name in "${wanted[@]}"; do require_server "$name"; done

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

# control kill|stop|start NAME: ends one server or starts it again. Its data and its address stay.
control() {
  local folder=$STATE/$2
  require_server "$2"
  lock_state
  [[ -e $folder/env && -e $folder/launch ]] || die "$2 has not been set up; do that with: ./dev services up"
  case $1 in
    kill) kill_server "$folder" ;;
    stop) end_server "$folder" TERM ;;
    start) start_again "$folder" ;;
  esac
}

case ${1:-}/$# in
  up/*) up "${@:2}" ;;
  down/1) down ;;
  env/1) print_env ;;
  kill/2 | stop/2 | start/2) control "$@" ;;
  *) die "usage: ./dev services up [NAME...] | down | env | kill NAME | stop NAME | start NAME" ;;
esac
