#pragma once

#include "connectors/jdbc/endpoint.h"

namespace etl::jdbc {

/// The Java drivers, which differ in the names and defaults of their parameters.
enum class Driver { kMySql, kMariaDb, kPostgres, kSqlite };

/// Sets in `endpoint` what the parameters mean to that driver. Of two with one name the later counts. Throws JobError.
void ApplyDriverParameters(Driver driver, const Properties& parameters, Endpoint& endpoint, Warnings& warnings);

}  // namespace etl::jdbc
