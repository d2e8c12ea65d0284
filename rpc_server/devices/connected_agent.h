// Inside the server: one agent's connection, as the server sees it. The device pool's lock guards it.
//
// An agent owes at most one answer, under a lease's number, and gets no work until it has passed a self-test.
#pragma once

#include <condition_variable>
#include <memory>
#include <optional>

#include "proto/agents.pb.h"
#include "proto/tuning.pb.h"
#include "support/subprocess.h"

namespace hone {

// The way to one agent. Its functions may be called from any thread, also after the connection has ended.
class AgentLink {
 public:
  virtual ~AgentLink() = default;
  virtual bool send(const v1::ServerMessage& message) = 0;
  virtual void hang_up() = 0;
};

struct ConnectedAgent {
  std::string name;
  v1::Hello hello;
  std::shared_ptr<AgentLink> link;
  bool shares_cores = false;  // With the server's compilers.
  bool connected = true;
  Deadline silent_at;
  Deadline dismissed_at = kNoDeadline;
  bool is_dismissed = false;

  bool has_passed = false;  // Its latest self-test, and nothing has spoken against it since.
  bool is_testing = false;
  Deadline test_at;
  std::string quarantine;  // If not empty, the reason for it.
  std::string cooling;     // Likewise.

  bool is_held = false;
  std::string job;     // That holds it.
  uint64_t lease = 0;  // If not 0, it owes an answer. It may still, after a cancelled job has let it go.
  uint64_t started_lease = 0;
  Deadline lease_ends;
  Deadline freed_at;
  std::optional<v1::Measured> answer;
  std::condition_variable_any answered;

  bool is_free() const { return has_passed && !is_held && lease == 0; }

  bool is_locked_out() const;  // It waits for its machine's lock.

  // No work until it passes a self-test, which is due then. With no reason it is only in doubt.
  void suspend(Deadline until, const std::string& reason);

  // Takes a heartbeat or the answer that it owes, and ignores anything else.
  void hear(const v1::AgentMessage& message);

  v1::DeviceStatus status() const;
};

}  // namespace hone
