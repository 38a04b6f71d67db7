// DES and AES, as SeaTunnel uses them: in CBC mode with PKCS#5 padding, and spelt in Base64. InLong's
// ENCRYPT has ECB mode.

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <memory>
#include <string>

#include "engine/data/text.h"
#include "transforms/sql/functions/vectorize.h"

namespace etl::sql {
namespace {

const unsigned char* AsOctets(Text text) { return reinterpret_cast<const unsigned char*>(text.data()); }
unsigned char* OctetsOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

class BlockCipher {
 public:
  /// Gives `prefix` and the cipher text, in Base64 or in hexadecimal capitals.
  void Encrypt(Result& out, Text plain, Text iv, Text prefix, bool in_hex = false) {
    if (plain.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    secret_ = prefix;
    if (!Run(true, plain, iv, secret_)) return out.Fail("this system's OpenSSL does not offer the cipher");
    if (in_hex) {
      text_ = absl::AsciiStrToUpper(absl::BytesToHexString(secret_));
    } else {
      absl::Base64Escape(secret_, &text_);
    }
    out.Set(text_);
  }

  /// Without an IV, the first block is the IV.
  void Decrypt(Result& out, Text base64, std::optional<Text> iv) {
    if (base64.size() > kMaxTextBytes) return out.Fail(kTextTooLong);
    if (!absl::Base64Unescape({base64.data(), base64.size()}, &secret_)) return out.Fail("the text is not Base64");
    const Text secret = secret_;
    const size_t start = iv ? 0 : static_cast<size_t>(EVP_CIPHER_get_iv_length(cipher_));
    text_.clear();
    if (secret.size() <= start || !Run(false, secret.substr(start), iv.value_or(secret), text_) ||
        !IsValidUtf8(text_)) {
      return out.Fail("the text was not encrypted with this key");
    }
    out.Set(text_);
  }

 protected:
  void SetKey(const EVP_CIPHER* cipher, std::string key) {
    cipher_ = cipher;
    key_ = std::move(key);
  }

 private:
  /// Appends to `output`. False if the input is not cipher text for this key.
  bool Run(bool encrypt, Text input, Text iv, std::string& output) {
    const size_t start = output.size();
    output.resize(start + input.size() + EVP_MAX_BLOCK_LENGTH);
    unsigned char* bytes = OctetsOf(output) + start;
    int body = 0;
    int tail = 0;
    const bool done =
        EVP_CipherInit_ex(context_.get(), cipher_, nullptr, AsOctets(key_), AsOctets(iv), encrypt) == 1 &&
        EVP_CipherUpdate(context_.get(), bytes, &body, AsOctets(input), static_cast<int>(input.size())) == 1 &&
        EVP_CipherFinal_ex(context_.get(), bytes + body, &tail) == 1;
    if (!done) ERR_clear_error();  // Or this thread's next TLS call would report it.
    output.resize(start + static_cast<size_t>(body) + static_cast<size_t>(tail));
    return done;
  }

  const EVP_CIPHER* cipher_ = nullptr;
  std::string key_;
  std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
  std::string secret_;
  std::string text_;
};

struct DesCipher : BlockCipher {
  static constexpr Text kIv = "12345678";

  explicit DesCipher(Text key) {
    const std::string part(key.substr(0, 8));
    if (part.size() < 8) throw ArgumentError("the key must have at least 8 bytes");
    // OpenSSL 3 has single DES only in its legacy provider. Triple DES with one key thrice is the same cipher.
    SetKey(EVP_des_ede3_cbc(), part + part + part);
  }
};

struct DesFunction {
  void Prepare(std::span<const Argument> arguments) { prepared.Prepare(ConstantText(arguments, 0)); }

  Prepared<DesCipher> prepared;
};

struct DesEncrypt : DesFunction {
  static constexpr FunctionDoc kDoc{
      .syntax = "DES_ENCRYPT(key, s)",
      .summary =
          "`s` under DES-CBC with the key's first 8 bytes, in Base64. DES is broken: use it only to exchange "
          "data with SeaTunnel.",
      .example = "DES_ENCRYPT('my-secret', 'hello')",
      .example_result = "'PECjdGTc+CE='"};
  void operator()(Result& out, Text key, Text plain) {
    if (DesCipher* cipher = prepared.Get(out, key)) cipher->Encrypt(out, plain, DesCipher::kIv, "");
  }
};

struct DesDecrypt : DesFunction {
  static constexpr FunctionDoc kDoc{.syntax = "DES_DECRYPT(key, s)",
                                    .summary = "The text that `DES_ENCRYPT` was given. Anything else fails the row.",
                                    .example = "DES_DECRYPT('my-secret', 'PECjdGTc+CE=')",
                                    .example_result = "'hello'"};
  void operator()(Result& out, Text key, Text base64) {
    if (DesCipher* cipher = prepared.Get(out, key)) cipher->Decrypt(out, base64, DesCipher::kIv);
  }
};

struct AesCipher : BlockCipher {
  explicit AesCipher(Text key) {
    constexpr Text kRawKey = "base64:";
    if (TrimBlanks(key).empty()) throw ArgumentError("the key is empty");
    std::string bytes(SHA256_DIGEST_LENGTH, '\0');
    if (!key.starts_with(kRawKey)) {
      SHA256(AsOctets(key), key.size(), OctetsOf(bytes));
      bytes.resize(16);
    } else if (!absl::Base64Unescape(std::string(key.substr(kRawKey.size())), &bytes)) {
      bytes.clear();
    }
    const size_t size = bytes.size();
    if (size != 16 && size != 24 && size != 32) {
      throw ArgumentError("after base64: the key must be the Base64 of 16, 24 or 32 bytes");
    }
    SetKey(size == 16 ? EVP_aes_128_cbc() : size == 24 ? EVP_aes_192_cbc() : EVP_aes_256_cbc(), std::move(bytes));
  }
};

struct AesFunction {
  static constexpr size_t kIvBytes = 16;
  static constexpr Text kWrongIv = "the IV must have 16 bytes";

