# shellcheck shell=bash
# Apache Flink: a job manager, two task managers and the SQL Gateway. Only `up flink` starts it.

FLINK_VERSION=2.2.1
FLINK_POM=$ROOT/scripts/services/flink-pom.xml
FLINK_CDC_POM=$ROOT/scripts/services/flink-cdc-pom.xml
FLINK_HOME=$CACHE/flink-$FLINK_VERSION-$(digest <(cat "$FLINK_POM" "$FLINK_CDC_POM"))

install_flink() { install_packages flink && use_python_tools && fill_cache "$FLINK_HOME" download_flink; }

download_flink() {
  say "downloading Flink"
  pip install --quiet --no-deps --target "$FLINK_HOME" "apache-flink-libraries==$FLINK_VERSION" &&
    download_jars "$FLINK_POM" "$FLINK_HOME/pyflink/lib" -DexcludeTransitive=true &&
    download_jars "$FLINK_CDC_POM" "$FLINK_HOME/cdc" -DincludeScope=runtime \
      -DexcludeGroupIds=mysql,org.slf4j,ch.qos.reload4j
}

start_flink() {
  local folder=$1 port=$((18081 + PORT_OFFSET)) jars classes
  (umask 022 && install_flink)
  cat >"$folder/config.yaml" <<END
jobmanager.rpc.address: 127.0.0.1
jobmanager.rpc.port: $((port + 1))
jobmanager.bind-host: 127.0.0.1
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.port: $port
sql-gateway.endpoint.rest.address: 127.0.0.1
sql-gateway.endpoint.rest.bind-address: 127.0.0.1
sql-gateway.endpoint.rest.port: $((port + 2))
io.tmp.dirs: $folder
web.submit.enable: false

# What Flink's own scripts would work out from the size of a process.
taskmanager.numberOfTaskSlots: 4
taskmanager.cpu.cores: 1
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 128m
taskmanager.memory.task.heap.size: 512m
taskmanager.memory.task.off-heap.size: 0m
taskmanager.memory.network.min: 128m
taskmanager.memory.network.max: 128m
taskmanager.memory.managed.size: 1g
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 192m
taskmanager.memory.jvm-overhead.max: 192m
taskmanager.network.sort-shuffle.min-buffers: 64

# A process that a busy machine starves for a while stays in its cluster.
heartbeat.timeout: 300s
pekko.ask.timeout: 120s
END
  cat >"$folder/log4j2.properties" <<END
appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %d %p %c{1} %m%n
rootLogger.level = WARN
rootLogger.appenderRef.out.ref = out
END
  # Flink CDC replaces some classes of Debezium, so its jars come before the others.
  jars=("$FLINK_HOME/pyflink/lib/*" "$FLINK_HOME"/cdc/flink-connector-*.jar "$FLINK_HOME/cdc/*")
  classes=$(IFS=: && echo "${jars[*]}")
  launch "$folder" TERM "Flink is ready" bash "$ROOT/scripts/services/flink-cluster.sh" "$classes" "$port"
  exports FLINK_GATEWAY="http://127.0.0.1:$((port + 2))" FLINK_REST="http://127.0.0.1:$port" \
    FLINK_LIB="$FLINK_HOME/pyflink/lib" >"$folder/env"
}
