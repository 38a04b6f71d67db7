#include "connectors/jdbc/endpoint.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "connectors/jdbc/driver_parameters.h"
#include "engine/data/text.h"

namespace etl::jdbc {
namespace {

struct Scheme {
  std::string_view prefix;
  Driver driver;
  Dialect dialect;
  int port;
};

constexpr Scheme kSchemes[] = {
    {"jdbc:mysql://", Driver::kMySql, Dialect::kMySql, 3306},
    {"jdbc:mariadb://", Driver::kMariaDb, Dialect::kMySql, 3306},
    {"jdbc:postgresql://", Driver::kPostgres, Dialect::kPostgres, 5432},
    {"jdbc:sqlite:", Driver::kSqlite, Dialect::kSqlite, 0},
};

/// Removes from `text` all up to and with the first separator, and returns what came before that.
std::string_view TakeUntil(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

template <class Integer>
bool ParseDigits(std::string_view text, Integer& value, int base) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc() && end == text.end();
}

class UrlReader {
 public:
  UrlReader(const Scheme& scheme, const Location& where) : scheme_(scheme), where_(where) {}

  void ReadFile(std::string_view path, Endpoint& endpoint) const {
    endpoint.database = path.starts_with("file:") ? Decode(path.substr(5)) : std::string(path);
    if (endpoint.database.empty() || endpoint.database.starts_with(':')) {
      Fail("names no file, so the rows would be lost at the end of the job; write jdbc:sqlite:PATH");
    }
  }

  /// Reads [USER[:PASSWORD]@]HOST[:PORT][/DATABASE].
  void ReadServer(std::string_view text, Endpoint& endpoint) const {
    if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
      std::string_view login = text.substr(0, at);
      endpoint.user = Decode(TakeUntil(login, ':'));
      endpoint.password = Secret(Decode(login));
      text.remove_prefix(at + 1);
    }
    if (text.find_first_of(",;=&()") != std::string_view::npos) {
      Fail("must have the form //HOST:PORT/DATABASE?NAME=VALUE&NAME=VALUE, with one host");
    }
    std::string_view address = TakeUntil(text, '/');
    if (address.starts_with('[')) {
      endpoint.host = TakeUntil(address, ']').substr(1);
      TakeUntil(address, ':');
    } else {
      endpoint.host = TakeUntil(address, ':');
    }
    if (endpoint.host.empty()) endpoint.host = "localhost";
    endpoint.port = scheme_.port;
    if (!address.empty() && (!ParseDigits(address, endpoint.port, 10) || endpoint.port < 1 || endpoint.port > 65535)) {
      Fail("has a port that is not a number from 1 to 65535");
    }
    endpoint.database = Decode(text);
  }

  Properties ReadParameters(std::string_view text) const {
    Properties parameters;
    while (!text.empty()) {
      std::string_view value = TakeUntil(text, '&');
      if (value.empty()) continue;
      const bool has_value = value.find('=') != std::string_view::npos;
      std::string_view name = TakeUntil(value, '=');
      if (name.starts_with("amp;")) name.remove_prefix(4);  // Copied from an XML file.
      if (name.find('@') != std::string_view::npos || (!has_value && name != "ssl")) {
        Fail("has a parameter that is not NAME=VALUE; in a password, write & as %26 and ? as %3F");
      }
      parameters.push_back({std::string(TrimBlanks(name)), has_value ? Decode(value) : "true", where_});
    }
    return parameters;
  }

 private:
  [[noreturn]] void Fail(std::string_view cause) const { throw JobError(where_, fmt::format("the url {}", cause)); }

  std::string Decode(std::string_view text) const {
    const bool plus_is_space = scheme_.driver == Driver::kMySql || scheme_.driver == Driver::kPostgres;
    std::string decoded;
    for (size_t i = 0; i < text.size(); ++i) {
      unsigned char byte = 0;
      if (text[i] == '%' && i + 2 < text.size() && ParseDigits(text.substr(i + 1, 2), byte, 16)) {
        if (byte == 0) Fail("holds %00");
        decoded += static_cast<char>(byte);
        i += 2;
      } else {
        decoded += text[i] == '+' && plus_is_space ? ' ' : text[i];
      }
    }
    return decoded;
  }

  const Scheme& scheme_;
  const Location& where_;
};

}  // namespace

std::string_view Endpoint::Product() const {
  return dialect == Dialect::kMySql ? "MySQL" : dialect == Dialect::kPostgres ? "PostgreSQL" : "SQLite";
}

std::string Endpoint::Describe() const {
  if (dialect == Dialect::kSqlite) return fmt::format("SQLite file {}", database);
  const bool ipv6 = host.find(':') != std::string::npos;
  return fmt::format("{} at {}:{}", Product(), ipv6 ? "[" + host + "]" : host, port);
}

Endpoint ParseEndpoint(const Located<Secret>& url, const Properties& properties, Warnings& warnings) {
  std::string_view text = TrimBlanks(url.value.Reveal());
  const Scheme* scheme = std::ranges::find_if(kSchemes, [&](const Scheme& candidate) {
    return EqualsIgnoringCase(text.substr(0, candidate.prefix.size()), candidate.prefix);
  });
  if (scheme == std::end(kSchemes)) {
    throw JobError(url.where,
                   "the url must begin with jdbc:mysql://, jdbc:mariadb://, jdbc:postgresql:// or jdbc:sqlite:");
  }
  text.remove_prefix(scheme->prefix.size());

  Endpoint endpoint{.dialect = scheme->dialect};
  const UrlReader reader(*scheme, url.where);
  const std::string_view place = TakeUntil(text, '?');
  Properties parameters = reader.ReadParameters(text);
  if (scheme->dialect == Dialect::kSqlite) {
    reader.ReadFile(place, endpoint);
  } else {
    reader.ReadServer(place, endpoint);
  }
  parameters.insert(parameters.end(), properties.begin(), properties.end());
  ApplyDriverParameters(scheme->driver, parameters, endpoint, warnings);
  return endpoint;
}

}  // namespace etl::jdbc
