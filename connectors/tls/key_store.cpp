#include "connectors/tls/key_store.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <openssl/ssl.h>

#include <cerrno>
#include <fstream>
#include <memory>
#include <system_error>

namespace etl {
namespace {

constexpr std::streamsize kMaxStoreBytes = std::streamsize{4} << 20;

template <auto Free>
struct OpenSslDeleter {
  void operator()(auto* object) const { Free(object); }
};
using Bio = std::unique_ptr<BIO, OpenSslDeleter<BIO_free>>;
using Certificate = std::unique_ptr<X509, OpenSslDeleter<X509_free>>;
using PrivateKey = std::unique_ptr<EVP_PKEY, OpenSslDeleter<EVP_PKEY_free>>;

[[noreturn]] void FailStore(const StoreOrigin& origin, std::string_view problem) {
  ERR_clear_error();
  throw JobError(origin.where, fmt::format("{}: {}", origin.option, problem));
}

Bio Reading(std::string_view bytes) { return Bio(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size()))); }

std::string Written(const Bio& bio) {
  char* bytes = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(bio.get(), &bytes));
  return {bytes, size};
}

std::string ToPem(const X509* certificate) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(bio.get(), certificate);
  return Written(bio);
}

Secret ToPem(const EVP_PKEY* key) {
  const Bio bio(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(bio.get(), key, nullptr, nullptr, 0, nullptr, nullptr);
  return Secret(Written(bio));
}

/// Puts each of a block's dashed lines, and each run of Base64 between them, on a line of its own.
std::string RestoreLineBreaks(std::string_view text) {
  constexpr std::string_view kDashes = "-----";
  std::string lines;
  bool in_label = false;
  while (!text.empty()) {
    const bool dashes = text.starts_with(kDashes);
    if (dashes && !in_label && !lines.empty() && lines.back() != '\n') lines += '\n';
    if (dashes) {
      lines += kDashes;
      if (in_label) lines += '\n';
      in_label = !in_label;
    } else if (in_label || static_cast<unsigned char>(text.front()) > ' ') {
      lines += text.front();
    } else if (!lines.empty() && lines.back() != '\n') {
      lines += '\n';
    }
    text.remove_prefix(dashes ? kDashes.size() : 1);
  }
  return lines;
}

std::string ConversionCommand(const std::string& path) {
  return fmt::format("keytool -importkeystore -srckeystore {0} -destkeystore {0}.p12 -deststoretype PKCS12", path);
}

KeyStore ReadPkcs12(std::string_view bytes, const std::string& path, const Secret& password,
                    const StoreOrigin& origin) {
  const std::unique_ptr<PKCS12, OpenSslDeleter<PKCS12_free>> store(d2i_PKCS12_bio(Reading(bytes).get(), nullptr));
  if (!store) FailStore(origin, fmt::format("{} is neither a PKCS#12 nor a PEM file", path));

  // Java 8 encrypts certificates with RC2, which only this provider has.
  const std::unique_ptr<OSSL_PROVIDER, OpenSslDeleter<OSSL_PROVIDER_unload>> legacy(
      OSSL_PROVIDER_try_load(nullptr, "legacy", /*retain_fallbacks=*/1));
  EVP_PKEY* parsed_key = nullptr;
  X509* parsed_certificate = nullptr;
  STACK_OF(X509)* others = nullptr;
  const absl::Cleanup free_others = [&] { sk_X509_pop_free(others, X509_free); };
  if (!PKCS12_parse(store.get(), password.Reveal().c_str(), &parsed_key, &parsed_certificate, &others)) {
    FailStore(origin, fmt::format("the store's password does not open {}; its key must have that password too", path));
  }
  ERR_clear_error();
  const PrivateKey key(parsed_key);
  const Certificate certificate(parsed_certificate);

  KeyStore result;
  if (key) result.key = ToPem(key.get());
  if (certificate) result.certificates = ToPem(certificate.get());
  for (int i = 0; i < sk_X509_num(others); ++i) result.certificates += ToPem(sk_X509_value(others, i));
  return result;
}

}  // namespace

KeyStore ReadPemStore(std::string_view text, const Secret& key_password, const StoreOrigin& origin) {
  // The headers of OpenSSL's older encrypted keys hold spaces and a blank line that must stay.
  const std::string pem =
      text.find("Proc-Type:") == std::string_view::npos ? RestoreLineBreaks(text) : std::string(text);
  // Given a password, even an empty one, OpenSSL does not ask for it on the terminal.
  void* const password = const_cast<char*>(key_password.Reveal().c_str());

  KeyStore result;
  const Bio certificates = Reading(pem);
  ERR_clear_error();
  while (const Certificate certificate{PEM_read_bio_X509(certificates.get(), nullptr, nullptr, password)}) {
    result.certificates += ToPem(certificate.get());
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) FailStore(origin, "a PEM block is damaged");

  if (pem.find("PRIVATE KEY-----") != std::string::npos) {
    const PrivateKey key(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, nullptr, password));
    if (!key) FailStore(origin, "the private key cannot be read; if it is encrypted, check ssl.key.password");
    result.key = ToPem(key.get());
  }
  ERR_clear_error();
  return result;
}

KeyStore ReadStoreFile(const std::string& path, const Secret& store_password, const Secret& key_password,
                       const StoreOrigin& origin) {
  if (path.find("-----") != std::string::npos) FailStore(origin, "this option takes a file's path, not PEM text");
  std::ifstream file(path, std::ios::binary);
  std::string bytes(kMaxStoreBytes, '\0');
  file.read(bytes.data(), kMaxStoreBytes);
  if (file.good()) FailStore(origin, fmt::format("{} is larger than the limit of 4 MiB", path));
  if (!file.eof()) FailStore(origin, fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
  bytes.resize(static_cast<size_t>(file.gcount()));

  if (bytes.starts_with("\xFE\xED\xFE\xED") || bytes.starts_with("\xCE\xCE\xCE\xCE")) {
    FailStore(origin, fmt::format("{} is a JKS or JCEKS store, which only Java reads; convert it with: {}", path,
                                  ConversionCommand(path)));
  }
  if (bytes.find("-----BEGIN ") != std::string::npos) return ReadPemStore(bytes, key_password, origin);
  return ReadPkcs12(bytes, path, store_password, origin);
}

std::string OpenSslCipherName(const std::string& standard_name) {
  const std::string name = OPENSSL_cipher_name(standard_name.c_str());
  return name == "(NONE)" || name.starts_with("TLS_") ? "" : name;
}

}  // namespace etl
