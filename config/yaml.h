#pragma once

#include <string_view>

#include "config/node.h"
#include "config/variables.h"

namespace etl {

/// Parses one YAML document, with its aliases and merge keys spelt out and the variables in its strings filled in.
/// `start` names the file. Throws JobError.
Node ParseYaml(std::string_view text, const Location& start, const Variables& variables);

}  // namespace etl
