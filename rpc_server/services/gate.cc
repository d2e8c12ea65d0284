#include "rpc_server/services/gate.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "proto/channel.h"
#include "rpc_server/services/peer_account.h"

namespace hone {
namespace {

using db::Role;
using grpc::StatusCode;

constexpr std::string_view kTuning = "/hone.v1.Tuning/";
// The calls that the read-only role may make. None returns a library, because that holds the model's weights.
constexpr std::array<std::string_view, 9> kReading{
    "Handshake", "Watch", "GetJob", "ListJobs", "ListDevices", "ListBuilders", "Query", "Export", "Backup"};

// The health check needs no token: load balancers use it, and it reveals only that the server is up.
bool is_public(std::string_view path) { return path.starts_with("/grpc.health.v1.Health/"); }

bool allows(Role role, std::string_view path) {
  if (role == Role::agent) return path == "/hone.v1.Agents/Work";
  if (role == Role::builder) return path == "/hone.v1.Builders/Compile";
  if (path == "/" || path.starts_with("/jobs/") || path == "/metrics" ||
      path.starts_with("/grpc.reflection."))
    return true;
  return path.starts_with(kTuning) &&
         (role != Role::read_only || std::ranges::count(kReading, path.substr(kTuning.size())) > 0);
}

std::string_view header(const std::multimap<grpc::string_ref, grpc::string_ref>& headers, const char* name) {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : std::string_view(found->second.data(), found->second.size());
}

class Processor : public grpc::AuthMetadataProcessor {
 public:
  explicit Processor(const Gate& gate) : gate_(gate) {}

  bool IsBlocking() const override { return false; }
  grpc::Status Process(const InputMetadata& headers, grpc::AuthContext* /*context*/,
                       OutputMetadata* /*consumed*/, OutputMetadata* /*response*/) override {
    return gate_.check(header(headers, ":path"), header(headers, "authorization"));
  }

 private:
  const Gate& gate_;
};

}  // namespace

Gate::Gate(const std::filesystem::path& log, bool has_tls) {
  if (has_tls) {
    tokens_.emplace(log);
  } else {
    log_without_tls_ = log;
  }
}

grpc::Status Gate::identify(std::string_view authorization, db::Token& token) const {
  constexpr std::string_view kBearer = "Bearer ";
  try {
    if (!tokens_) {
      token.role = Role::admin;
      if (log_without_tls_.empty() || !db::Tokens::exist_for(log_without_tls_)) return grpc::Status::OK;
      return {StatusCode::UNAUTHENTICATED,
              "this server's log now has tokens, so it must be restarted with --tls-cert and --tls-key"};
    }
    if (!authorization.starts_with(kBearer))
      return {StatusCode::UNAUTHENTICATED,
              "this server needs a token; give --token-file FILE, or set HONE_TOKEN"};
    const std::optional<db::Token> found = tokens_->find(authorization.substr(kBearer.size()));
    if (!found) return {StatusCode::UNAUTHENTICATED, "this server does not know the token"};
    token = *found;
  } catch (const std::exception& error) {
    spdlog::error("{}", error.what());
    return {StatusCode::INTERNAL, "the server cannot read its tokens"};
  }
  if (!token.revoked_at.empty())
    return {StatusCode::UNAUTHENTICATED, "the token of " + token.name + " is revoked"};
  return grpc::Status::OK;
}

grpc::Status Gate::check(std::string_view path, std::string_view authorization) const {
  if (is_public(path)) return grpc::Status::OK;
  db::Token token;
  grpc::Status status = identify(authorization, token);
  if (status.ok() && tokens_ && !allows(token.role, path)) {
    status = {StatusCode::PERMISSION_DENIED, "the token of " + token.name + " has the role " +
                                                 std::string(name_of(token.role)) +
                                                 ", which may not do this"};
  }
  if (!status.ok()) spdlog::info("a call is refused: {}", status.error_message());
  return status;
}

grpc::Status Gate::check_account(int peer_port, int server_port) const {
  if (log_without_tls_.empty() || is_own_account(peer_port, server_port)) return grpc::Status::OK;
  return {StatusCode::PERMISSION_DENIED,
          "without TLS and tokens, this server answers only to the account that runs it"};
}

std::shared_ptr<grpc::AuthMetadataProcessor> Gate::make_processor() const {
  return std::make_shared<Processor>(*this);
}

// A Unix socket's own permissions keep other accounts out.
grpc::Status Gate::admit(const grpc::ServerContext& context) const {
  const std::string peer = context.peer();
  const grpc::Status status = peer.starts_with("ipv")
                                  ? check_account(std::stoi(peer.substr(peer.rfind(':') + 1)), port_)
                                  : grpc::Status::OK;
  return status.ok() ? recheck(context) : status;
}

grpc::Status Gate::recheck(const grpc::ServerContext& context) const {
  db::Token token;
  return identify(header(context.client_metadata(), "authorization"), token);
}

db::Caller Gate::caller_of(const grpc::ServerContext& context) const {
  db::Token token;
  const grpc::Status status = identify(header(context.client_metadata(), "authorization"), token);
  if (!status.ok()) throw bad_input(status.error_message());
  return {token.name, token.role == Role::admin};
}

bool Gate::has_valid_token() const {
  return tokens_ && std::ranges::count(tokens_->list(), "", &db::Token::revoked_at) > 0;
}

}  // namespace hone
