#include "connectors/kafka/client_settings.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "connectors/kafka/client.h"
#include "connectors/kafka/security_settings.h"
#include "engine/data/text.h"
#include "engine/run_error.h"

namespace etl::kafka {
namespace {

/// Java's keys that librdkafka has under another name, or where it writes 0 for Java's -1.
constexpr std::pair<std::string_view, std::string_view> kRenamedKeys[] = {
    {"send.buffer.bytes", "socket.send.buffer.bytes"},
    {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
    {"connections.max.idle.ms", "connections.max.idle.ms"},
    {"fetch.max.wait.ms", "fetch.wait.max.ms"},
};

std::string CheckedServers(const Located<std::string>& servers) {
  const auto fail = [&](std::string_view problem) {
    throw JobError(servers.where, fmt::format("bootstrap.servers {}; write it as host:port,host:port", problem));
  };
  if (servers.value.find('@') != std::string::npos) fail("takes no user name or password");
  if (servers.value.find("${") != std::string::npos) fail("holds a variable that no -i name=value has set");
  std::vector<std::string> addresses = absl::StrSplit(servers.value, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty());
  if (addresses.empty()) fail("is empty");
  for (std::string& address : addresses) {
    const size_t scheme = address.find("://");  // A listener's name, which Java passes over.
    if (scheme != std::string::npos) address.erase(0, scheme + 3);
    const size_t colon = address.rfind(':');
    int port = 0;
    if (colon == std::string::npos || colon == 0 || !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 1 ||
        port > 65535) {
      fail(fmt::format("has the address {}", Excerpt(address)));
    }
  }
  return absl::StrJoin(addresses, ",");
}

void PassOn(const Property& property, ClientSettings& settings, Warnings& warnings) {
  std::string key = property.key;
  std::string value = property.value;
  for (const auto& [java, ours] : kRenamedKeys) {
    if (key != java) continue;
    key = ours;
    if (value == "-1") value = "0";
  }
  const PropertyCheck check = CheckProperty(key, value);
  if (!check.known && IsSecurityKey(key)) {
    throw JobError(property.where,
                   fmt::format("librdkafka cannot honour the security setting {}; check its spelling, or remove it",
                               Excerpt(key)));
  }
  if (!check.known) {
    warnings.Add(property.where, fmt::format("librdkafka has no property {}, so it has no effect", Excerpt(key)));
  } else if (!check.problem.empty()) {
    throw JobError(property.where, fmt::format("the property {}: {}", property.key, check.problem));
  } else {
    settings.properties[key] = value;
  }
}

}  // namespace

std::string ClientSettings::Get(const std::string& key) const {
  const auto found = properties.find(key);
  return found == properties.end() ? "" : found->second;
}

bool IsSecurityKey(std::string_view key) {
  const std::vector<std::string> words = absl::StrSplit(AsciiUpper(key), absl::ByAnyChar("._-"));
  return std::ranges::any_of(words, [](const std::string& word) {
    return word == "SSL" || word == "TLS" || word == "SASL" || word == "SECURITY" || word == "PROVIDERS";
  });
}

std::optional<Property> TakeProperty(Properties& config, std::string_view key) {
  const auto found = std::ranges::find(config, key, &Property::key);
  if (found == config.end()) return std::nullopt;
  Property property = std::move(*found);
  config.erase(found);
  return property;
}

int64_t WholeNumber(const Property& property, int64_t min) {
  int64_t number = 0;
  if (!absl::SimpleAtoi(property.value, &number) || number < min) {
    throw JobError(property.where, fmt::format("{} takes a whole number of at least {}, not {}", property.key, min,
                                               Excerpt(property.value)));
  }
  return number;
}

ClientSettings TranslateClientSettings(const Located<std::string>& servers, Properties config, Warnings& warnings) {
  ClientSettings settings{.servers = CheckedServers(servers)};
  const Location where = config.empty() ? servers.where : config.front().where;
  for (const std::string_view key : {"bootstrap.servers", "metadata.broker.list"}) {
    if (const auto given = TakeProperty(config, key)) {
      warnings.Add(given->where, fmt::format("the property {} yields to the option bootstrap.servers", key));
    }
  }
  TranslateSecurity(config, settings, warnings);
  for (const Property& property : config) PassOn(property, settings, warnings);

  // Java's defaults, where librdkafka's differ.
  settings.properties.try_emplace("client.id", "etl-engine");
  settings.properties.try_emplace("socket.nagle.disable", "true");
  settings.properties.try_emplace("socket.keepalive.enable", "true");
  if (!settings.properties.contains("reconnect.backoff.ms")) {
    settings.properties.try_emplace("reconnect.backoff.max.ms", "1000");
  }

  try {
    CheckSettings(settings);
  } catch (const RunError& error) {
    throw JobError(where, error.what());
  }
  return settings;
}

}  // namespace etl::kafka