  void Prepare(std::span<const Argument> arguments) {
    prepared.Prepare(ConstantText(arguments, 1));
    const std::optional<Text> iv = ConstantText(arguments, 2);
    if (arguments.size() > 2 && iv && iv->size() != kIvBytes) throw ArgumentError(std::string(kWrongIv));
  }

  /// Fails the row and returns nullptr if the key or the IV is wrong.
  AesCipher* Get(Result& out, Text key, std::optional<Text> iv) {
    if (!iv || iv->size() == kIvBytes) return prepared.Get(out, key);
    out.Fail(kWrongIv);
    return nullptr;
  }

  Prepared<AesCipher> prepared;
};

struct AesEncrypt : AesFunction {
  static constexpr FunctionDoc kDoc{
      .syntax = "AES_ENCRYPT(s, key[, iv])",
      .summary =
          "`s` under AES-CBC, in Base64. The key is `base64:` and 16, 24 or 32 bytes, or a phrase whose SHA-256 gives "
          "16. Without an IV of 16 bytes, a random one is put before the cipher text.",
      .example = "AES_ENCRYPT('hello', 'my-secret', '0123456789abcdef')",
      .example_result = "'It68L2y2pK5ifXoo0HvplA=='",
      .varies = true};
  void operator()(Result& out, Text plain, Text key, Omittable<Text> iv) {
    AesCipher* cipher = Get(out, key, iv);
    if (cipher == nullptr) return;
    if (iv) return cipher->Encrypt(out, plain, *iv, "");
    if (RAND_bytes(OctetsOf(random_iv), kIvBytes) != 1) return out.Fail("OpenSSL has no random bytes");
    cipher->Encrypt(out, plain, random_iv, random_iv);
  }

  std::string random_iv = std::string(kIvBytes, '\0');
};

struct AesDecrypt : AesFunction {
  static constexpr FunctionDoc kDoc{.syntax = "AES_DECRYPT(s, key[, iv])",
                                    .summary = "The text that `AES_ENCRYPT` was given. CBC cannot prove a key right.",
                                    .example = "AES_DECRYPT(AES_ENCRYPT('hello', 'my-secret'), 'my-secret')",
                                    .example_result = "'hello'"};
  void operator()(Result& out, Text base64, Text key, Omittable<Text> iv) {
    if (AesCipher* cipher = Get(out, key, iv)) cipher->Decrypt(out, base64, iv);
  }
};

struct InLongAes : BlockCipher {
  /// InLong draws the key from Java's SHA1PRNG, whose first bytes are the digest of the seed's digest.
  explicit InLongAes(Text seed) {
    std::string state(SHA_DIGEST_LENGTH, '\0');
    std::string key = state;
    SHA1(AsOctets(seed), seed.size(), OctetsOf(state));
    SHA1(AsOctets(state), state.size(), OctetsOf(key));
    SetKey(EVP_aes_128_ecb(), key.substr(0, 16));
  }
};

struct InLongTripleDes : BlockCipher {
  explicit InLongTripleDes(Text phrase) {
    std::string key(phrase);
    key.resize(24, '0');
    SetKey(EVP_des_ede3_ecb(), std::move(key));
  }
};

struct InLongEncrypt {
  static constexpr FunctionDoc kDoc{
      .syntax = "ENCRYPT(s, key, cipher)",
      .summary =
          "As InLong's: `s` under the constant `'AES'`, in hexadecimal digits, or `'DESede'`, in Base64. Equal blocks "
          "look alike in its ECB mode: use it only to exchange data with InLong.",
      .example = "ENCRYPT('hello', 'my-secret', 'DESede')",
      .example_result = "'YBoIalq3tDk='"};

  void Prepare(std::span<const Argument> arguments) {
    const Text cipher = ConstantText(arguments, 2).value_or("");
    is_aes = EqualsIgnoringCase(cipher, "AES");
    if (!is_aes && !EqualsIgnoringCase(cipher, "DESede")) throw ArgumentError("the cipher is 'AES' or 'DESede'");
    aes.Prepare(ConstantText(arguments, 1));
    des.Prepare(ConstantText(arguments, 1));
  }

  void operator()(Result& out, Text plain, Text key, Text /*cipher*/) {
    BlockCipher* cipher = is_aes ? static_cast<BlockCipher*>(aes.Get(out, key)) : des.Get(out, key);
    if (cipher != nullptr) cipher->Encrypt(out, plain, /*iv=*/"", /*prefix=*/"", /*in_hex=*/is_aes);
  }

  bool is_aes = false;
  Prepared<InLongAes> aes;
  Prepared<InLongTripleDes> des;
};

}  // namespace

void AddCipherFunctions(std::vector<BuiltinFunction>& functions) {
  functions.insert(functions.end(), {Define<AesEncrypt>(), Define<AesDecrypt>(), Define<DesEncrypt>(),
                                     Define<DesDecrypt>(), Define<InLongEncrypt>()});
}

}  // namespace etl::sql
