#pragma once

#include <absl/time/time.h>

#include "connectors/mysql_cdc/options.h"
#include "connectors/mysql_cdc/server.h"

namespace etl::cdc {

/// The zone in which the job sees TIMESTAMP columns: the option's, the URL's or the server's. Throws JobError if that
/// is not known here, and jdbc::DatabaseError.
absl::TimeZone ChooseTimeZone(const Options& options, const jdbc::Endpoint& endpoint, Server& server);

}  // namespace etl::cdc
