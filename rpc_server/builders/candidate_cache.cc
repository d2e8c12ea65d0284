#include "rpc_server/builders/candidate_cache.h"

#include "support/hash.h"

namespace hone {

std::string CandidateCache::key_prefix(const worker::Candidate& candidate) {
  return sha256(candidate.target() + " " + std::to_string(candidate.threads()) + " " + candidate.text());
}

std::optional<CandidateCache::Entry> CandidateCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = places_.find(key);
  if (found == places_.end()) return {};
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->second;
}

std::optional<CandidateCache::Entry> CandidateCache::keep(const std::string& key, Entry entry) {
  const std::scoped_lock lock(mutex_);
  std::optional<Entry> replaced;
  if (const auto found = places_.find(key); found != places_.end()) {
    if (entry.builder != 0) return {};
    replaced = remove(found->second);
  }
  bytes_ += std::ssize(key) + std::ssize(entry.object);
  entries_.emplace_front(key, std::move(entry));
  places_[entries_.front().first] = entries_.begin();
  while (bytes_ > most_bytes_) remove(std::prev(entries_.end()));
  return replaced;
}

void CandidateCache::forget_builder(uint64_t builder) {
  const std::scoped_lock lock(mutex_);
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto place = next++;
    if (place->second.builder == builder) remove(place);
  }
}

int64_t CandidateCache::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

CandidateCache::Entry CandidateCache::remove(Entries::iterator place) {
  bytes_ -= std::ssize(place->first) + std::ssize(place->second.object);
  places_.erase(place->first);
  Entry entry = std::move(place->second);
  entries_.erase(place);
  return entry;
}

}  // namespace hone
