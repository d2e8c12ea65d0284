#include "rpc_server/store.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include <algorithm>

#include "proto/file_chunks.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostFiles = 10'000;

struct Item {
  fs::file_time_type used_at;
  fs::path path;
  int64_t bytes = 0;
  bool is_staged = false;
};

int64_t bytes_in(const fs::path& path) {
  if (!fs::is_directory(path)) return static_cast<int64_t>(fs::file_size(path));
  int64_t bytes = 0;
  for (const fs::path& file : fs::directory_iterator(path)) bytes += bytes_in(file);
  return bytes;
}

std::vector<Item> items_in(const fs::path& root) {
  std::vector<Item> items;
  for (const char* folder : {"uploads", "libraries"}) {
    for (const fs::directory_entry& entry : fs::directory_iterator(root / folder)) {
      items.push_back({entry.last_write_time(), entry.path(), bytes_in(entry),
                       entry.is_regular_file() && entry.hard_link_count() > 1});
    }
  }
  return items;
}

// Touches the path for LRU eviction, and returns whether it exists.
bool mark_used(const fs::path& path) {
  std::error_code missing;
  fs::last_write_time(path, fs::file_time_type::clock::now(), missing);
  return !missing;
}

}  // namespace

void check_upload_size(int64_t bytes, int64_t limit) {
  if (bytes <= limit) return;
  throw bad_input("an upload of " + format_bytes(bytes) + " is over the server's limit of " +
                  format_bytes(limit) + " (its --max-upload or --max-store)");
}

Store::Store(const fs::path& root, const Limits& limits) : root_(fs::absolute(root)), limits_(limits) {
  if (fs::create_directories(root_)) sync_to_disk(root_.parent_path());
  fs::permissions(root_, fs::perms::owner_all);
  for (const char* folder : {"uploads", "libraries", "scratch"}) fs::create_directory(root_ / folder);
  // Lock a file rather than the folder, because over NFS a folder's lock holds on one machine only.
  lock_ = Descriptor(::open((root_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock_.is_open() || ::flock(lock_.number(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) throw failure("another server is using " + root.string() + " and its log");
    throw failure("cannot lock " + root.string() + ": " + system_message(errno));
  }
  sync_to_disk(root_);
}

fs::path Store::path_of(const std::string& sha256) const {
  if (sha256.size() != 64 || sha256.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw bad_input("'" + sha256 + "' is not a SHA-256 hash");
  }
  return root_ / "uploads" / sha256;
}

bool Store::has(const std::string& sha256) { return mark_used(path_of(sha256)); }

int64_t Store::bytes() const {
  const std::scoped_lock lock(mutex_);
  int64_t total = 0;
  for (const Item& item : items_in(root_)) total += item.bytes;
  return total;
}

bool Store::make_room(int64_t bytes) {
  std::vector<Item> items = items_in(root_);
  int64_t staged = bytes;
  for (const Item& item : items) {
    bytes += item.bytes;
    staged += item.is_staged ? item.bytes : 0;
  }
  if (staged > limits_.store_bytes) return false;
  std::ranges::sort(items, {}, &Item::used_at);
  for (const Item& item : items) {
    if (bytes <= limits_.store_bytes || item.is_staged) continue;
    spdlog::info("the store is full, so {} goes", fs::relative(item.path, root_).string());
    const TemporaryFolder bin = scratch();
    fs::rename(item.path, bin.path() / "item");
    bytes -= item.bytes;
  }
  return true;
}

void Store::require_room(int64_t bytes) {
  if (make_room(bytes)) return;
  throw failure(format_bytes(bytes) +
                " more do not fit beside the models of unfinished jobs in the server's " +
                format_bytes(limits_.store_bytes) + " (its --max-store)");
}

TemporaryFolder Store::receive(const ChunkSource& next) {
  TemporaryFolder folder = scratch();
  ChunkReceiver receiver(folder.path());
  int64_t bytes = 0;
  int64_t files = 0;
  std::string name;
  for (v1::FileChunk chunk; next(chunk); name = chunk.name()) {
    files += chunk.name() == name ? 0 : 1;
    if (files > kMostFiles) throw bad_input("an upload has too many files");
    check_upload_size(chunk.size(), limits_.upload_bytes);
    check_upload_size(bytes += std::ssize(chunk.data()), limits_.upload_bytes);
    if (chunk.size() > 0) {
      const std::scoped_lock lock(mutex_);
      require_room(chunk.size());
    }
    receiver.take(chunk);
  }
  receiver.finish();
  return folder;
}

void Store::keep_upload(const ChunkSource& next) {
  const TemporaryFolder folder = receive(next);
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder.path()), {})) {
    Sha256 hash;
    hash.add_file(file);
    if (hash.finish() != file.filename())
      throw bad_input("an upload is cut short, or changed while it was read");
    if (has(file.filename())) continue;
    sync_to_disk(file);
    const std::scoped_lock lock(mutex_);
    require_room(bytes_in(file));
    fs::rename(file, path_of(file.filename()));
    sync_to_disk(root_ / "uploads");
  }
}

StagedModel Store::stage(const v1::ModelRequest& model) {
  if (model.files().empty()) throw bad_input("the request names no model");
  StagedModel staged{scratch(), model.files(0).path()};
  const std::scoped_lock lock(mutex_);
  for (const v1::ModelFile& file : model.files()) {
    const fs::path path = fs::path(file.path()).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == "..")
      throw bad_input("the path " + file.path() + " leads outside the model's folder");
    if (!has(file.sha256())) throw bad_input("the server does not hold " + file.path());
    check_upload_size(staged.bytes += bytes_in(path_of(file.sha256())), limits_.upload_bytes);
    const fs::path place = staged.folder.path() / path;
    fs::create_directories(place.parent_path());
    std::error_code cannot_link;
    fs::create_hard_link(path_of(file.sha256()), place, cannot_link);
    if (cannot_link) fs::copy_file(path_of(file.sha256()), place, fs::copy_options::skip_existing);
  }
  return staged;
}

// A job's library is kept even if it exceeds the store's limit. It can be evicted when room is next needed.
void Store::keep_library(const std::string& job, const fs::path& folder) {
  for (const fs::path& file : fs::directory_iterator(folder)) sync_to_disk(file);
  sync_to_disk(folder);
  const std::scoped_lock lock(mutex_);
  fs::remove_all(root_ / "libraries" / job);
  make_room(bytes_in(folder));
  fs::rename(folder, root_ / "libraries" / job);
  sync_to_disk(root_ / "libraries");
}

void Store::remove_library(const std::string& job) {
  const std::scoped_lock lock(mutex_);
  fs::remove_all(root_ / "libraries" / plain_file_name(job));
}

std::optional<fs::path> Store::find_library(const std::string& job) {
  const fs::path folder = root_ / "libraries" / plain_file_name(job);
  return mark_used(folder) ? std::optional(folder) : std::nullopt;
}

}  // namespace hone
