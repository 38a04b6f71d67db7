#pragma once

#include <string>
#include <vector>

namespace etl {

struct OptionDoc {
  std::string key;
  std::vector<std::string> aliases;
  std::string type;
  std::string default_value;  ///< As it would be written in a job file; empty if there is none.
  bool required = false;
  std::string required_when;  ///< Such as "start_mode = timestamp".
  std::string range;          ///< Such as "1 to 256".
  std::vector<std::string> choices;
  std::vector<std::string> unsupported_choices;
  std::string doc;
  std::string example;
};

/// An option of SeaTunnel's that has no counterpart here. A key that ends in `*` stands for all that begin so.
struct ForeignOptionDoc {
  std::string key;
  std::string reason;
  std::vector<std::string> harmless_values;  ///< Of a refused option, the values that are accepted all the same.
};

/// What an option spec declares, as plain data for reference pages.
struct OptionsDoc {
  std::string name;
  std::string summary;
  std::vector<OptionDoc> options;
  std::vector<ForeignOptionDoc> ignored;      ///< Accepted in silence.
  std::vector<ForeignOptionDoc> ineffective;  ///< Accepted with a warning.
  std::vector<ForeignOptionDoc> refused;
};

/// Gives a `## Name` section with a table of the options.
std::string RenderMarkdown(const OptionsDoc& doc);

}  // namespace etl
