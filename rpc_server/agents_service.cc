#include <algorithm>

#include "proto/agents.grpc.pb.h"
#include "proto/conversions.h"
#include "rpc_server/services.h"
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

  // Before the call returns, which frees its stream. Hanging up first ends a write that is stuck.
  void close() {
    hang_up();
    const std::scoped_lock lock(writing_, cancelling_);
    context_ = nullptr;
    stream_ = nullptr;
  }

 private:
  std::mutex writing_;
  std::mutex cancelling_;
  grpc::ServerContext* context_;
  Stream* stream_;
};

// A key becomes a folder's name, and both show in tables.
void check_word(const std::string& word, const char* what) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_.+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (word.empty() || word.size() > 100 || word[0] == '.' || !std::ranges::all_of(word, is_plain)) {
    throw bad_input(std::string("an agent's ") + what +
                    " is 1 to 100 letters, digits and -_.+, and does not start with a dot");
  }
}

db::Device device_of(const v1::Hello& hello) {
  if (hello.protocol() != kAgentProtocol) {
    throw bad_input("the agent is hone " + hello.hone_version() + " and the server is hone " + version() +
                    ", which cannot work together");
  }
  const v1::DeviceDescription& device = hello.device();
  check_word(hello.name(), "name");
  check_word(device.key(), "key");
  if (device.cores() < 1 || device.target() != parse_target(device.target()).name)
    throw bad_input("the agent's description of its device is impossible");
  return {device.key(), device.hardware(), device.target(), device.cores()};
}

class AgentsService : public v1::Agents::Service {
 public:
  explicit AgentsService(Farm& farm) : farm_(farm) {}

  grpc::Status Work(grpc::ServerContext* context, Stream* stream) override {
    return answer([&] {
      v1::AgentMessage message;
      if (!stream->Read(&message) || !message.has_hello()) throw bad_input("an agent starts with Hello");
      farm_.log.record_device(device_of(message.hello()));
      v1::ServerMessage welcome;
      welcome.mutable_welcome();
      stream->Write(welcome);

      const auto link = std::make_shared<StreamLink>(context, stream);
      const std::shared_ptr<DevicePool::Agent> agent = farm_.devices.add(message.hello(), link);
      while (stream->Read(&message)) farm_.devices.hear(*agent, message);
      farm_.devices.remove(*agent);
      link->close();
    });
  }

 private:
  Farm& farm_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_agents_service(Farm& farm) {
  return std::make_unique<AgentsService>(farm);
}

}  // namespace hone
