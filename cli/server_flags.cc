#include "cli/server_flags.h"

#include <cstdlib>

#include "proto/certificates.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace hone::cli {
namespace {

// The message never repeats the text, which may be a secret.
std::string token_in(std::string text, const std::string& source) {
  constexpr const char* kBlanks = " \t\r\n";
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  text.erase(0, text.find_first_not_of(kBlanks));
  text.erase(text.find_last_not_of(kBlanks) + 1);
  if (!is_plain_word(text))
    throw bad_input(source + " does not hold a token, as `hone token create` prints one");
  return text;
}

}  // namespace

void ServerFlags::add_to(Command& command, const std::string& help, bool required) {
  command.add({"--server", "HOST:PORT", help, required}, address);
  command.add({"--ca", "FILE", "The farm's ca.pem, where the server has TLS"}, authority_file);
  command.add({"--token-file", "FILE", "The token, where the server has TLS (default: $HONE_TOKEN)"},
              token_file);
}

Endpoint ServerFlags::endpoint() const {
  if (authority_file.empty()) {
    if (!token_file.empty())
      throw bad_input("--token-file needs --ca, because a token is sent only over TLS");
    return {address};
  }
  Endpoint endpoint{address, read_certificates(authority_file)};
  const char* variable = secure_getenv("HONE_TOKEN");
  if (!token_file.empty()) {
    endpoint.token = token_in(read_file(token_file), token_file);
  } else if (variable != nullptr && *variable != '\0') {
    endpoint.token = token_in(variable, "HONE_TOKEN");
  }
  return endpoint;
}

}  // namespace hone::cli
