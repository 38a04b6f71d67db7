#pragma once

#include <string>
#include <string_view>

#include "config/job_error.h"
#include "config/secret.h"

namespace etl {

/// What a trust store or a key store holds, as PEM.
struct KeyStore {
  std::string certificates;  ///< That of the key comes first.
  Secret key;                ///< Decrypted. Empty if the store has none.
};

/// The option that a store came from, for messages.
struct StoreOrigin {
  std::string_view option;
  Location where;
};

/// Reads PEM text, whose line breaks may have become spaces, as Java allows. Throws JobError.
KeyStore ReadPemStore(std::string_view text, const Secret& key_password, const StoreOrigin& origin);

/// Reads a PEM or a PKCS#12 file, whichever it is: Java too opens PKCS#12 under the type JKS. Throws JobError.
KeyStore ReadStoreFile(const std::string& path, const Secret& store_password, const Secret& key_password,
                       const StoreOrigin& origin);

/// OpenSSL's name of a TLS 1.2 cipher suite that Java names so; empty if there is none.
std::string OpenSslCipherName(const std::string& standard_name);

}  // namespace etl
