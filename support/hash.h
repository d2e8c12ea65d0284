// SHA-256, as 64 lowercase hex digits, and randomness that is fit for secrets.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace hone {

class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  void add(std::span<const std::byte> bytes);

  // Reads the file piece by piece. A file that cannot be read is bad input.
  void add_file(const std::filesystem::path& path);

  // Returns the hash of all that was added. Call it only once.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256(std::string_view bytes);
std::string sha256(std::span<const std::byte> bytes);

std::string random_bytes(size_t count);

}  // namespace hone
