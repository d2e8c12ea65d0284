// A handle on one sandboxed compile worker, for a server or a builder. The process starts at the first
// request, and restarts if it has died. It imports the model only for a request that needs it, which a
// candidate does not.
#pragma once

#include <optional>

#include "proto/worker.pb.h"
#include "rpc_server/compiling/compilers.h"
#include "support/error.h"
#include "support/files.h"
#include "support/subprocess.h"

namespace hone {

class WorkerProcess {
 public:
  static constexpr std::chrono::minutes kCandidateLimit{1};
  static constexpr std::chrono::minutes kModelLimit{30};  // For importing a model, or building its library.

  // The worker runs in the model's folder, so that its messages name the files as the user does.
  struct Model {
    std::filesystem::path folder;
    worker::Load load;
    std::filesystem::path outputs;  // The only folder that the worker may write, apart from its own $TMPDIR.
    std::filesystem::path samples;  // A further folder that the worker may read. May be empty.
  };

  WorkerProcess(const Compilers& compilers, std::optional<Model> model, std::stop_token stop)
      : compilers_(compilers), model_(std::move(model)), stop_(std::move(stop)) {}

  // Imports the model, and gives its hash, tasks and regions.
  worker::Reply describe() { return load(true); }
  bool has_model() const { return process_ && has_loaded_; }

  worker::Reply ask(const worker::Request& request, std::chrono::seconds limit);

 private:
  worker::Reply load(bool describe);
  worker::Confinement start();
  Transfer read(size_t count, std::string& bytes, Deadline deadline);
  worker::Reply exchange(worker::Request request, Deadline deadline);
  // Kills the worker after a failed exchange, and returns the error to report.
  Error bury(Transfer transfer);

  const Compilers& compilers_;
  std::optional<Model> model_;
  std::stop_token stop_;
  std::optional<TemporaryFolder> temporary_;
  std::unique_ptr<Subprocess> process_;
  bool has_loaded_ = false;
};

}  // namespace hone
