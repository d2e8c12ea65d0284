// Where a server listens: "HOST:PORT", or "unix:PATH".
#pragma once

#include <string>

namespace hone {

// Nothing authenticates or encrypts a connection, so an address that leaves this machine is bad input, as a
// malformed one is. `flag` is where the user gave it.
void check_address(const std::string& address, const std::string& flag);

}  // namespace hone
