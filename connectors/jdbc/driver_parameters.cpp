#include "connectors/jdbc/driver_parameters.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <span>
#include <string_view>

#include "config/suggest.h"
#include "connectors/jdbc/sql_text.h"
#include "connectors/tls/key_store.h"
#include "engine/data/number_text.h"
#include "engine/data/text.h"

namespace etl::jdbc {
namespace {

using Names = std::initializer_list<std::string_view>;

// These tune a Java driver, or ask for what we do anyway. A trailing * is a wildcard.
constexpr std::string_view kMySqlTuning =
    "allowLoadLocalInfile* allowLocalInfile allowMultiQueries allowUrlInLocalInfile alwaysSendSetIsolation "
    "autoDeserialize autoReconnect* autocommit cache* characterEncoding characterSetResults connectionAttributes "
    "connectionCollation defaultFetchSize elideSetAutoCommits failOverReadOnly forceConnectionTimeZoneToSession "
    "initialTimeout interactiveClient jdbcCompliantTruncation maintainTimeStats maxAllowedPacket maxReconnects "
    "netTimeoutForStreamingResults noAccessToProcedureBodies nullCatalogMeansCurrent nullDatabaseMeansCurrent "
    "permitMysqlScheme prepStmt* preserveInstants rewriteBatchedStatements sendFractionalSeconds* tcp* "
    "transformedBitIsBoolean useAffectedRows useBulkStmts* useCompression useConfigs useCursorFetch "
    "useInformationSchema useJDBCCompliantTimezoneShift useLegacyDatetimeCode useLocal* useOldAliasMetadataBehavior "
    "useServerPrepStmts useTimezone useUnicode yearIsDateType";
constexpr std::string_view kPostgresTuning =
    "assumeMinServerVersion autosave binaryTransfer* cancelSignalTimeout characterEncoding charSet cleanupSavepoints "
    "defaultRowFetchSize logger* logUnclosedConnections preferQueryMode prepare* receiveBufferSize "
    "reWriteBatchedInserts rewriteBatchedStatements sendBufferSize stringtype tcp* useUnicode";
constexpr std::string_view kSqliteTuning = "date_* open_mode shared_cache transaction_mode";

// A parameter with one of these in its name bears on security, so it must not pass unheeded.
constexpr std::string_view kSecurityWords =
    "auth cert cipher credential crypt fips gss jaas kerberos key password principal proxy socketfactory ssl sspi tls "
    "trust";

std::vector<std::string> WordsOf(std::string_view text, char separator = ' ') {
  return absl::StrSplit(std::string(text), separator, absl::SkipWhitespace());
}

/// Hands out parameters by name, in any letter case, and knows which were never asked for.
class ParameterReader {
 public:
  explicit ParameterReader(const Properties& parameters) : parameters_(parameters) {}

  const Property* Take(Names names) {
    known_.insert(known_.end(), names.begin(), names.end());
    const Property* last = nullptr;
    for (const Property& parameter : parameters_) {
      if (std::ranges::any_of(names, [&](auto name) { return EqualsIgnoringCase(parameter.key, name); })) {
        last = &parameter;
      }
    }
    return last;
  }

  std::string TakeText(Names names) {
    const Property* parameter = Take(names);
    return parameter ? parameter->value : "";
  }

  template <class T>
  std::optional<T> TakeChoice(Names names, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const Property* parameter = Take(names);
    if (!parameter) return std::nullopt;
    std::string listed;
    for (const auto& [name, value] : choices) {
      if (EqualsIgnoringCase(TrimBlanks(parameter->value), name)) return value;
      listed += fmt::format("{}{}", listed.empty() ? "" : ", ", name);
    }
    Fail(*parameter, "must be one of " + listed);
  }

  std::optional<bool> TakeFlag(Names names) {
    return TakeChoice<bool>(names, {{"true", true}, {"false", false}, {"yes", true}, {"no", false}});
  }

  /// Rounds up to whole seconds, which is all that the client libraries take. Zero leaves `timeout` as it is.
  void TakeTimeout(Names names, int64_t units_per_second, std::chrono::seconds& timeout) {
    const Property* parameter = Take(names);
    if (!parameter) return;
    const int64_t units = ParseInteger(parameter->value).value_or(-1);
    if (units < 0 || units > INT32_MAX) Fail(*parameter, "must be a whole number that is not negative");
    constexpr int64_t kLongest = INT32_MAX / 1000;
    if (units > 0)
      timeout = std::chrono::seconds(std::min(kLongest, (units + units_per_second - 1) / units_per_second));
  }

