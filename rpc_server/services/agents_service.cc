#include <spdlog/spdlog.h>

#include "proto/agents.grpc.pb.h"
#include "proto/conversions.h"
#include "rpc_server/device_messages.h"
#include "rpc_server/devices/self_tests.h"
#include "rpc_server/services/services.h"
#include "support/text.h"
#include "support/version.h"

namespace hone {
namespace {

using Stream = grpc::ServerReaderWriter<v1::ServerMessage, v1::AgentMessage>;

class StreamLink : public AgentLink {
 public:
  StreamLink(grpc::ServerContext* context, Stream* stream) : context_(context), stream_(stream) {}

  bool send(const v1::ServerMessage& message) override {
    const std::scoped_lock lock(writing_);
    return stream_ != nullptr && stream_->Write(message);
  }

  void hang_up() override {
    const std::scoped_lock lock(cancelling_);
    if (context_ != nullptr) context_->TryCancel();
  }

  // Must be called before the RPC returns, which frees its stream. It waits for any write in progress, which
  // `hang_up` unblocks.
  void close() {
    const std::scoped_lock lock(writing_);
    const std::scoped_lock other_lock(cancelling_);
    context_ = nullptr;
    stream_ = nullptr;
  }

 private:
  std::mutex writing_;
  std::mutex cancelling_;
  grpc::ServerContext* context_;
  Stream* stream_;
};

db::Device device_of(const v1::Hello& hello) {
  constexpr size_t kLongestHello = 8192;
  if (hello.protocol() != kAgentProtocol) {
    throw bad_input("the agent is hone " + hello.hone_version() + " (protocol " +
                    std::to_string(hello.protocol()) + ") and the server is hone " + version() +
                    " (protocol " + std::to_string(kAgentProtocol) + "); upgrade the " +
                    (hello.protocol() < kAgentProtocol ? "agent" : "server"));
  }
  // A key is used as a folder's name, and both the key and the agent's name are shown in tables.
  const v1::DeviceDescription& device = hello.device();
  if (!is_plain_word(hello.name()) || !is_plain_word(device.key()))
    throw bad_input(std::string("an agent's name and key must each be ") + kPlainWord);
  if (device.cores() < 1 || device.cores() > kMaxThreads ||
      device.target() != parse_target(device.target()).name || hello.ByteSizeLong() > kLongestHello ||
      hello.idle_seconds() > kLongestSeconds)
    throw bad_input("the agent's description of its device is impossible");
  db::Device record = record_of(device);
  if (record.unit.empty()) record.unit = db::Device().unit;
  // Import requires a plain word, so any other unit would make the log's exports unreadable.
  if (!is_plain_word(record.unit)) throw bad_input(std::string("a device's unit must be ") + kPlainWord);
  return record;
}

class AgentsService : public v1::Agents::Service {
 public:
  AgentsService(Farm& farm, const Gate& gate) : farm_(farm), gate_(gate) {}

  grpc::Status Work(grpc::ServerContext* context, Stream* stream) override {
    v1::AgentMessage message;
    v1::ServerMessage self_test;
    grpc::Status status = answer(gate_, *context, [&] {
      if (!stream->Read(&message) || !message.has_hello()) throw bad_input("an agent starts with Hello");
      farm_.log.record_device(device_of(message.hello()));
      *self_test.mutable_measure() = self_tests_.order_for(message.hello().device());
    });
    if (!status.ok()) {
      spdlog::warn("an agent at {} is refused: {}", context->peer(), status.error_message());
      return status;
    }

    const auto link = std::make_shared<StreamLink>(context, stream);
    const std::shared_ptr<ConnectedAgent> agent = farm_.devices.add(message.hello(), link);
    v1::ServerMessage welcome;
    welcome.mutable_welcome()->set_name(agent->name);
    welcome.mutable_welcome()->set_heartbeat_seconds(farm_.limits.heartbeat_seconds());
    link->send(welcome);
    status = listen(*context, *stream, *agent, self_test);
    farm_.devices.remove(*agent);
    link->close();
    return status;
  }

 private:
  grpc::Status listen(const grpc::ServerContext& context, Stream& stream, ConnectedAgent& agent,
                      v1::ServerMessage& self_test) {
    v1::AgentMessage message;
    do {
      if (grpc::Status status = gate_.recheck(context); !status.ok()) return status;
      const DevicePool::Duty duty = farm_.devices.hear(agent, message);
      if (duty.dismiss) return grpc::Status::OK;
      self_test.mutable_measure()->set_lease(duty.self_test);
      if (duty.self_test != 0) agent.link->send(self_test);
    } while (stream.Read(&message));
    return {grpc::StatusCode::UNAVAILABLE, "the connection has ended"};
  }

  Farm& farm_;
  const Gate& gate_;
  SelfTests self_tests_{farm_.compilers};
};

}  // namespace

std::unique_ptr<grpc::Service> make_agents_service(Farm& farm, const Gate& gate) {
  return std::make_unique<AgentsService>(farm, gate);
}

}  // namespace hone
