#include "rpc_server/jobs/admission.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "support/error.h"

namespace hone {

void Admission::admit() {
  while (true) {
    std::map<std::string, std::vector<int64_t>> priorities;  // Of each user's running jobs.
    std::set<std::string> keys;
    for (const Entry& entry : entries_) {
      if (!entry.is_running) continue;
      priorities[entry.user].push_back(entry.priority);
      keys.insert(entry.key);
    }
    const bool has_room = std::ranges::count(entries_, true, &Entry::is_running) < most_running_;
    const auto rank = [&](const Entry& entry) {
      return std::pair(-entry.priority, priorities[entry.user].size());
    };
    Entry* next = nullptr;
    for (Entry& entry : entries_) {
      const std::vector<int64_t>& own = priorities[entry.user];
      const bool may_start =
          has_room || !keys.contains(entry.key) || own.empty() || std::ranges::max(own) < entry.priority;
      if (!entry.is_running && may_start && (next == nullptr || rank(entry) < rank(*next))) next = &entry;
    }
    if (next == nullptr) return;
    next->is_running = true;
    changed_.notify_all();
  }
}

Admission::Ticket::Ticket(Admission& admission, const std::string& user, int64_t priority,
                          const std::string& key)
    : admission_(admission) {
  const std::scoped_lock lock(admission_.mutex_);
  entry_ = admission_.entries_.insert(admission_.entries_.end(), {user, priority, key});
  admission_.admit();
}

Admission::Ticket::~Ticket() {
  const std::scoped_lock lock(admission_.mutex_);
  admission_.entries_.erase(entry_);
  admission_.admit();
}

bool Admission::Ticket::is_admitted() const {
  const std::scoped_lock lock(admission_.mutex_);
  return entry_->is_running;
}

void Admission::Ticket::wait(const std::stop_token& stop) const {
  std::unique_lock lock(admission_.mutex_);
  admission_.changed_.wait(lock, stop, [&] { return entry_->is_running; });
  if (stop.stop_requested()) throw interruption();
}

}  // namespace hone