  void ReportRest(std::string_view tuning, Warnings& warnings) const {
    std::vector<std::string> accepted = WordsOf(tuning);
    accepted.insert(accepted.end(), known_.begin(), known_.end());
    const Property* previous = nullptr;
    for (const Property& parameter : parameters_) {
      const Property* before = std::exchange(previous, &parameter);
      if (std::ranges::any_of(accepted, [&](const auto& name) { return Matches(name, parameter.key); })) continue;
      // After a password with a bare & in it, the name is a piece of the password.
      const bool may_be_secret = before && HasWord(before->key, "password") &&
                                 before->where.line == parameter.where.line &&
                                 before->where.column == parameter.where.column;
      const std::string name = may_be_secret ? "after the password" : Excerpt(parameter.key);
      const std::string hint = DidYouMean(parameter.key, accepted);
      if (std::ranges::any_of(WordsOf(kSecurityWords),
                              [&](const auto& word) { return HasWord(parameter.key, word); })) {
        throw JobError(parameter.where,
                       fmt::format("the connection parameter {} bears on security and is not supported{}", name, hint));
      }
      warnings.Add(parameter.where,
                   fmt::format("the connection parameter {} is unknown and has no effect{}", name, hint));
    }
  }

  [[noreturn]] static void Fail(const Property& parameter, std::string_view cause) {
    throw JobError(parameter.where, fmt::format("the connection parameter {} {}", Excerpt(parameter.key), cause));
  }

 private:
  static bool Matches(std::string_view pattern, std::string_view name) {
    if (!pattern.ends_with('*')) return EqualsIgnoringCase(pattern, name);
    pattern.remove_suffix(1);
    return EqualsIgnoringCase(pattern, name.substr(0, pattern.size()));
  }

  static bool HasWord(const std::string& name, std::string_view word) {
    return absl::AsciiStrToLower(name).find(word) != std::string::npos;
  }

  const Properties& parameters_;
  std::vector<std::string> known_;
};

std::string OffsetText(int64_t minutes) {
  return fmt::format("{}{:02}:{:02}", minutes < 0 ? '-' : '+', std::abs(minutes) / 60, std::abs(minutes) % 60);
}

std::vector<std::string> ReadTimeZone(const Property& parameter) {
  const std::string& name = parameter.value;
  for (std::string_view keep : {"", "LOCAL", "SERVER", "auto", "disable"}) {
    if (EqualsIgnoringCase(name, keep)) return {};
  }
  if (const auto minutes = ParseZoneOffset(name)) return {OffsetText(*minutes)};
  absl::TimeZone zone;
  if (!absl::LoadTimeZone(name, &zone)) {
    ParameterReader::Fail(parameter, "must be a zone such as Asia/Shanghai or an offset such as GMT%2b8");
  }
  // Most servers have no zone tables. An offset stands in for a zone whose clocks no longer change.
  absl::TimeZone::CivilTransition transition;
  if (zone.NextTransition(absl::Now(), &transition)) return {name};
  return {name, OffsetText(zone.At(absl::Now()).offset / 60)};
}

/// The drivers take a comma or a semicolon between assignments.
std::string SetVariablesSql(std::string assignments) {
  char quote = 0;
  for (char& c : assignments) {
    if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '\'' || c == '"')) {
      quote = c;
    } else if (quote == 0 && c == ';') {
      c = ',';
    }
  }
  if (assignments.ends_with(',')) assignments.pop_back();
  return "SET " + assignments;
}

TlsMode ReadMySqlTlsMode(Driver driver, ParameterReader& reader) {
  using enum TlsMode;
  const auto mode = reader.TakeChoice<TlsMode>({"sslMode"}, {{"DISABLED", kDisabled},
                                                             {"PREFERRED", kPreferred},
                                                             {"REQUIRED", kRequired},
                                                             {"VERIFY_CA", kVerifyCa},
                                                             {"VERIFY_IDENTITY", kVerifyHost},
                                                             {"disable", kDisabled},
                                                             {"trust", kRequired},
                                                             {"verify-ca", kVerifyCa},
                                                             {"verify-full", kVerifyHost}});
  const auto use = reader.TakeFlag({"useSSL"});
  const bool require = reader.TakeFlag({"requireSSL"}).value_or(false);
  const bool verify = reader.TakeFlag({"verifyServerCertificate"}).value_or(false);
  const bool trust = reader.TakeFlag({"trustServerCertificate"}).value_or(false);
  const bool any_host = reader.TakeFlag({"disableSslHostnameVerification"}).value_or(false);
  if (mode) return *mode;
  if (use == true && driver == Driver::kMariaDb && !trust) return any_host ? kVerifyCa : kVerifyHost;
  if (verify && (use != false || require)) return kVerifyCa;
  if (require || use == true) return kRequired;
  return use == false || driver == Driver::kMariaDb ? kDisabled : kPreferred;
}

