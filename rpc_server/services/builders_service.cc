#include <spdlog/spdlog.h>

#include <cmath>

#include "proto/builders.grpc.pb.h"
#include "rpc_server/builders/fingerprint.h"
#include "rpc_server/services/services.h"
#include "support/text.h"
#include "support/version.h"

namespace hone {
namespace {

using Stream = grpc::ServerReaderWriter<v1::BuilderOrder, v1::BuilderMessage>;

class BuildersService : public v1::Builders::Service {
 public:
  BuildersService(Farm& farm, const Gate& gate) : farm_(farm), gate_(gate) {}

  grpc::Status Compile(grpc::ServerContext* context, Stream* stream) override {
    v1::BuilderMessage message;
    std::optional<BuilderPool::Connection> builder;
    grpc::Status status = answer(gate_, *context, [&] {
      if (!stream->Read(&message) || !message.has_hello())
        throw bad_input("a builder starts with BuilderHello");
      check(message.hello());
      builder.emplace(farm_.builders, message.hello(), [context] { context->TryCancel(); });
    });
    if (!builder) {
      spdlog::warn("a builder at {} is refused: {}", context->peer(), status.error_message());
      return status;
    }
    // If a frozen builder blocks a write, the pool's watchdog cancels the call, which unblocks this thread.
    const std::jthread sender([&](const std::stop_token& stop) { send_orders(*builder, *stream, stop); });
    while (stream->Read(&message)) {
      status = gate_.recheck(*context);
      if (!status.ok() || !builder->hear(message)) return status;
    }
    return {grpc::StatusCode::UNAVAILABLE, "the connection has ended"};
  }

 private:
  void check(const v1::BuilderHello& hello) {
    constexpr size_t kLongestHello = 1024;
    if (!is_plain_word(hello.name())) throw bad_input(std::string("a builder's name must be ") + kPlainWord);
    if (hello.cores() < 1 || hello.cores() > kMaxThreads || hello.instance().empty() ||
        hello.ByteSizeLong() > kLongestHello || std::isnan(hello.idle_seconds()) ||
        hello.idle_seconds() > kLongestSeconds)
      throw bad_input("the description of builder " + hello.name() + " is impossible");
    if (hello.hone_version() != version())
      throw bad_input("builder " + hello.name() + " is hone " + hello.hone_version() +
                      " and the server is hone " + version() + "; a builder needs its server's version");
    const std::scoped_lock lock(mutex_);
    if (fingerprint_.empty()) fingerprint_ = fingerprint_of(farm_.compilers);
    if (hello.fingerprint() != fingerprint_)
      throw bad_input("builder " + hello.name() + " is another build of hone " + version() +
                      " than the server, or has another LLVM, so its code would differ; install the server's "
                      "package there");
  }

  void send_orders(BuilderPool::Connection& builder, Stream& stream, const std::stop_token& stop) const {
    v1::BuilderOrder message;
    message.mutable_welcome()->set_name(builder.name());
    message.mutable_welcome()->set_heartbeat_seconds(farm_.limits.heartbeat_seconds());
    while (stream.Write(message)) {
      std::optional<v1::Candidate> order = builder.await_order(stop);
      if (!order) return;
      *message.mutable_candidate() = std::move(*order);
    }
  }

  Farm& farm_;
  const Gate& gate_;
  std::mutex mutex_;
  std::string fingerprint_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_builders_service(Farm& farm, const Gate& gate) {
  return std::make_unique<BuildersService>(farm, gate);
}

}  // namespace hone
