#include "proto/address.h"

#include <arpa/inet.h>

#include <charconv>

#include "support/error.h"

namespace hone {
namespace {

bool is_loopback(const std::string& host) {
  in_addr number{};
  if (inet_pton(AF_INET, host.c_str(), &number) == 1) return ntohl(number.s_addr) >> 24 == 127;
  return host == "localhost" || host == "[::1]";
}

}  // namespace

void check_address(const std::string& address, const std::string& flag) {
  if (address.starts_with("unix:")) return;
  const size_t colon = address.rfind(':');
  uint16_t port = 0;
  const char* end = address.data() + address.size();
  if (colon == 0 || colon == std::string::npos ||
      std::from_chars(address.data() + colon + 1, end, port) != std::from_chars_result{end, std::errc()}) {
    throw bad_input(flag + " takes HOST:PORT, such as 127.0.0.1:7070, not '" + address + "'");
  }
  if (!is_loopback(address.substr(0, colon))) {
    throw bad_input(flag + " " + address +
                    ": connections have no TLS and no tokens, so only loopback addresses are allowed");
  }
}

}  // namespace hone
