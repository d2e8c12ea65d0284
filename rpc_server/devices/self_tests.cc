#include "rpc_server/devices/self_tests.h"

#include "proto/conversions.h"
#include "rpc_server/compiling/worker_process.h"

namespace hone {

v1::Measure SelfTests::order_for(const v1::DeviceDescription& device) {
  const std::scoped_lock lock(mutex_);
  v1::Measure& order = orders_[device.target()];
  if (!order.self_test()) {
    worker::Request request;
    request.set_self_test(device.target());
    const worker::Reply reply = WorkerProcess(compilers_, {}, {}).ask(request, std::chrono::minutes(1));
    order.set_workload(reply.object());
    *order.mutable_candidates() = reply.candidates();
    order.set_self_test(true);
  }
  order.set_threads(std::min(device.cores(), 2));
  return order;
}

std::string fault_in_self_test(const v1::Measured& answer) {
  if (!answer.fault().empty() || !answer.refusal().empty()) return answer.fault() + answer.refusal();
  if (answer.verdicts_size() != 2) return "its answer has the wrong number of results";
  try {
    const Verdict right = from_message(answer.verdicts(0));
    if (right.status != TrialStatus::ok)
      return "a right kernel got " + answer.verdicts(0).status() + ": " + right.detail;
    if (from_message(answer.verdicts(1)).status != TrialStatus::wrong_result)
      return "a wrong kernel got " + answer.verdicts(1).status();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace hone
