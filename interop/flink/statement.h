#pragma once

// A statement as Flink gets it, and as a person may see it.

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace etl::flink {

using Properties = std::vector<std::pair<std::string, std::string>>;

struct Statement {
  std::string text;
  Properties properties;  // Of a table's WITH clause, which follows the text.
  std::string comment;

  std::string Sql() const;
  /// With the comment, and with *** for each secret. Only what a job can have put there is masked, so no keyword is.
  /// `passwords` are the values of all secret properties and settings of the job.
  std::string Shown(std::span<const std::string> passwords) const;
};

/// Whether a setting or a table's property must not be shown.
bool IsSecretProperty(std::string_view key, std::string_view value);

/// Has MaskSecrets hide the value everywhere, unless it is a short word. That may be a table's name too, and masking
/// the name would garble the SQL and give the password away.
void RememberUnlessWord(std::string_view password);

/// 'key' = 'value', with no secret.
std::string ShownProperty(std::string_view key, std::string_view value);

}  // namespace etl::flink
