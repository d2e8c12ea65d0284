#include "rpc_server/compiling/worker_process.h"

#include <csignal>
#include <cstring>
#include <utility>

#include "rpc_server/compiling/worker.h"
#include "support/target.h"

namespace hone {

using namespace std::chrono_literals;

worker::Reply WorkerProcess::load(bool describe) {
  worker::Request request;
  *request.mutable_load() = model_.value().load;
  request.mutable_load()->set_describe(describe);
  try {
    worker::Reply reply = exchange(request, after(kModelLimit));
    has_loaded_ = true;
    return reply;
  } catch (const Error&) {
    process_.reset();
    throw;
  }
}

worker::Reply WorkerProcess::ask(const worker::Request& request, std::chrono::seconds limit) {
  // Retry once if the worker died: the OOM killer may have ended it through no fault of this request.
  for (bool last = false;; last = true) {
    try {
      if (model_ && !has_model() && !request.has_candidate() && !request.has_study()) load(false);
      return exchange(request, after(limit));
    } catch (const Error&) {
      if (last || process_ || stop_.stop_requested()) throw;
    }
  }
}

Transfer WorkerProcess::read(size_t count, std::string& bytes, Deadline deadline) {
  Transfer transfer = Transfer::timed_out;
  while (transfer == Transfer::timed_out && after(0s) < deadline && !stop_.stop_requested())
    transfer = process_->read(count, bytes, after(100ms));
  return transfer;
}

worker::Confinement WorkerProcess::start() {
  // The worker gets a subfolder, because the clean-up after killed processes skips empty temporary folders.
  const std::filesystem::path temporary = temporary_.emplace().path() / "worker";
  std::filesystem::create_directory(temporary);
  const WorkerOptions& options = compilers_.options();
  process_ = std::make_unique<Subprocess>(std::vector<std::string>{options.program, "worker"},
                                          SpawnOptions{.environment = {"TMPDIR=" + temporary.string()},
                                                       .folder = model_ ? model_->folder : "",
                                                       .capture_errors = true,
                                                       .own_group = true});
  has_loaded_ = false;
  worker::Confinement confinement;
  confinement.set_is_required(options.must_confine);
  confinement.set_memory_bytes(options.memory_bytes);
  confinement.set_compiles_for_gpus(!model_ || parse_target(model_->load.target()).is_gpu());
  confinement.add_writable(temporary);
  if (model_) {
    confinement.add_readable(model_->folder);
    confinement.add_readable(model_->samples);
    confinement.add_writable(model_->outputs);
  }
  return confinement;
}

worker::Reply WorkerProcess::exchange(worker::Request request, Deadline deadline) {
  if (!process_) *request.mutable_confinement() = start();
  std::string bytes;
  uint32_t length = 0;
  Transfer transfer = process_->write(frame(request), deadline);
  if (transfer == Transfer::done) transfer = read(sizeof(length), bytes, deadline);
  if (transfer == Transfer::done) {
    std::memcpy(&length, bytes.data(), sizeof(length));
    transfer = read(length, bytes, deadline);
  }
  worker::Reply reply;
  if (transfer != Transfer::done || !reply.ParseFromString(bytes)) throw bury(transfer);
  if (reply.is_last()) std::exchange(process_, nullptr)->wait_until(after(1s));
  if (reply.fault() != 0)
    throw Error(static_cast<Fault>(reply.fault()), reply.error(), static_cast<Shortage>(reply.shortage()));
  return reply;
}

Error WorkerProcess::bury(Transfer transfer) {
  const std::unique_ptr<Subprocess> process = std::move(process_);
  if (stop_.stop_requested()) return interruption();
  if (transfer == Transfer::timed_out)
    return failure("the compiler did not end in time", Shortage::memory_or_time);
  process->wait_until(after(1s));
  const Ending ending = process->kill();
  const std::string errors = process->errors();
  // SIGKILL is how the system ends a process when memory runs out.
  return failure("the compiler " + to_string(ending) +
                     (errors.empty() ? "" : ": " + errors.substr(0, errors.find('\n'))),
                 ending.signal == SIGKILL ? Shortage::memory_or_time : Shortage::none);
}

}  // namespace hone
