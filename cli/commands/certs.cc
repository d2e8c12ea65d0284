#include "cli/commands/commands.h"
#include "cli/output.h"
#include "proto/certificates.h"

namespace hone::cli {
namespace {

struct Flags {
  std::vector<std::string> hosts;
  std::string folder;
  bool json = false;
};

void make(const Flags& flags) {
  const std::filesystem::path folder = flags.folder;
  const bool is_new = make_certificates(folder, flags.hosts);
  const std::string authority = folder / "ca.pem";
  const std::string certificate = folder / "server.pem";
  const std::string key = folder / "server.key";
  if (flags.json) return print_json(Record{{"ca", authority}, {"certificate", certificate}, {"key", key}});
  print_line("for the server: --tls-cert " + certificate + " --tls-key " + key);
  print_line("for agents and users: --ca " + authority + (is_new ? "" : ", which has not changed"));
}

}  // namespace

void add_certs(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("certs", "Make or renew a farm's TLS certificates",
                                        "hone certs --host farm.example.org -o certs");
  command.add({"--host", "NAME", "A name or IP address that the server is dialled by; may repeat", true},
              flags->hosts);
  command.add({"-o,--output", "DIR", "Where they go; an authority that is there is kept", true},
              flags->folder);
  command.add_json_flag(flags->json);
  command.on_run([flags] { make(*flags); });
}

}  // namespace hone::cli
