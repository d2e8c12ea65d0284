// Inside the server: one agent's connection, as the server sees it. The device pool's lock guards it.
//
// An agent has at most one request outstanding, identified by a lease number. It gets no work until it has
// passed a self-test.
#pragma once

#include <condition_variable>
#include <memory>
#include <optional>

#include "proto/agents.pb.h"
#include "proto/tuning.pb.h"
#include "support/subprocess.h"

namespace hone {

// The stream to one agent. Its functions may be called from any thread, also after the connection has ended.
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
  bool shares_cores = false;  // Whether it times on the machine where the server compiles.
  bool connected = true;
  Deadline silent_at;
  Deadline dismissed_at = kNoDeadline;
  bool is_dismissed = false;

  bool has_passed = false;  // It passed its latest self-test, and has not been suspended since.
  bool is_testing = false;
  Deadline test_at;
  std::string quarantine;  // If not empty, why it is in quarantine.
  std::string cooling;     // If not empty, why it is pausing.

  bool is_held = false;
  std::string job;     // The job that holds it.
  uint64_t lease = 0;  // If not 0, the unanswered request. It may outlast a cancelled job's hold.
  uint64_t started_lease = 0;
  Deadline lease_ends;
  Deadline freed_at;
  std::optional<v1::Measured> answer;
  std::condition_variable_any answered;

  bool is_free() const { return has_passed && !is_held && lease == 0; }

  bool is_locked_out() const;  // Whether it is waiting for its machine's lock.

  // Gives the agent no work until it passes a self-test, which is sent no earlier than `until`. A non-empty
  // `reason` also marks it as quarantined.
  void suspend(Deadline until, const std::string& reason);

  // Handles a heartbeat or the answer to the current lease, and ignores any other message.
  void hear(const v1::AgentMessage& message);

  v1::DeviceStatus status() const;
};

}  // namespace hone
