#include "connectors/kafka/security_settings.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "connectors/kafka/jaas.h"
#include "connectors/tls/key_store.h"
#include "engine/data/text.h"

namespace etl::kafka {
namespace {

bool IsAnyOf(std::string_view value, std::initializer_list<std::string_view> choices) {
  return std::ranges::any_of(choices, [&](auto choice) { return EqualsIgnoringCase(TrimBlanks(value), choice); });
}

/// For keys whose value is no secret.
void RequireAnyOf(const Property& property, std::initializer_list<std::string_view> choices) {
  if (IsAnyOf(property.value, choices)) return;
  const std::vector<std::string> names(choices.begin(), choices.end());
  throw JobError(property.where, fmt::format("{} = {} is not supported; use one of {}", property.key,
                                             Excerpt(property.value), absl::StrJoin(names, ", ")));
}

std::vector<std::string> ListItems(const std::string& text) {
  return absl::StrSplit(text, absl::ByAnyChar(", "), absl::SkipEmpty());
}

class SecurityTranslator {
 public:
  SecurityTranslator(Properties& config, ClientSettings& settings) : config_(config), settings_(settings) {}

  void Protocol(Warnings& warnings) {
    std::string protocol = "PLAINTEXT";
    if (const auto given = Take("security.protocol")) {
      RequireAnyOf(*given, {"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"});
      protocol = AsciiUpper(TrimBlanks(given->value));
      protocol_where_ = given->where;
    }
    settings_.properties["security.protocol"] = protocol;
    const auto warn_if_unused = [&](std::string_view prefix, bool used) {
      const auto found = std::ranges::find_if(config_, [&](const Property& p) { return p.key.starts_with(prefix); });
      if (used || found == config_.end()) return;
      warnings.Add(found->where, fmt::format("{} has no effect while security.protocol is {}", found->key, protocol));
    };
    warn_if_unused("ssl.", protocol.ends_with("SSL"));
    warn_if_unused("sasl.", protocol.starts_with("SASL"));
  }

  void TlsPolicy() {
    std::string identification = "https";
    if (const auto given = Take("ssl.endpoint.identification.algorithm")) {
      if (!TrimBlanks(given->value).empty()) RequireAnyOf(*given, {"https", "none"});
      if (!IsAnyOf(given->value, {"https"})) identification = "none";
    }
    settings_.properties["ssl.endpoint.identification.algorithm"] = identification;

    // These ask for what OpenSSL does anyway. In Java too, ssl.protocol = TLSv1.3 allows 1.2.
    if (const auto given = Take("ssl.protocol")) RequireAnyOf(*given, {"TLS", "TLSv1.2", "TLSv1.3", "SSL"});
    if (const auto given = Take("ssl.keymanager.algorithm")) RequireAnyOf(*given, {"SunX509", "PKIX"});
    if (const auto given = Take("ssl.trustmanager.algorithm")) RequireAnyOf(*given, {"SunX509", "PKIX"});
    if (const auto given = Take("ssl.enabled.protocols")) {
      if (std::ranges::count(ListItems(given->value), "TLSv1.2") == 0) {
        throw JobError(given->where,
                       "ssl.enabled.protocols must include TLSv1.2, since librdkafka cannot turn it off; restrict the "
                       "versions on the broker, or with MinProtocol in OpenSSL's configuration");
      }
    }
    if (const auto given = Take("ssl.cipher.suites")) settings_.properties[given->key] = CipherList(*given);
  }

  void TrustStore() {
    TakeStoreType("ssl.truststore.type");
    const Secret password = TakeSecret("ssl.truststore.password");
    const auto file = Take("ssl.truststore.location");
    const auto text = Take("ssl.truststore.certificates");
    if (!file && !text) return;
    if (file && text) FailBoth(*file, text->key);
    const Property& given = file ? *file : *text;
    RefuseBeside(given, {"ssl.ca.location", "ssl.ca.pem"});
    const StoreOrigin origin{given.key, given.where};
    const KeyStore store =
        file ? ReadStoreFile(given.value, password, password, origin) : ReadPemStore(given.value, password, origin);
    if (store.certificates.empty()) throw JobError(given.where, given.key + " holds no certificate");
    settings_.properties["ssl.ca.pem"] = store.certificates;
  }

  void ClientKeyStore() {
    TakeStoreType("ssl.keystore.type");
    const Secret password = TakeSecret("ssl.keystore.password");
    const auto file = Take("ssl.keystore.location");
    const auto key = Take("ssl.keystore.key");
    const auto chain = Take("ssl.keystore.certificate.chain");
    if (!file && !key && !chain) return;
    if (file && (key || chain)) FailBoth(*file, key ? key->key : chain->key);
    const Property& given = file ? *file : key ? *key : *chain;
    RefuseBeside(given, {"ssl.key.location", "ssl.key.pem", "ssl.certificate.location", "ssl.certificate.pem"});

    const Secret key_password = TakeSecret("ssl.key.password");
    const StoreOrigin origin{given.key, given.where};
    KeyStore store = file ? ReadStoreFile(given.value, password, key_password, origin)
                          : ReadPemStore(given.value, key_password, origin);
    if (chain) store.certificates = ReadPemStore(chain->value, key_password, {chain->key, chain->where}).certificates;
    if (store.key.empty() && file && !store.certificates.empty()) return;  // A trust store given twice, as Java allows.
    if (store.key.empty() || store.certificates.empty()) {
      throw JobError(given.where,
                     fmt::format("{}: the key store needs both a private key and its certificate chain", given.key));
    }
    settings_.properties["ssl.key.pem"] = store.key.Reveal();
    settings_.certificate_chain = store.certificates;
  }

