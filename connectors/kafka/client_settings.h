#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "config/job_error.h"
#include "config/option_spec.h"

namespace etl::kafka {

/// How to reach a cluster, in librdkafka's terms. The values hold secrets: never print them.
struct ClientSettings {
  std::string servers;
  std::map<std::string, std::string> properties;
  std::string certificate_chain;  ///< The client's own, as PEM.

  /// Empty if the property is not set.
  std::string Get(const std::string& key) const;
};

/// Turns `bootstrap.servers` and the keys of `kafka.config` that consumers and producers share, Java's or librdkafka's,
/// into checked settings. Reads the trust and key stores, and connects to nothing. Throws JobError.
ClientSettings TranslateClientSettings(const Located<std::string>& servers, Properties config, Warnings& warnings);

/// Whether the key concerns encryption or authentication. Such a key is honoured or refused, never passed over.
bool IsSecurityKey(std::string_view key);

/// Outside `kafka.config` they would only be warned of, and the client would connect in plain text.
template <class Options>
void RefuseStraySecurityOptions(OptionSpec<Options>& spec) {
  for (const char* key : {"security.*", "ssl.*", "sasl.*", "kafka.security.*", "kafka.ssl.*", "kafka.sasl.*"}) {
    spec.Refuse(key, "Security settings belong inside kafka.config.");
  }
}

/// Removes the key from `config`, and returns it if it was there.
std::optional<Property> TakeProperty(Properties& config, std::string_view key);

/// Throws JobError unless the value is a whole number of at least `min`.
int64_t WholeNumber(const Property& property, int64_t min);

}  // namespace etl::kafka
