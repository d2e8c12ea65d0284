#include "rpc_server/builders/builder.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "proto/builders.grpc.pb.h"
#include "proto/channel.h"
#include "proto/dialling.h"
#include "rpc_server/builders/fingerprint.h"
#include "rpc_server/compiling/worker_process.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/machine_lock.h"
#include "support/sleep.h"
#include "support/text.h"
#include "support/version.h"

namespace hone {
namespace {

// One connection to the server: a heartbeat thread, and a thread with a compile worker for each core.
class BuildersShift {
 public:
  BuildersShift(const Endpoint& server, const Compilers& compilers, const std::stop_token& stop)
      : compilers_(compilers),
        stub_(open_channel(server)),
        cancel_(stop, [this] { context_.TryCancel(); }),
        stream_(stub_.Compile(&context_)) {}

  ShiftEnd work(const v1::BuilderHello& hello) {
    v1::BuilderMessage greeting;
    *greeting.mutable_hello() = hello;
    send(greeting);
    v1::BuilderOrder message;
    const bool is_welcome = stream_->Read(&message);
    if (is_welcome) serve(message.welcome(), hello.cores());
    return {is_welcome, stream_->Finish()};
  }

 private:
  void serve(const v1::BuilderWelcome& welcome, int cores) {
    spdlog::info("connected as {}, with {} cores", welcome.name(), cores);
    const double pulse = std::clamp(welcome.heartbeat_seconds(), 0.05, 60.0);
    std::vector<std::jthread> threads;
    threads.emplace_back([this, pulse](const std::stop_token& stop) {
      while (sleep_for(pulse, stop)) send({});
    });
    for (int core = 0; core < cores; ++core)
      threads.emplace_back([this](const std::stop_token& stop) { keep_compiling(stop); });
    for (v1::BuilderOrder message; stream_->Read(&message);) {
      const std::scoped_lock lock(mutex_);
      orders_.push_back(std::move(*message.mutable_candidate()));
      has_order_.notify_one();
    }
    for (std::jthread& thread : threads) thread.request_stop();
  }

  void keep_compiling(const std::stop_token& stop) {
    WorkerProcess process(compilers_, {}, stop);
    try {
      process.ask({}, WorkerProcess::kCandidateLimit);
    } catch (const Error& error) {
      spdlog::debug("a worker does not start, and its first candidate will try again: {}", error.what());
    }
    while (true) {
      std::unique_lock lock(mutex_);
      has_order_.wait(lock, stop, [&] { return !orders_.empty(); });
      if (stop.stop_requested()) return;
      const v1::Candidate order = std::move(orders_.front());
      orders_.pop_front();
      lock.unlock();
      v1::BuilderMessage answer;
      v1::Compiled& compiled = *answer.mutable_compiled();
      compiled.set_lease(order.lease());
      try {
        worker::Request request;
        if (!request.mutable_candidate()->ParseFromString(order.request()))
          throw failure("a candidate is malformed");
        const MachineLock machine(Activity::compiling, stop);
        compiled.set_object(process.ask(request, WorkerProcess::kCandidateLimit).object());
      } catch (const std::exception& error) {
        if (stop.stop_requested()) return;
        spdlog::warn("lease {}: {}", order.lease(), error.what());
        compiled.set_error(error.what());
      }
      send(answer);
    }
  }

  void send(const v1::BuilderMessage& message) {
    const std::scoped_lock lock(writing_);
    stream_->Write(message);
  }

  const Compilers& compilers_;
  v1::Builders::Stub stub_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::BuilderMessage, v1::BuilderOrder>> stream_;
  std::mutex writing_;
  std::mutex mutex_;
  std::deque<v1::Candidate> orders_;
  std::condition_variable_any has_order_;
};

}  // namespace

void run_builder(const BuilderOptions& options, const std::stop_token& stop) {
  const Compilers compilers(options.workers);
  v1::BuilderHello hello;
  hello.set_name(options.name.empty() ? host_name() : options.name);
  if (!is_plain_word(hello.name())) throw bad_input(std::string("--name takes ") + kPlainWord);
  hello.set_hone_version(version());
  hello.set_fingerprint(fingerprint_of(compilers));
  hello.set_instance(to_hex(random_bytes(8)));
  hello.set_cores(static_cast<int32_t>(options.cores > 0 ? options.cores : compilers.cores()));
  hello.set_idle_seconds(options.idle_seconds);
  keep_dialling({"builder", options.server, options.idle_seconds,
                 [&] { return BuildersShift(options.server, compilers, stop).work(hello); }},
                stop);
}

}  // namespace hone
