#include <sys/resource.h>
#include <sys/stat.h>

#include <semaphore>

#include "cli/commands/commands.h"
#include "cli/interruption.h"
#include "cli/logging.h"
#include "cli/output.h"
#include "cli/quantities.h"
#include "rpc_server/server.h"
#include "support/error.h"
#include "support/subprocess.h"

namespace hone::cli {
namespace {

struct Flags {
  std::string listen = "127.0.0.1:7070";
  std::string db = "hone.db";
  std::string http;
  std::string certificate;
  std::string key;
  std::string worker;
  std::string upload;
  std::string store;
  std::string cache;
  std::string compiler_memory;
  std::optional<int64_t> queue;
  std::optional<int64_t> running;
  std::string silence;
  std::string patience;
  std::string quarantine;
  bool allow_unconfined = false;
  std::string log_level = "info";
};

Limits limits_of(const Flags& flags) {
  Limits limits;
  const auto read = [](const auto& parse, const std::string& text, const char* flag, auto& limit) {
    if (!text.empty()) limit = parse(text, flag);
  };
  read(parse_size, flags.upload, "--max-upload", limits.upload_bytes);
  read(parse_size, flags.store, "--max-store", limits.store_bytes);
  read(parse_size, flags.cache, "--max-cache", limits.cache_bytes);
  read(parse_size, flags.compiler_memory, "--max-compiler-memory", limits.compiler_bytes);
  read(parse_duration, flags.silence, "--lease-timeout", limits.silence_seconds);
  read(parse_duration, flags.patience, "--patience", limits.patience_seconds);
  read(parse_duration, flags.quarantine, "--quarantine", limits.quarantine_seconds);
  limits.unfinished_jobs = flags.queue.value_or(limits.unfinished_jobs);
  limits.running_jobs = flags.running.value_or(limits.running_jobs);
  if (limits.silence_seconds < 0.5) throw bad_input("--lease-timeout takes at least 500ms");
  return limits;
}

// Each agent, watcher and queued job keeps a file descriptor open.
void allow_many_open_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void serve(const Flags& flags) {
  start_logging(flags.log_level);
  if (flags.certificate.empty() != flags.key.empty()) throw bad_input("--tls-cert and --tls-key go together");
  allow_many_open_files();
  // Makes every file that the server and its workers create private, including a Unix socket.
  umask(S_IRWXG | S_IRWXO);
  std::binary_semaphore stopped(0);
  const std::stop_callback on_stop(wind_down_on_interruption(), [&] { stopped.release(); });
  // Resolve symlinks, so that all paths to a log share one store, whose lock keeps a second server out.
  const std::filesystem::path log = std::filesystem::weakly_canonical(flags.db);
  const Server server({.address = flags.listen,
                       .log = flags.db,
                       .store = log.string() + ".store",
                       .worker = flags.worker.empty() ? this_program() : std::filesystem::path(flags.worker),
                       .limits = limits_of(flags),
                       .durable = true,
                       .http_address = flags.http,
                       .certificate = flags.certificate,
                       .key = flags.key,
                       .allow_unconfined = flags.allow_unconfined});
  print_note("listening on " + server.address());
  const std::string site = (flags.key.empty() ? "http://" : "https://") + server.http_address();
  if (!flags.http.empty()) {
    print_note("metrics at " + site + "/metrics");
    print_note("dashboard at " + site + "/");
  }
  stopped.acquire();
}

}  // namespace

void add_serve(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("serve", "Run jobs for users, on the agents that dial in",
                                        "hone serve --listen 127.0.0.1:7070 --db farm.db");
  command.add({"--listen", "HOST:PORT", "Port 0 takes a free one (default: 127.0.0.1:7070)"}, flags->listen);
  command.add({"--db", "FILE", "The log; FILE.store and FILE.tokens lie beside it (default: hone.db)"},
              flags->db);
  command.add({"--tls-cert", "FILE", "server.pem; with it, every caller needs a token"}, flags->certificate);
  command.add({"--tls-key", "FILE", "server.key"}, flags->key);
  command.add({"--http", "HOST:PORT", "Serve the dashboard, and Prometheus metrics at /metrics"},
              flags->http);
  command.add({"--max-upload", "SIZE", "For one model with its weights (default: 16G)"}, flags->upload);
  command.add({"--max-store", "SIZE", "For all stored models and libraries (default: 100G)"}, flags->store);
  command.add({"--max-cache", "SIZE", "For compiled candidates, in memory (default: 128M)"}, flags->cache);
  command.add({"--max-queue", "N", "Unfinished jobs (default: 1000)"}, flags->queue, 1);
  command.add({"--max-running", "N", "Jobs that run at once (default: 32)"}, flags->running, 1);
  command.add({"--max-compiler-memory", "SIZE", "For each compile worker (default: the machine's)"},
              flags->compiler_memory);
  command.add({"--lease-timeout", "20s", "How long an agent or a builder may be silent"}, flags->silence);
  command.add({"--patience", "5m", "How long a job waits once its key has no device"}, flags->patience);
  command.add({"--quarantine", "30s", "How long a failing device first sits out"}, flags->quarantine);
  command.add({"--worker", "PROGRAM", "Compile with `PROGRAM worker`, a wrapper of hone"}, flags->worker);
  command.add_flag("--allow-unconfined", "Serve others even where the kernel cannot confine the compiler",
                   flags->allow_unconfined);
  add_log_level(command, flags->log_level);
  command.on_run([flags] { serve(*flags); });
}

}  // namespace hone::cli
