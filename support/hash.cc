#include "support/hash.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <array>

#include "support/error.h"
#include "support/files.h"

namespace hone {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  ensure(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1, "OpenSSL offers SHA-256");
}

void Sha256::add(std::string_view bytes) { add(std::as_bytes(std::span(bytes))); }

void Sha256::add(std::span<const std::byte> bytes) {
  ensure(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1, "a hash takes more bytes");
}

void Sha256::add_file(const std::filesystem::path& path) {
  read_file_in_pieces(path, [&](std::string_view piece) { add(piece); });
}

std::string Sha256::finish() {
  std::array<unsigned char, 32> digest{};
  ensure(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1, "a hash is finished once");
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : digest) hex += {kDigits[byte >> 4], kDigits[byte & 15]};
  return hex;
}

std::string sha256(std::string_view bytes) { return sha256(std::as_bytes(std::span(bytes))); }

std::string sha256(std::span<const std::byte> bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string random_bytes(size_t count) {
  std::string bytes(count, '\0');
  ensure(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) == 1,
         "the system has randomness");
  return bytes;
}

}  // namespace hone
