#include "device_agent/shift.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "proto/agents.grpc.pb.h"
#include "proto/channel.h"
#include "proto/file_chunks.h"
#include "support/machine_lock.h"
#include "support/sleep.h"

namespace hone {
namespace {

class Shift {
 public:
  Shift(const Endpoint& server, Device& device, const std::stop_token& stop)
      : device_(device),
        stop_(stop),
        stub_(open_channel(server)),
        cancel_(stop, [this] { context_.TryCancel(); }),
        stream_(stub_.Work(&context_)) {}

  // Serves requests until the connection ends. Returns whether the server accepted the agent.
  bool work(const v1::Hello& hello) {
    v1::AgentMessage greeting;
    *greeting.mutable_hello() = hello;
    send(greeting);
    v1::ServerMessage message;
    if (!stream_->Read(&message)) return false;
    spdlog::info("connected as {}, with the key {}", message.welcome().name(), hello.device().key());
    const double pulse = std::clamp(message.welcome().heartbeat_seconds(), 0.05, 60.0);
    const std::jthread heart([this, pulse](const std::stop_token& stop) {
      while (sleep_for(pulse, stop)) beat();
    });
    try {
      while (serve_one()) {
      }
    } catch (const DeviceGone&) {
      context_.TryCancel();
    }
    return true;
  }

  grpc::Status finish() { return stream_->Finish(); }

 private:
  bool serve_one() {
    std::optional<TemporaryFolder> folder;
    std::optional<ChunkReceiver> receiver;
    v1::AgentMessage answer;
    v1::Measured& measured = *answer.mutable_measured();
    // After a fault, the rest of the request is read and discarded.
    const auto attempt = [&](const std::function<void()>& step) {
      try {
        if (measured.fault().empty()) step();
      } catch (const std::exception& error) {
        spdlog::error("{}", error.what());
        measured.set_fault(error.what());
      }
    };
    v1::ServerMessage message;
    while (!message.has_measure()) {
      if (!stream_->Read(&message)) return false;
      if (!message.has_chunk()) continue;
      attempt(
          [&] { (receiver ? *receiver : receiver.emplace(folder.emplace().path())).take(message.chunk()); });
    }
    spdlog::debug("lease {}: {} candidates, {} libraries", message.measure().lease(),
                  message.measure().candidates_size(), message.measure().libraries_size());
    beat([&](v1::Heartbeat& heartbeat) { heartbeat.set_lease(message.measure().lease()); });
    last_rest_.clear();
    const double start = steady_seconds();
    attempt([&] {
      if (receiver) receiver->finish();
      measured =
          device_.measure(message.measure(), folder ? folder->path() : "",
                          [this](double seconds, const std::string& reason) { rest(seconds, reason); });
    });
    spdlog::debug("lease {}: its {} timing took {:.3f} s", message.measure().lease(),
                  message.measure().run_off() ? "long" : "quick", steady_seconds() - start);
    measured.set_lease(message.measure().lease());
    send(answer);
    return true;
  }

  void rest(double seconds, const std::string& reason) {
    // MachineLock prints its own message when a wait grows long.
    if (reason != kWaitingForLock && std::exchange(last_rest_, reason) != reason)
      spdlog::info("cooling: {}", reason);
    beat([&](v1::Heartbeat& heartbeat) { heartbeat.set_cooling(reason); });
    if (!sleep_for(seconds, stop_)) throw DeviceGone();
    beat(&v1::Heartbeat::clear_cooling);
  }

  void beat(const std::function<void(v1::Heartbeat&)>& change = {}) {
    const std::scoped_lock lock(writing_);
    v1::Heartbeat& heartbeat = *beat_.mutable_heartbeat();
    if (change) change(heartbeat);
    stream_->Write(beat_);
  }

  void send(const v1::AgentMessage& message) {
    const std::scoped_lock lock(writing_);
    stream_->Write(message);
  }

  Device& device_;
  std::stop_token stop_;
  v1::Agents::Stub stub_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::AgentMessage, v1::ServerMessage>> stream_;
  std::string last_rest_;  // The last reason for a rest that was logged during this request.
  std::mutex writing_;
  v1::AgentMessage beat_;
};

}  // namespace

ShiftEnd work_shift(const Endpoint& server, const v1::Hello& hello, Device& device,
                    const std::stop_token& stop) {
  Shift shift(server, device, stop);
  const bool was_welcome = shift.work(hello);
  return {was_welcome, shift.finish()};
}

}  // namespace hone
