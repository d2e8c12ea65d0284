// Where a server listens, as "HOST:PORT" or "unix:PATH", and how a caller reaches it.
#pragma once

#include <cstdint>
#include <string>

namespace hone {

struct Address {
  std::string host;  // Without brackets. Empty for a Unix socket.
  uint16_t port = 0;

  // Whether connections to it stay on this machine.
  bool is_loopback() const;
};

// A malformed one is bad input. `flag` is where the user gave it.
Address parse_address(const std::string& text, const std::string& flag);

struct Endpoint {
  std::string address;
  std::string authority;  // The certificates, as PEM, that the server's must be signed by. Empty for no TLS.
  std::string token;      // Sent only over TLS.
};

}  // namespace hone
