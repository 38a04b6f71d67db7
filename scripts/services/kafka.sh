# shellcheck shell=bash
# Apache Kafka: one process that is both broker and KRaft controller.

KAFKA_VERSION=${ETL_KAFKA_VERSION:-4.4.0}
KAFKA_POM=$ROOT/scripts/services/kafka-pom.xml
KAFKA_JARS=$CACHE/kafka-$KAFKA_VERSION-$(digest "$KAFKA_POM")

# The first librdkafka whose SCRAM login Kafka 4 accepts. Debian 12's is older, so tests load this one in its place.
SCRAM_CLIENT_VERSION=2.6.1
SCRAM_CLIENT_HOME=$CACHE/librdkafka-$SCRAM_CLIENT_VERSION

install_kafka() { install_packages broker && fill_cache "$KAFKA_JARS" download_kafka; }

download_kafka() {
  say "downloading Kafka"
  download_jars "$KAFKA_POM" "$KAFKA_JARS" -Dkafka.version="$KAFKA_VERSION"
}

# Prints the export line of that library's folder, or nothing without micromamba.
install_scram_client() {
  [[ -e $SCRAM_CLIENT_HOME/.complete ]] || command -v micromamba >/dev/null || return 0
  fill_cache "$SCRAM_CLIENT_HOME" micromamba create --yes --quiet --root-prefix "$CACHE/mamba" \
    --prefix "$SCRAM_CLIENT_HOME" --override-channels --channel conda-forge "librdkafka=$SCRAM_CLIENT_VERSION"
  exports KAFKA_SCRAM_CLIENT_DIR="$SCRAM_CLIENT_HOME/lib"
}

start_kafka() {
  local folder=$1 port=$((19092 + PORT_OFFSET)) password
  local plain=127.0.0.1:$port controller=127.0.0.1:$((port + 1)) ssl=127.0.0.1:$((port + 2))
  local sasl=127.0.0.1:$((port + 3)) sasl_ssl=127.0.0.1:$((port + 4))
  local listeners=PLAINTEXT://$plain,SSL://$ssl,SASL_PLAINTEXT://$sasl,SASL_SSL://$sasl_ssl
  password=$(new_password)
  local jaas="org.apache.kafka.common.security.plain.PlainLoginModule required user_etl=\"$password\";"
  local scram="org.apache.kafka.common.security.scram.ScramLoginModule required;"
  # The quick compiler and the serial collector leave the cores to the program under test.
  local java=(java -Xms256m -Xmx768m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData
    -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="$folder" -cp "$KAFKA_JARS/*"
    -Dorg.slf4j.simpleLogger.showDateTime=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn
    -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info)

  cat "$STATE"/tls/server.{key,pem} >"$folder/keystore.pem"
  cat >"$folder/server.properties" <<END
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@$controller
controller.listener.names=CONTROLLER
listeners=$listeners,CONTROLLER://$controller
advertised.listeners=$listeners
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAINTEXT
log.dirs=$folder/data
num.partitions=4
num.network.threads=2
num.io.threads=4

ssl.keystore.type=PEM
ssl.keystore.location=$folder/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$STATE/tls/ca.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_plaintext.plain.sasl.jaas.config=$jaas
listener.name.sasl_ssl.plain.sasl.jaas.config=$jaas
listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=$scram
listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config=$scram
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=$scram
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=$scram

# Groups and transactions on a single broker.
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=500
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1

# Records stay, however old their timestamps, unless their topic says otherwise; then they go within seconds.
log.retention.ms=-1
log.retention.check.interval.ms=1000
log.initial.task.delay.ms=1000
log.segment.delete.delay.ms=1000
log.cleaner.backoff.ms=2000
log.cleaner.dedupe.buffer.size=16777216

# A broker that a busy machine starves for a while stays in its cluster.
broker.session.timeout.ms=120000
END
  "${java[@]}" kafka.tools.StorageTool format --cluster-id etl-engine-test-broker --config "$folder/server.properties" \
    --add-scram "SCRAM-SHA-256=[name=etl,password=$password]" --add-scram "SCRAM-SHA-512=[name=etl,password=$password]"
  launch "$folder" KILL "Kafka Server started" "${java[@]}" kafka.Kafka "$folder/server.properties"
  exports KAFKA_SSL_BOOTSTRAP="$ssl" KAFKA_SASL_BOOTSTRAP="$sasl" KAFKA_SASL_SSL_BOOTSTRAP="$sasl_ssl" \
    KAFKA_SASL_USER=etl KAFKA_SASL_PASSWORD="$password" KAFKA_VERSION="$KAFKA_VERSION" >"$folder/env.more"
  install_scram_client >>"$folder/env.more"
  exports KAFKA_BOOTSTRAP="$plain" >"$folder/env"
}
