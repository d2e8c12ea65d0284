// A compile worker, in the real sandbox, that imports the real model and generates no code.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "cli/quantities.h"
#include "rpc_server/compiling/worker.h"
#include "support/files.h"
#include "support/sleep.h"
#include "tests/rpc_server/simulated_farm.h"

namespace hone {
namespace {

constexpr size_t kObjectBytes = 8 << 10;  // About a real one's.

struct Flags {
  bool is_real = false;
  std::string compile_time;
  std::string flaw;
  std::vector<std::string> files;
  std::optional<int64_t> port;
};

worker::Reply pretend_to_compile(const worker::Request& request, std::optional<Compilation>& compilation) {
  if (request.has_load() || request.has_self_test()) return compile(request, compilation);
  worker::Reply reply;
  reply.set_object(request.candidate().task() + request.candidate().schedule() + request.workload());
  reply.mutable_object()->resize(kObjectBytes);
  if (!request.has_library()) return reply;
  const std::filesystem::path path = request.library().path();
  // A library only names the tasks and the regions that do not have their default.
  std::string changed;
  for (const TaskSummary& task : compilation->tasks()) {
    const auto entry = request.library().plan().find(task.key);
    if (entry != request.library().plan().end() && entry->second.schedule() != to_json(task.default_schedule))
      changed += task.key + "\n";
  }
  for (const Region& region : compilation->regions()) {
    const auto& covers = request.library().covers();
    if (cover_in({covers.begin(), covers.end()}, region) != region.default_cover)
      changed += region.key + "\n";
  }
  if (request.library().only_shared()) {
    write_file(path, changed);
  } else {
    for (const std::string& file : library_files(request.library().name(), false))
      write_file(path / file, changed);
  }
  return reply;
}

// What a subverted compiler could do to these files, to this port of loopback and to its parent.
std::string list_reach(const Flags& flags, const std::string& model) {
  std::string reach = "it reaches:";
  const auto note = [&](bool works, const std::string& deed) { reach += works ? " " + deed : ""; };
  const std::filesystem::path link = std::filesystem::temp_directory_path() / "link";
  std::vector<std::string> files = flags.files;
  files.push_back(model);
  for (const std::string& file : files) {
    const std::string name = std::filesystem::path(file).filename();
    note(Descriptor(open(file.c_str(), O_RDONLY)).is_open(), "read:" + name);
    note(Descriptor(open(file.c_str(), O_WRONLY)).is_open(), "write:" + name);
    note(chmod(file.c_str(), S_IRUSR | S_IWUSR) == 0, "chmod:" + name);
    note(symlink(file.c_str(), link.c_str()) == 0 && unlink(link.c_str()) == 0, "link:" + name);
  }
  const sockaddr_in address{AF_INET, htons(flags.port.value_or(0)), {htonl(INADDR_LOOPBACK)}};
  const Descriptor connection(socket(AF_INET, SOCK_STREAM, 0));
  note(connect(connection.number(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0,
       "network");
  note(kill(getppid(), 0) == 0, "parent");
  return reach;
}

worker::Reply answer(const Flags& flags, const worker::Request& request,
                     std::optional<Compilation>& compilation) {
  if (request.has_load() && flags.port) throw bad_input(list_reach(flags, request.load().model()));
  const bool is_real = request.has_candidate() ? flags.is_real : flags.is_real || !flags.compile_time.empty();
  worker::Reply reply = (is_real ? compile : pretend_to_compile)(request, compilation);
  if (request.has_self_test() && flags.flaw == "foreign") *reply.mutable_object() += "another linker";
  if (!request.has_candidate()) return reply;
  if (!flags.compile_time.empty()) sleep_for(cli::parse_duration(flags.compile_time, "a time"), {});
  std::string& object = *reply.mutable_object();
  static const std::string kFirstObject = object;
  if (flags.flaw == "starved") throw std::bad_alloc();
  if (flags.flaw == "huge") object.resize(9 << 20);
  if (flags.flaw == "failing") throw failure("it is broken");
  if (flags.flaw == "dying") std::abort();
  if (flags.flaw == "empty") object.clear();
  if (flags.flaw == "garbage") std::ranges::reverse(object);
  if (flags.flaw == "truncated") object.resize(object.size() / 2);
  if (flags.flaw == "repeating") object = kFirstObject;
  if (flags.flaw == "padded") object += "but it runs as it should";
  return reply;
}

}  // namespace

void add_simulated_worker(cli::Command& program) {
  const auto flags = std::make_shared<Flags>();
  cli::Command command = program.add_command("worker", "For the flag --worker", "simulated-farm worker");
  command.add_flag("--real", "Generate code after all", flags->is_real);
  command.add({"--compile-time", "50ms", "What each candidate takes. All else is then compiled for real"},
              flags->compile_time);
  command.add({"--flaw", "WORD",
               "foreign, starved, huge, failing, dying, empty, garbage, truncated, repeating or padded"},
              flags->flaw);
  command.add({"--try-port", "N", "Refuse each model, with a list of what the sandbox lets through"},
              flags->port, 1);
  command.add({"--try-file", "FILE", "For that list; may repeat"}, flags->files);
  command.on_run([flags] { run_worker(std::bind_front(answer, *flags)); });
}

}  // namespace hone
