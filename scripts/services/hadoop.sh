# shellcheck shell=bash
# HDFS: Hadoop's mini cluster, a name node and a data node in one process. Every start formats it.

HADOOP_VERSION=${ETL_HADOOP_VERSION:-3.4.2}
HADOOP_POM=$ROOT/scripts/services/hadoop-pom.xml
HADOOP_JARS=$CACHE/hadoop-$HADOOP_VERSION-$(digest "$HADOOP_POM")

start_hadoop() {
  local folder=$1 port=$((19870 + PORT_OFFSET))
  install_packages broker
  fill_cache "$HADOOP_JARS" download_jars "$HADOOP_POM" "$HADOOP_JARS" -Dhadoop.version="$HADOOP_VERSION"
  # A listing has pages of 20 entries, so that tests need few files to meet a second one.
  launch "$folder" KILL "Started MiniDFSCluster" java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
    -XX:-UsePerfData -Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="$folder" -Dtest.build.data="$folder/data" \
    -Dorg.slf4j.simpleLogger.showDateTime=true -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
    -Dorg.slf4j.simpleLogger.log.org.apache.hadoop.test.MiniDFSClusterManager=info -cp "$HADOOP_JARS/*" \
    org.apache.hadoop.test.MiniDFSClusterManager -format -httpport "$port" -nnport $((port + 1)) \
    -D dfs.ls.limit=20 -D dfs.datanode.hostname=127.0.0.1
  exports WEBHDFS_ADDRESS="127.0.0.1:$port" HDFS_ADDRESS="127.0.0.1:$((port + 1))" HDFS_USER="$(id -un)" >"$folder/env"
}
