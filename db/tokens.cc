#include "db/tokens.h"

#include <algorithm>
#include <array>

#include "db/connection.h"
#include "db/location.h"
#include "support/hash.h"
#include "support/text.h"

namespace hone::db {
namespace {

constexpr std::array<std::string_view, 5> kRoleNames{"agent", "user", "read-only", "admin", "builder"};

// A secret is 256 random bits, so even an unsalted hash of it cannot be brute-forced.
constexpr size_t kSecretBytes = 32;

constexpr const char* kSchema = R"sql(
CREATE TABLE IF NOT EXISTS tokens(
  sha256 TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
  created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')), revoked_at TEXT);
CREATE UNIQUE INDEX IF NOT EXISTS valid_names ON tokens(name) WHERE revoked_at IS NULL;
)sql";

std::vector<Token> tokens_where(Connection& connection, const std::string& rest, const Row& parameters) {
  std::vector<Token> found;
  for (const Row& r :
       connection.run("SELECT name, role, created_at, revoked_at FROM tokens " + rest, parameters))
    found.push_back({text(r[0]), role_named(text(r[1])), text(r[2]), text(r[3])});
  return found;
}

}  // namespace

std::string_view name_of(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

Role role_named(const std::string& name) {
  const auto* const found = std::ranges::find(kRoleNames, name);
  if (found == kRoleNames.end())
    throw bad_input("a role is agent, builder, read-only, user or admin, not '" + name + "'");
  return static_cast<Role>(found - kRoleNames.begin());
}

std::filesystem::path Tokens::file_of(const std::filesystem::path& log) {
  std::filesystem::path beside = log.string() + ".tokens";
  if (std::filesystem::exists(beside) || !std::filesystem::is_symlink(log)) return beside;
  return std::filesystem::weakly_canonical(log).string() + ".tokens";
}

bool Tokens::exist_for(const std::filesystem::path& log) {
  return std::filesystem::exists(file_of(log)) && !Tokens(log).list().empty();
}

Tokens::Tokens(const std::filesystem::path& log) {
  create_private(file_of(log));
  connection_ = std::make_unique<Connection>(file_of(log), true);
  connection_->run_script(kSchema);
}

Tokens::~Tokens() = default;

std::string Tokens::create(const std::string& name, Role role) {
  if (!is_plain_word(name)) throw bad_input(std::string("a token's name must be ") + kPlainWord);
  std::string secret = "hone_" + to_hex(random_bytes(kSecretBytes));
  if (connection_
          ->run("INSERT INTO tokens(sha256, name, role) VALUES(?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1",
                {sha256(secret), name, std::string(name_of(role))})
          .empty()) {
    throw bad_input(name + " has a token; `hone token revoke " + name + "` makes way for a new one");
  }
  return secret;
}

void Tokens::revoke(const std::string& name) {
  if (connection_
          ->run("UPDATE tokens SET revoked_at = strftime('%Y-%m-%dT%H:%M:%fZ') "
                "WHERE name = ? AND revoked_at IS NULL RETURNING 1",
                {name})
          .empty()) {
    throw bad_input(name + " has no valid token; `hone token list` shows them");
  }
}

std::optional<Token> Tokens::find(std::string_view secret) const {
  const std::vector<Token> found = tokens_where(*connection_, "WHERE sha256 = ?", {sha256(secret)});
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

std::vector<Token> Tokens::list() const { return tokens_where(*connection_, "ORDER BY rowid", {}); }

}  // namespace hone::db
