#include "device_agent/agent.h"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "device_agent/local_runner.h"
#include "proto/agents.grpc.pb.h"
#include "proto/channel.h"
#include "proto/conversions.h"
#include "proto/file_chunks.h"
#include "support/host.h"
#include "support/target.h"
#include "support/version.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

constexpr auto kHeartbeat = 2s;
constexpr auto kFirstRetry = 100ms;
constexpr std::chrono::milliseconds kLongestRetry = 5s;

// Says whether it slept all of the time.
bool sleep_for(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

v1::Hello introduce(const AgentOptions& options) {
  const Target own = parse_target("host");
  const Target target = options.target.empty() ? own : parse_target(options.target);
  if (!runs_on(target, own))
    throw bad_input("this processor is " + own.name + ", and cannot run " + target.name);
  const Host host = describe_host();

  v1::Hello hello;
  hello.set_protocol(kAgentProtocol);
  hello.set_hone_version(version());
  hello.set_name(options.name.empty() ? host_name() : options.name);
  v1::DeviceDescription& device = *hello.mutable_device();
  device.set_key(!options.key.empty()      ? options.key
                 : target.name == own.name ? host.key
                                           : host.key + "-" + target.name);
  device.set_target(target.name);
  device.set_hardware(host.hardware);
  device.set_cores(usable_cores());
  device.set_unit("ns");
  return hello;
}

v1::Measured measure(const v1::Measure& order, const std::filesystem::path& libraries, LocalRunner& runner) {
  runner::Request request{order.workload(), order.threads(),
                          order.run_off() ? Effort::run_off : Effort::quick};
  for (const std::string& object : order.candidates())
    request.entries.emplace_back(runner::Candidate{object});
  for (const v1::LibraryFile& library : order.libraries()) {
    request.entries.emplace_back(
        runner::Library{libraries / plain_file_name(library.file()), library.name()});
  }
  v1::Measured measured;
  const LocalRunner::Answer answer = runner.measure(std::move(request));
  if (const auto* refusal = std::get_if<runner::Refusal>(&answer)) {
    measured.set_refusal(refusal->reason);
  } else {
    for (const Verdict& verdict : std::get<runner::Results>(answer).verdicts)
      *measured.add_verdicts() = to_message(verdict);
  }
  return measured;
}

// One connection, from Hello to its end.
class Shift {
 public:
  Shift(const std::string& server, const std::stop_token& stop)
      : stub_(v1::Agents::NewStub(open_channel(server))),
        cancel_(stop, [this] { context_.TryCancel(); }),
        stream_(stub_->Work(&context_)) {}

  // Says whether the server welcomed it.
  bool work(const v1::Hello& hello, LocalRunner& runner) {
    v1::AgentMessage greeting;
    *greeting.mutable_hello() = hello;
    v1::ServerMessage message;
    send(greeting);
    if (!stream_->Read(&message)) return false;
    spdlog::info("connected as {}, with the key {}", hello.name(), hello.device().key());
    const std::jthread heart([this](const std::stop_token& stop) {
      v1::AgentMessage beat;
      beat.mutable_heartbeat();
      while (sleep_for(kHeartbeat, stop)) send(beat);
    });
    while (serve_one(runner)) {
    }
    return true;
  }

  grpc::Status finish() { return stream_->Finish(); }

 private:
  bool serve_one(LocalRunner& runner) {
    v1::ServerMessage message;
    if (!stream_->Read(&message)) return false;
    std::optional<TemporaryFolder> folder;
    if (message.has_chunk()) {
      ChunkReceiver receiver(folder.emplace().path());
      while (message.has_chunk()) {
        receiver.take(message.chunk());
        if (!stream_->Read(&message)) return false;
      }
      receiver.finish();
    }
    if (!message.has_measure()) return true;
    v1::AgentMessage answer;
    *answer.mutable_measured() = measure(message.measure(), folder ? folder->path() : "", runner);
    send(answer);
    return true;
  }

  void send(const v1::AgentMessage& message) {
    const std::scoped_lock lock(writing_);
    stream_->Write(message);
  }

  std::unique_ptr<v1::Agents::Stub> stub_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::AgentMessage, v1::ServerMessage>> stream_;
  std::mutex writing_;
};

}  // namespace

void run_agent(const AgentOptions& options, const std::stop_token& stop) {
  const v1::Hello hello = introduce(options);
  LocalRunner runner(sibling_program("hone-runner"));
  for (auto pause = kFirstRetry; !stop.stop_requested(); pause = std::min(2 * pause, kLongestRetry)) {
    Shift shift(options.server, stop);
    if (shift.work(hello, runner)) pause = kFirstRetry;
    const grpc::Status status = shift.finish();
    if (status.error_code() == grpc::StatusCode::INVALID_ARGUMENT)
      throw bad_input("the server refused this agent: " + status.error_message());
    if (pause == kFirstRetry && !stop.stop_requested())
      spdlog::warn("no connection to {}; dialling again", options.server);
    sleep_for(pause, stop);
  }
}

}  // namespace hone
