#include "cli/missing_plugins.h"

#include <absl/strings/str_split.h>

namespace etl {
namespace {

/// Names are separated by spaces. An empty advice means that SeaTunnel has no such plugin in that direction.
struct Family {
  const char* names;
  const char* instead_of_source;
  const char* instead_of_sink;
};

constexpr Family kConnectorFamilies[] = {
    {"Postgres-CDC Oracle-CDC SqlServer-CDC MongoDB-CDC TiDB-CDC Opengauss-CDC",
     "let Debezium, Canal or Maxwell write the changes to Kafka, and read them with format = debezium_json, canal_json "
     "or maxwell_json; or copy the table once with Jdbc",
     ""},
    {"OssFile OssJindoFile CosFile ObsFile", "use S3File, with the store's endpoint for S3 as fs.s3a.endpoint",
     "use S3File, with the store's endpoint for S3 as fs.s3a.endpoint"},
    {"FtpFile SftpFile", "mount the store or copy its files to this machine, and read them with LocalFile",
     "write with LocalFile, and copy the finished files to the store"},
    {"Doris StarRocks SelectDBCloud", "read it with Jdbc through its MySQL port",
     "write JSON to Kafka, and let its Routine Load read the topic"},
    {"Hive Iceberg Paimon Hudi Kudu Maxcompute S3Redshift Databend Fluss Lance",
     "export the table as csv, json or avro files, and read those with LocalFile",
     "write csv, json or avro files with LocalFile, and load those with its own tools"},
    {"Pulsar Rocketmq RabbitMQ ActiveMQ AmazonSqs DataHub Sls MQTT Socket",
     "forward the messages to Kafka, and read that", "write to Kafka, and forward the topic"},
    {"Clickhouse ClickhouseFile Druid Elasticsearch Easysearch MongoDB Cassandra Hbase Redis Neo4j InfluxDB IoTDB "
     "IoTDBv2 TDengine AmazonDynamodb Tablestore GoogleFirestore OpenMldb Milvus Qdrant Typesense Aerospike HugeGraph",
     "export it as JSON Lines or CSV and read that with LocalFile, or let a Kafka Connect source bring it to Kafka",
     "write to Kafka or LocalFile, and load that with its own Kafka or file importer"},
    {"Http GraphQL Prometheus Feishu DingTalk WeChat Slack EmailSink Sentry SensorsData GoogleSheets Github Gitlab "
     "Jira "
     "Notion Klaviyo Lemlist MyHours OneSignal Persistiq Web3j Airtable",
     "save its answers as JSON Lines in a folder, which a STREAMING job's LocalFile reads as they appear",
     "write to Kafka or LocalFile, and let a small program send the rows on"},
};

}  // namespace

std::vector<MissingPlugins> SeaTunnelOnlyPlugins() {
  std::vector<MissingPlugins> missing = {
      {StepKind::kTransform,
       {"DynamicCompile", "Python"},
       "write the logic in a Sql transform, or as a C or C++ function in lib/ that the query calls"},
      {StepKind::kTransform,
       {"LLM", "Embedding"},
       "call the model from a C or C++ function in lib/, and that function from a Sql transform"},
      {StepKind::kTransform, {"DefineSinkType"}, "create the table before the job runs, or CAST in a Sql transform"},
      {StepKind::kTransform, {"FieldEncrypt"}, "encrypt or hash the columns with functions in a Sql transform"},
  };
  for (const Family& family : kConnectorFamilies) {
    const std::vector<std::string> names = absl::StrSplit(family.names, ' ');
    missing.push_back({StepKind::kSource, names, family.instead_of_source});
    if (*family.instead_of_sink != '\0') missing.push_back({StepKind::kSink, names, family.instead_of_sink});
  }
  return missing;
}

}  // namespace etl
