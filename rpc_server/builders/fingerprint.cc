#include "rpc_server/builders/fingerprint.h"

#include "compiler/library/compilation.h"
#include "rpc_server/compiling/worker_process.h"
#include "support/hash.h"

namespace hone {

std::string fingerprint_of(const Compilers& compilers) {
  worker::Request request;
  request.set_self_test("x86-64-v3");
  const worker::Reply reply = WorkerProcess(compilers, {}, {}).ask(request, WorkerProcess::kCandidateLimit);
  return sha256(std::to_string(kCodegenVersion) + reply.SerializeAsString());
}

}  // namespace hone
