// Who may use a server. The tokens' hashes lie in a file of their own, so that no query, copy or export of
// the log has them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone::db {

class Connection;

enum class Role : uint8_t { agent, user, read_only, admin, builder };
std::string_view name_of(Role role);
Role role_named(const std::string& name);  // An unknown one is bad input.

struct Token {
  std::string name;
  Role role = Role::read_only;
  std::string created_at;
  std::string revoked_at;  // Empty while it is valid.
};

// Threads may share a Tokens. Nothing is cached, so another process's change takes effect at once.
class Tokens {
 public:
  // `log` + ".tokens". If that does not exist and `log` is a symbolic link, the file is beside the link's
  // target.
  static std::filesystem::path file_of(const std::filesystem::path& log);
  // Whether any token was ever made for the log. It creates nothing.
  static bool exist_for(const std::filesystem::path& log);

  // Creates the tokens' file if needed, readable only by its owner.
  explicit Tokens(const std::filesystem::path& log);
  ~Tokens();

  // Returns the secret, of which only the hash is stored. A name that already has a valid token is bad input.
  std::string create(const std::string& name, Role role);
  // A name with no valid token is bad input.
  void revoke(const std::string& name);

  std::optional<Token> find(std::string_view secret) const;
  std::vector<Token> list() const;  // Oldest first.

 private:
  std::unique_ptr<Connection> connection_;
};

}  // namespace hone::db
