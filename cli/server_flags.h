// The flags that say how to reach a server.
#pragma once

#include "cli/command.h"
#include "proto/address.h"

namespace hone::cli {

struct ServerFlags {
  std::string address;
  std::string authority_file;
  std::string token_file;

  void add_to(Command& command, const std::string& help, bool required = false);

  // Reads the files, and HONE_TOKEN where no file gives a token.
  Endpoint endpoint() const;
};

}  // namespace hone::cli
