// Inside the server: who may make which call. A server with TLS asks for a token, and one without asks
// nobody.
#pragma once

#include <grpcpp/security/auth_metadata_processor.h>
#include <grpcpp/server_context.h>

#include <optional>

#include "db/tokens.h"

namespace hone {

class Gate {
 public:
  Gate() = default;  // Open.
  explicit Gate(const std::filesystem::path& log) : tokens_(std::in_place, log) {}

  // `path` is a call's or a web page's, and `authorization` is its header of that name. What no rule allows
  // is refused.
  grpc::Status check(std::string_view path, std::string_view authorization) const;

  // Checks each call before any of its messages is read. The gate must outlive it.
  std::shared_ptr<grpc::AuthMetadataProcessor> make_processor() const;

  // For a call that was let in: whether its token still holds, and whose it is.
  grpc::Status recheck(const grpc::ServerContext& context) const;
  std::optional<std::string> caller_of(const grpc::ServerContext& context) const;

  bool has_valid_token() const;

 private:
  grpc::Status identify(std::string_view authorization, db::Token& token) const;

  std::optional<db::Tokens> tokens_;
};

}  // namespace hone
