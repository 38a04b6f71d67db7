#pragma once

#include "connectors/kafka/client_settings.h"

namespace etl::kafka {

/// Takes from `config` the TLS and SASL keys that only Java knows, or that librdkafka reads differently, and puts their
/// equivalents in `settings`. Throws JobError for one that has no equivalent.
void TranslateSecurity(Properties& config, ClientSettings& settings, Warnings& warnings);

}  // namespace etl::kafka
