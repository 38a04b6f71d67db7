// What sources and sinks say alike of their servers.

#include <filesystem>

#include "engine/data/text.h"
#include "interop/flink/blocks.h"

namespace etl::flink {
namespace {

/// Java's client would pass over such a property, and connect without it.
bool IsOnlyLibrdkafkas(std::string_view key) {
  const bool is_javas_ssl = key.starts_with("ssl.keystore.") || key.starts_with("ssl.truststore.") ||
                            key == "ssl.key.password" || key == "ssl.endpoint.identification.algorithm" ||
                            key == "ssl.protocol" || key == "ssl.enabled.protocols";
  return (key.starts_with("ssl.") && !is_javas_ssl) || key == "sasl.username" || key == "sasl.password" ||
         key == "sasl.mechanisms" || key == "partitioner" || key == "compression.codec" ||
         key.starts_with("enable.ssl.");
}

/// The engine sets these itself, whatever the job says, and warns of that.
bool HasNoEffect(std::string_view key) {
  return key == "group.id" || key == "bootstrap.servers" || key == "enable.auto.commit" || key == "acks" ||
         key == "retries" || key == "enable.idempotence" || key == "transactional.id" || key.ends_with("serializer");
}

}  // namespace

Properties KafkaClientProperties(BlockOptions& options) {
  Properties properties{{"properties.bootstrap.servers", options.TakeText("bootstrap.servers")}};
  for (auto& [key, value] : options.TakePairs("kafka.config")) {
    if (HasNoEffect(key)) continue;
    if (IsOnlyLibrdkafkas(key)) throw Unsupported("librdkafka's property " + Excerpt(key) + ", in place of Java's,");
    // Flink's SQL connector has its client in a package of its own.
    if (key == "sasl.jaas.config" && TrimBlanks(value).starts_with("org.apache.kafka.")) {
      value = "org.apache.flink.kafka.shaded." + std::string(TrimBlanks(value));
    }
    properties.emplace_back("properties." + key, value);
  }
  options.Ignore({"unavailable.timeout-millis"});
  return properties;
}

Properties JdbcLoginProperties(BlockOptions& options) {
  const std::string url = options.TakeText("url");
  if (!url.starts_with("jdbc:mysql:") && !url.starts_with("jdbc:postgresql:")) {
    throw Unsupported("a database other than jdbc:mysql: or jdbc:postgresql:");
  }
  Properties properties{{"connector", "jdbc"}, {"url", url}};
  const std::string user = options.TakeText("user", options.TakeText("username"));
  const std::string password = options.TakeText("password");
  if (user.empty() && !password.empty()) throw Unsupported("a password without the option user");
  if (!user.empty()) properties.insert(properties.end(), {{"username", user}, {"password", password}});
  options.Ignore({"driver", "auto_commit", "connection_check_timeout_sec"});
  return properties;
}

std::string FileUri(BlockOptions& options) {
  std::string path = options.TakeText("path");
  if (path.find("${") != std::string::npos) throw Unsupported("a placeholder in path");
  if (path.starts_with("webhdfs://")) throw Unsupported("a webhdfs:// path");
  if (path.find("://") != std::string::npos) return path;
  return "file://" + std::filesystem::absolute(path).lexically_normal().string();
}

std::string PrimaryKey(std::span<const std::string> columns) {
  std::vector<std::string> names;
  for (const std::string& column : columns) names.push_back(Quoted(column));
  return "PRIMARY KEY (" + Joined(names) + ") NOT ENFORCED";
}

std::string JdbcTypeName(const Type& type) {
  if (type.IsNested() || type == TypeId::kTime) throw Unsupported("a database's column of type " + type.ToString());
  return type == TypeId::kTimestamp ? "TIMESTAMP(6)" : TypeName(type);
}

}  // namespace etl::flink
