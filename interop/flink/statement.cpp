#include "interop/flink/statement.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "config/excerpt/known_keys.h"
#include "config/known_secrets.h"
#include "interop/flink/sql_text.h"

namespace etl::flink {
namespace {

std::string SentProperty(std::string_view key, std::string_view value) { return Text(key) + " = " + Text(value); }

std::string WithClause(const Properties& properties, std::string (*spell)(std::string_view, std::string_view)) {
  std::vector<std::string> lines;
  for (const auto& [key, value] : properties) lines.push_back(spell(key, value));
  return lines.empty() ? "" : " WITH (\n  " + Joined(lines, ",\n  ") + "\n)";
}

/// Where the name or the string that opens at `start` closes.
size_t ClosingQuote(std::string_view sql, size_t start) {
  size_t end = sql.find(sql[start], start + 1);
  while (end < sql.size() - 1 && sql[end + 1] == sql[start]) end = sql.find(sql[start], end + 2);
  return std::min(end, sql.size());
}

/// Masks the known secrets in names, strings and numbers, and each string that is a password.
std::string MaskTokens(std::string_view sql, std::span<const std::string> passwords) {
  std::string masked;
  for (size_t start = 0, end = 0; start < sql.size(); start = end) {
    if (sql[start] == '\'' || sql[start] == '`') {
      const std::string quote(1, sql[start]);
      const std::string doubled(2, sql[start]);
      end = ClosingQuote(sql, start) + 1;
      const std::string body =
          absl::StrReplaceAll(std::string(sql.substr(start + 1, end - start - 2)), {{doubled, quote}});
      const auto is_it = [&](const std::string& password) {
        // A column without an alias has the text of its expression for a name.
        return quote == "'" ? body == password : body.find(Text(password)) != std::string::npos;
      };
      const std::string shown = std::ranges::any_of(passwords, is_it) ? "***" : MaskSecrets(body);
      masked.append(quote).append(absl::StrReplaceAll(shown, {{quote, doubled}})).append(quote);
    } else if (absl::ascii_isdigit(static_cast<unsigned char>(sql[start]))) {
      end = std::min(sql.find_first_not_of("0123456789.", start), sql.size());
      masked += MaskSecrets(sql.substr(start, end - start));
    } else {
      end = start + 1;
      masked += sql[start];
    }
  }
  return masked;
}

}  // namespace

std::string Statement::Sql() const { return text + WithClause(properties, SentProperty); }

std::string Statement::Shown(std::span<const std::string> passwords) const {
  return (comment.empty() ? "" : "-- " + MaskSecrets(comment) + '\n') + MaskTokens(text, passwords) +
         WithClause(properties, ShownProperty);
}

bool IsSecretProperty(std::string_view key, std::string_view value) {
  constexpr std::array kSecretKeys = {"jaas.config", "keystore.key", "account.key",
                                      "access-key",  "access.key",   "oauthbearer.config"};
  const bool is_url = key.ends_with("url") || value.find("://") != std::string_view::npos;
  if (is_url && value.find('@') != std::string_view::npos) return true;
  if (std::ranges::any_of(kSecretKeys, [&](const char* part) { return key.find(part) != std::string_view::npos; }))
    return true;
  // The key of a Kafka record is no secret.
  return (key.ends_with("url") && HasSecretMark(value)) || (!key.starts_with("key.") && HasSecretMark(key));
}

void RememberUnlessWord(std::string_view password) {
  constexpr size_t kLongestWord = 11;
  if (password.size() > kLongestWord || !std::ranges::all_of(password, absl::ascii_isalpha)) RememberSecret(password);
}

std::string ShownProperty(std::string_view key, std::string_view value) {
  if (IsSecretProperty(key, value)) return SentProperty(key, "***");
  const bool is_flinks_word = key == "connector" || key == "format" || key == "key.format" || key == "value.format";
  return SentProperty(key, is_flinks_word ? std::string(value) : MaskSecrets(value));
}

}  // namespace etl::flink
