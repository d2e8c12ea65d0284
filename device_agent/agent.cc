#include "device_agent/agent.h"

#include "device_agent/shift.h"
#include "proto/conversions.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/text.h"
#include "support/version.h"

namespace hone {
namespace {

v1::Hello introduce(const AgentOptions& options, const Device& device) {
  v1::Hello hello;
  hello.set_protocol(kAgentProtocol);
  hello.set_hone_version(version());
  hello.set_name(options.name.empty() ? host_name() : options.name);
  hello.set_instance(to_hex(random_bytes(8)));
  hello.set_idle_seconds(options.idle_seconds);
  device.describe(hello);
  if (!is_plain_word(hello.name()) || !is_plain_word(hello.device().key()))
    throw bad_input(std::string("--name and --key each take ") + kPlainWord);
  return hello;
}

}  // namespace

void run_agent(const AgentOptions& options, Device& device, const std::stop_token& stop) {
  const v1::Hello hello = introduce(options, device);
  keep_dialling({"agent", options.server, options.idle_seconds,
                 [&] { return work_shift(options.server, hello, device, stop); },
                 [&](Deadline deadline) { device.await_return(stop, deadline); }},
                stop);
}

}  // namespace hone
