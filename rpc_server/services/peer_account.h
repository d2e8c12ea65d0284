// Inside the server: which account of this machine is at the other end of a loopback connection.
#pragma once

namespace hone {

// Whether the TCP socket that connects from `peer_port` to `server_port` is this account's or root's.
bool is_own_account(int peer_port, int server_port);

}  // namespace hone
