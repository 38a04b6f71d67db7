#include "connectors/mysql_cdc/time_zone.h"

#include <absl/time/clock.h>
#include <fmt/core.h>

#include <optional>

#include "connectors/jdbc/driver_parameters.h"
#include "engine/data/text.h"

namespace etl::cdc {
namespace {

std::optional<absl::TimeZone> FindTimeZone(const std::string& name) {
  if (const std::optional<int64_t> minutes = jdbc::ParseZoneOffset(name))
    return absl::FixedTimeZone(static_cast<int>(*minutes) * 60);
  absl::TimeZone zone;
  return absl::LoadTimeZone(name, &zone) ? std::optional(zone) : std::nullopt;
}

}  // namespace

absl::TimeZone ChooseTimeZone(const Options& options, const jdbc::Endpoint& endpoint, Server& server) {
  const auto& [option, where] = options.time_zone;
  if (!option.empty() || !endpoint.time_zones.empty()) {
    const std::optional<absl::TimeZone> zone = FindTimeZone(option.empty() ? endpoint.time_zones.front() : option);
    if (!zone)
      throw JobError(where, "server-time-zone must be a zone such as Asia/Shanghai, or an offset such as GMT+8");
    return *zone;
  }
  const std::vector<std::string> names =
      server.connection().Execute("SELECT @@GLOBAL.time_zone, @@system_time_zone").at(0);
  // The system's zone has only an abbreviation, such as CST, which many zones share.
  const bool is_system = names.at(0) == "SYSTEM";
  if (is_system && names.at(1) == absl::LocalTimeZone().At(absl::Now()).zone_abbr) return absl::LocalTimeZone();
  if (is_system && names[1] == "UTC") return absl::UTCTimeZone();
  if (const std::optional<absl::TimeZone> zone = FindTimeZone(names[0]); zone && !is_system) return *zone;
  throw JobError(where, fmt::format("the server calls its time zone {}, which does not say which it is; set "
                                    "server-time-zone, as to Asia/Shanghai",
                                    Excerpt(names[is_system ? 1 : 0])));
}

}  // namespace etl::cdc
