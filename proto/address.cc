#include "proto/address.h"

#include <arpa/inet.h>

#include <charconv>

#include "support/error.h"

namespace hone {

bool Address::is_loopback() const {
  in_addr number{};
  if (inet_pton(AF_INET, host.c_str(), &number) == 1) return ntohl(number.s_addr) >> 24 == 127;
  return host.empty() || host == "localhost" || host == "::1";
}

Address parse_address(const std::string& text, const std::string& flag) {
  if (text.starts_with("unix:")) return {};
  const size_t colon = text.rfind(':');
  Address address{text.substr(0, colon)};
  if (address.host.starts_with('[') && address.host.ends_with(']'))
    address.host = address.host.substr(1, address.host.size() - 2);
  const char* end = text.data() + text.size();
  if (address.host.empty() || colon == std::string::npos || text.find('/') != std::string::npos ||
      std::from_chars(text.data() + colon + 1, end, address.port) !=
          std::from_chars_result{end, std::errc()}) {
    throw bad_input(flag + " takes HOST:PORT, such as 127.0.0.1:7070, not '" + text + "'");
  }
  return address;
}

}  // namespace hone
