// Inside the server: authentication and authorisation of calls and web pages.
//
// A server with TLS requires a token, whose role decides what the caller may do. A server without TLS admits
// only its own account and root, and nobody once its log has tokens.
#pragma once

#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <optional>

#include "db/ownership.h"
#include "db/tokens.h"

namespace hone {

class Gate {
 public:
  Gate() = default;  // Admits everyone, for a socket in a private folder.
  Gate(const std::filesystem::path& log, bool has_tls);

  // Sets the server's gRPC port, which `admit` needs to find a caller's account.
  void set_port(int port) { port_ = port; }

  // `path` is a gRPC method's or a web page's, and `authorization` is the request's Authorization header.
  // Whatever no rule allows is refused.
  grpc::Status check(std::string_view path, std::string_view authorization) const;

  // Without TLS, refuses a loopback connection between these ports if it comes from another account.
  grpc::Status check_account(int peer_port, int server_port) const;

  // With TLS, checks each call before any of its messages is read. The gate must outlive it.
  std::shared_ptr<grpc::AuthMetadataProcessor> make_processor() const;
  // Each call starts with this, because without TLS gRPC runs no processor.
  grpc::Status admit(const grpc::ServerContext& context) const;

  // For a call that was admitted: whether its token is still valid, and who the caller is. `caller_of` throws
  // if it is not valid. Without tokens, the caller is a nameless admin.
  grpc::Status recheck(const grpc::ServerContext& context) const;
  db::Caller caller_of(const grpc::ServerContext& context) const;

  bool has_valid_token() const;

 private:
  grpc::Status identify(std::string_view authorization, db::Token& token) const;

  std::optional<db::Tokens> tokens_;
  std::filesystem::path log_without_tls_;
  std::atomic<int> port_ = 0;
};

}  // namespace hone
