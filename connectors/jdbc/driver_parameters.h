#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "connectors/jdbc/endpoint.h"

namespace etl::jdbc {

/// The Java drivers, which differ in the names and defaults of their parameters.
enum class Driver { kMySql, kMariaDb, kPostgres, kSqlite };

/// Sets in `endpoint` what the parameters mean to that driver. Of two with one name the later counts. Throws JobError.
void ApplyDriverParameters(Driver driver, const Properties& parameters, Endpoint& endpoint, Warnings& warnings);

/// Reads Z, UTC, GMT+8, +0800 and UTC-03:30, into minutes east. The + of a URL has become a space.
std::optional<int64_t> ParseZoneOffset(std::string_view zone);

}  // namespace etl::jdbc
