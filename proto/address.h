// Where a server listens, as "HOST:PORT" or "unix:PATH", and how a caller reaches it.
#pragma once

#include <cstdint>
#include <string>

namespace hone {

struct Address {
  std::string host;  // Without brackets. Empty for a Unix socket.
  uint16_t port = 0;

  // Whether connections to this address stay on this machine.
  bool is_loopback() const;
};

// Throws bad input if the text is malformed. `flag` names the command-line option, for the message.
Address parse_address(const std::string& text, const std::string& flag);

struct Endpoint {
  std::string address;
  std::string authority;  // The CA certificates, as PEM, that verify the server. Empty for no TLS.
  std::string token;      // Sent only over TLS.
};

}  // namespace hone