/// The PEM of the store that the parameters of either driver name, or nothing.
std::string ReadStore(ParameterReader& reader, const std::string& mysql_name, const std::string& mariadb_name,
                      bool with_key) {
  const Property* location = reader.Take({mysql_name + "Url", mariadb_name});
  const Secret password(reader.TakeText({mysql_name + "Password", mariadb_name + "Password"}));
  reader.Take({mysql_name + "Type", mariadb_name + "Type"});  // The file's own bytes tell.
  if (!location) return "";
  const std::string path = location->value.substr(location->value.starts_with("file:") ? 5 : 0);
  const KeyStore store = ReadStoreFile(path, password, password, {location->key, location->where});
  if (store.certificates.empty()) ParameterReader::Fail(*location, "names a store that holds no certificate");
  if (with_key && store.key.empty()) ParameterReader::Fail(*location, "names a store that holds no private key");
  return with_key ? store.certificates + store.key.Reveal() : store.certificates;
}

void ReadMySqlTls(Driver driver, ParameterReader& reader, Tls& tls) {
  tls.mode = ReadMySqlTlsMode(driver, reader);
  tls.ca_file = reader.TakeText({"sslCa", "serverSslCert"});
  tls.certificate_file = reader.TakeText({"sslCert"});
  tls.key_file = reader.TakeText({"sslKey"});
  tls.trust_store = ReadStore(reader, "trustCertificateKeyStore", "trustStore", false);
  tls.key_store = Secret(ReadStore(reader, "clientCertificateKeyStore", "keyStore", true));
  if (const Property* versions = reader.Take({"tlsVersions", "enabledTLSProtocols", "enabledSslProtocolSuites"})) {
    for (const std::string& word : WordsOf(versions->value, ',')) {
      const std::string_view version = TrimBlanks(word);
      if (!version.starts_with("TLSv1")) ParameterReader::Fail(*versions, "must list versions such as TLSv1.2,TLSv1.3");
      if (tls.oldest_version.empty() || version < tls.oldest_version) tls.oldest_version = version;
    }
  }
  if (tls.mode == TlsMode::kDisabled) return;
  // Whoever names a certificate does not mean plain text.
  if (!tls.certificate_file.empty() || !tls.key_store.empty()) tls.mode = std::max(tls.mode, TlsMode::kRequired);
  if (tls.NamesCa()) tls.mode = std::max(tls.mode, TlsMode::kVerifyCa);
}

void ReadMySqlParameters(Driver driver, ParameterReader& reader, Endpoint& endpoint) {
  ReadMySqlTls(driver, reader, endpoint.tls);
  const std::string rsa_key = reader.TakeText({"serverRSAPublicKeyFile"});
  if (!rsa_key.empty()) endpoint.client_options.emplace_back("rsaKey", rsa_key);
  if (reader.TakeFlag({"allowPublicKeyRetrieval"}) == false && endpoint.tls.mode < TlsMode::kRequired) {
    ParameterReader::Fail(*reader.Take({"allowPublicKeyRetrieval"}),
                          "can be false only with sslMode=REQUIRED or stronger");
  }
  reader.TakeTimeout({"connectTimeout"}, 1000, endpoint.connect_timeout);
  reader.TakeTimeout({"socketTimeout"}, 1000, endpoint.socket_timeout);
  if (const Property* zone = reader.Take({"serverTimezone", "connectionTimeZone", "timezone"})) {
    endpoint.time_zones = ReadTimeZone(*zone);
  }
  endpoint.tinyint1_is_boolean = reader.TakeFlag({"tinyInt1isBit"}).value_or(true);
  if (const Property* behavior = reader.Take({"zeroDateTimeBehavior"})) endpoint.zero_date_behavior = *behavior;
  if (const std::string variables = reader.TakeText({"sessionVariables"}); !variables.empty()) {
    endpoint.session_setup.push_back(SetVariablesSql(variables));
  }
}

