// Inside the server: compiled candidates by content, for every job and every device of one target.
#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "proto/worker.pb.h"

namespace hone {

// An LRU cache, limited in bytes. Threads may share it.
class CandidateCache {
 public:
  struct Entry {
    std::string object;
    uint64_t builder = 0;  // The id of the builder that compiled it, or 0 if the server did.
    // If the server compiled it, the job's user. A malicious model may have subverted that job's worker, so
    // other users do not trust the entry.
    std::string user;
  };

  explicit CandidateCache(int64_t most_bytes) : most_bytes_(most_bytes) {}

  // A hash of the task, target and threads. Appending the schedule's text gives the key.
  static std::string key_prefix(const worker::Candidate& candidate);

  std::optional<Entry> find(const std::string& key);
  // A builder's entry never replaces an existing one. The server's does, and the replaced entry is returned.
  std::optional<Entry> keep(const std::string& key, Entry entry);
  void forget_builder(uint64_t builder);

  int64_t bytes() const;

 private:
  using Entries = std::list<std::pair<std::string, Entry>>;

  Entry remove(Entries::iterator place);

  int64_t most_bytes_;
  mutable std::mutex mutex_;
  int64_t bytes_ = 0;
  Entries entries_;  // The latest used is first.
  std::unordered_map<std::string_view, Entries::iterator> places_;
};

}  // namespace hone
