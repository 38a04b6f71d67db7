#!/usr/bin/env bash
# flink-cluster.sh CLASS_PATH REST_PORT: runs the processes of a cluster by the config.yaml in the working directory,
# and ends them all when one ends or on SIGTERM.
set -euo pipefail
export FLINK_CONF_DIR=$PWD

# The quick compiler and the serial collector leave the cores to the program under test.
java=(java -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Djava.net.preferIPv4Stack=true
  -Djava.io.tmpdir="$PWD" -Dlog4j.configurationFile="$PWD/log4j2.properties" -cp "$1")
for package in lang net io nio util util.concurrent util.concurrent.atomic util.concurrent.locks time text; do
  java+=("--add-opens=java.base/java.$package=ALL-UNNAMED")
done

children=()
trap 'kill -s KILL "${children[@]}" 2>/dev/null || true; wait' EXIT
trap exit TERM
for main in runtime.entrypoint.StandaloneSessionClusterEntrypoint runtime.taskexecutor.TaskManagerRunner{,} \
  table.gateway.SqlGateway; do
  arguments=(--configDir "$PWD")
  [[ $main == *SqlGateway ]] && arguments=()
  "${java[@]}" "org.apache.flink.$main" "${arguments[@]}" &
  children+=($!)
done

# answers PORT PATH TEXT
answers() {
  local server
  exec {server}<>"/dev/tcp/127.0.0.1/$1" || return
  printf 'GET %s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n' "$2" >&"$server"
  timeout 10 grep -qF "$3" <&"$server"
}

until (answers "$2" /overview '"taskmanagers":2' && answers $(($2 + 2)) /v1/info version) 2>/dev/null; do
  for child in "${children[@]}"; do kill -0 "$child"; done
  sleep 0.5
done
echo "Flink is ready"
wait -n