  void Sasl() {
    auto mechanism = Take("sasl.mechanism");
    if (const auto plural = Take("sasl.mechanisms")) {
      if (mechanism && mechanism->value != plural->value) FailBoth(*plural, mechanism->key);
      mechanism = plural;
    }
    if (mechanism) RequireAnyOf(*mechanism, {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER"});
    const std::string name = mechanism ? AsciiUpper(TrimBlanks(mechanism->value)) : "GSSAPI";
    if (mechanism) settings_.properties["sasl.mechanism"] = name;
    const bool by_password = name == "PLAIN" || name.starts_with("SCRAM");

    if (const auto jaas = Take("sasl.jaas.config")) {
      Login(*jaas, by_password);
    } else if (settings_.Get("security.protocol").starts_with("SASL")) {
      if (!mechanism && !Has("sasl.kerberos.principal")) {
        throw JobError(protocol_where_, "SASL needs sasl.mechanism among the properties, such as PLAIN");
      }
      if (by_password && !(Has("sasl.username") && Has("sasl.password"))) {
        throw JobError(mechanism->where, fmt::format("sasl.mechanism {} needs sasl.jaas.config, with "
                                                     "a username and a password",
                                                     name));
      }
    }
  }

 private:
  std::optional<Property> Take(std::string_view key) { return TakeProperty(config_, key); }

  bool Has(std::string_view key) const { return std::ranges::find(config_, key, &Property::key) != config_.end(); }

  Secret TakeSecret(std::string_view key) {
    const auto given = Take(key);
    return given ? Secret(given->value) : Secret();
  }

  /// The file's content says what it is; the type only rules out the stores that are no files.
  void TakeStoreType(std::string_view key) {
    if (const auto given = Take(key)) RequireAnyOf(*given, {"PEM", "PKCS12", "JKS"});
  }

  [[noreturn]] static void FailBoth(const Property& given, std::string_view other) {
    throw JobError(given.where, fmt::format("the properties {} and {} are both given; keep one", given.key, other));
  }

  void RefuseBeside(const Property& given, std::initializer_list<std::string_view> others) const {
    for (const std::string_view other : others) {
      if (Has(other)) FailBoth(given, other);
    }
  }

  static std::string CipherList(const Property& given) {
    if (!TrimBlanks(given.value).starts_with("TLS_")) return given.value;  // In OpenSSL's notation already.
    std::vector<std::string> names;
    for (const std::string& suite : ListItems(given.value)) {
      names.push_back(OpenSslCipherName(suite));
      if (!names.back().empty()) continue;
      throw JobError(given.where, fmt::format("ssl.cipher.suites: {} is not a TLS 1.2 suite that OpenSSL knows, and "
                                              "librdkafka can choose no others",
                                              Excerpt(suite)));
    }
    return absl::StrJoin(names, ":");
  }

  void Login(const Property& jaas, bool by_password) {
    JaasLogin login = ParseJaas(jaas.value, jaas.where);
    const auto fail = [&](std::string_view problem) {
      throw JobError(jaas.where, fmt::format("sasl.jaas.config {}", problem));
    };
    if (login.module.ends_with(".Krb5LoginModule")) {
      fail(
          "for Kerberos is not supported; set librdkafka's sasl.kerberos.principal, sasl.kerberos.keytab and "
          "sasl.kerberos.service.name instead");
    }
    if (login.module.ends_with(".OAuthBearerLoginModule")) {
      fail(
          "for OAuth is not supported; set librdkafka's sasl.oauthbearer.method = oidc, sasl.oauthbearer.client.id "
          "and sasl.oauthbearer.client.secret instead");
    }
    if (!login.module.ends_with(".PlainLoginModule") && !login.module.ends_with(".ScramLoginModule")) {
      fail("names a login module that needs Java; only PlainLoginModule and ScramLoginModule are supported");
    }
    if (!by_password) fail("needs sasl.mechanism = PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512");
    RefuseBeside(jaas, {"sasl.username", "sasl.password"});
    for (const std::string name : {"username", "password"}) {
      const auto option = login.options.extract(name);
      if (!option || option.mapped().empty()) fail("lacks the " + name);
      if (option.mapped().find('\0') != std::string::npos) fail("has a NUL character in the " + name);
      settings_.properties["sasl." + name] = option.mapped();
    }
    login.options.erase("serviceName");  // Often copied from Kerberos entries. These modules do not read it.
    // Its name is not quoted: after a stray quote, it is a piece of the password.
    if (!login.options.empty()) fail("has an option other than username and password, which is not supported");
  }

  Properties& config_;
  ClientSettings& settings_;
  Location protocol_where_;
};

}  // namespace

void TranslateSecurity(Properties& config, ClientSettings& settings, Warnings& warnings) {
  SecurityTranslator translator(config, settings);
  translator.Protocol(warnings);
  translator.TlsPolicy();
  translator.TrustStore();
  translator.ClientKeyStore();
  translator.Sasl();
}

}  // namespace etl::kafka
