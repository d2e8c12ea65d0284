#include "rpc_server/services/peer_account.h"

#include <fmt/format.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <fstream>
#include <optional>
#include <sstream>

namespace hone {
namespace {

// Whether the peer's socket in /proc/net/tcp belongs to this account or root. Nothing if it is not listed.
// Sockets on several loopback addresses may have the same two ports, and then all of them must qualify. A
// socket that is closing no longer shows its owner.
std::optional<bool> look_up(int peer_port, int server_port) {
  const std::string from = fmt::format(":{:04X} ", peer_port);
  const std::string to = fmt::format(":{:04X}", server_port);
  std::optional<bool> is_ours;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream file(table);
    for (std::string line; std::getline(file, line);) {
      if (line.find(from) == std::string::npos) continue;
      std::istringstream fields(line);
      std::string skipped;
      std::string local;
      std::string remote;
      int state = 0;
      uid_t account = 0;
      fields >> skipped >> local >> remote >> std::hex >> state >> skipped >> skipped >> skipped >>
          std::dec >> account;
      if (!fields || !(local + " ").ends_with(from) || !remote.ends_with(to) || state == TCP_TIME_WAIT)
        continue;
      is_ours = is_ours.value_or(true) && state == TCP_ESTABLISHED && (account == geteuid() || account == 0);
    }
  }
  return is_ours;
}

}  // namespace

bool is_own_account(int peer_port, int server_port) {
  // Reading /proc/net/tcp is not atomic, and can skip a socket while others open and close.
  for (int tries = 0; tries < 5; ++tries) {
    if (const std::optional<bool> is_ours = look_up(peer_port, server_port)) return *is_ours;
  }
  return false;
}

}  // namespace hone