void ReadPostgresParameters(ParameterReader& reader, Endpoint& endpoint) {
  using enum TlsMode;
  Tls& tls = endpoint.tls;
  const auto mode = reader.TakeChoice<TlsMode>({"sslmode"}, {{"disable", kDisabled},
                                                             {"allow", kPreferred},
                                                             {"prefer", kPreferred},
                                                             {"require", kRequired},
                                                             {"verify-ca", kVerifyCa},
                                                             {"verify-full", kVerifyHost}});
  const auto factory = reader.TakeChoice<TlsMode>(
      {"sslfactory"},
      {{"org.postgresql.ssl.LibPQFactory", kVerifyHost}, {"org.postgresql.ssl.NonValidatingFactory", kRequired}});
  const bool use = reader.TakeChoice<bool>({"ssl"}, {{"true", true}, {"false", false}, {"", true}}).value_or(false);
  tls.mode = mode.value_or(use ? factory.value_or(kVerifyHost) : kPreferred);
  tls.ca_file = reader.TakeText({"sslrootcert"});
  tls.certificate_file = reader.TakeText({"sslcert"});
  tls.key_file = reader.TakeText({"sslkey"});
  tls.key_password = Secret(reader.TakeText({"sslpassword"}));

  reader.TakeTimeout({"connectTimeout", "loginTimeout"}, 1, endpoint.connect_timeout);
  reader.TakeTimeout({"socketTimeout"}, 1, endpoint.socket_timeout);
  constexpr std::pair<std::string_view, const char*> kSameInLibpq[] = {{"ApplicationName", "application_name"},
                                                                       {"channelBinding", "channel_binding"},
                                                                       {"gssEncMode", "gssencmode"},
                                                                       {"options", "options"}};
  for (const auto& [name, keyword] : kSameInLibpq) {
    if (const Property* parameter = reader.Take({name}))
      endpoint.client_options.emplace_back(keyword, parameter->value);
  }
  if (reader.TakeChoice<bool>({"targetServerType"}, {{"any", false}, {"primary", true}, {"master", true}}) == true) {
    endpoint.client_options.emplace_back("target_session_attrs", "read-write");
  }
  if (const Property* schemas = reader.Take({"currentSchema"})) {
    endpoint.session_setup.push_back(
        fmt::format("SELECT set_config('search_path', {}, false)", QuoteText(Dialect::kPostgres, schemas->value)));
  }
}

void ReadSqliteParameters(ParameterReader& reader, Endpoint& endpoint) {
  for (std::string_view pragma : {"busy_timeout", "cache_size", "foreign_keys", "journal_mode", "journal_size_limit",
                                  "recursive_triggers", "secure_delete", "synchronous", "temp_store"}) {
    if (const Property* parameter = reader.Take({pragma})) {
      if (pragma == "journal_mode" && EqualsIgnoringCase(parameter->value, "OFF")) {
        ParameterReader::Fail(*parameter, "cannot be OFF, since a failed batch must be rolled back");
      }
      endpoint.session_setup.push_back(
          fmt::format("PRAGMA {} = {}", pragma, QuoteText(Dialect::kSqlite, parameter->value)));
    }
  }
}

}  // namespace

std::optional<int64_t> ParseZoneOffset(std::string_view zone) {
  if (zone.starts_with("GMT") || zone.starts_with("UTC")) zone.remove_prefix(3);
  if (zone.empty() || zone == "Z") return 0;
  if (zone[0] != '+' && zone[0] != ' ' && zone[0] != '-') return std::nullopt;
  std::string digits(zone.substr(1));
  std::erase(digits, ':');
  if (digits.empty() || digits.size() > 4 || !std::ranges::all_of(digits, absl::ascii_isdigit)) return std::nullopt;
  const int64_t clock = *ParseInteger(digits) * (digits.size() <= 2 ? 100 : 1);
  if (clock > 1400 || clock % 100 >= 60) return std::nullopt;
  return (clock / 100 * 60 + clock % 100) * (zone[0] == '-' ? -1 : 1);
}

void ApplyDriverParameters(Driver driver, const Properties& parameters, Endpoint& endpoint, Warnings& warnings) {
  ParameterReader reader(parameters);
  if (const Property* user = reader.Take({"user"})) endpoint.user = user->value;
  if (const Property* password = reader.Take({"password"})) endpoint.password = Secret(password->value);
  switch (driver) {
    case Driver::kMySql:
    case Driver::kMariaDb:
      ReadMySqlParameters(driver, reader, endpoint);
      return reader.ReportRest(kMySqlTuning, warnings);
    case Driver::kPostgres:
      ReadPostgresParameters(reader, endpoint);
      return reader.ReportRest(kPostgresTuning, warnings);
    case Driver::kSqlite:
      ReadSqliteParameters(reader, endpoint);
      return reader.ReportRest(kSqliteTuning, warnings);
  }
}

}  // namespace etl::jdbc
