#pragma once

#include <map>
#include <string>
#include <string_view>

#include "config/job_error.h"

namespace etl::kafka {

/// The one entry of `sasl.jaas.config`: `MODULE required name="value" ...;`.
struct JaasLogin {
  std::string module;
  std::map<std::string, std::string> options;
};

/// Reads quotes, escapes and comments as Java's client does. Throws JobError, which never quotes the text.
JaasLogin ParseJaas(std::string_view text, const Location& where);

}  // namespace etl::kafka
