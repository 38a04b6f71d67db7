#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/job_error.h"

namespace etl::grok {

/// Grok patterns by name.
using Definitions = std::map<std::string, std::string, std::less<>>;

/// Adds the lines `NAME pattern` of a pattern file, in the place of earlier ones. Other lines are passed over.
void ReadDefinitions(std::string_view text, Definitions& definitions);

/// A grok pattern as a plain Java regular expression.
struct Expansion {
  struct Capture {
    std::string name;
    std::vector<std::string> groups;  // Their names in `regex`. A name may be captured in several places.
  };

  std::string regex;
  std::vector<Capture> captures;  // In the order in which they first appear.
};

/// Throws JobError if the pattern uses an unknown one, is circular, or becomes too large.
Expansion Expand(const Located<std::string>& pattern, const Definitions& definitions);

}  // namespace etl::grok
