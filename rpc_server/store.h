// Inside the server: the server's files. Uploads are stored under their hashes, and libraries under their
// jobs' ids. Both hold weights, so only the server's account may enter the folder. Files are synced to disk
// as they are stored. Over the size limit, the least recently used are evicted, except those of a staged
// model.
#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>

#include "proto/tuning.pb.h"
#include "rpc_server/limits.h"
#include "support/files.h"

namespace hone {

// A model's uploaded files, linked into a temporary folder under their own names.
struct StagedModel {
  TemporaryFolder folder;
  std::filesystem::path file;  // Relative to the folder.
  int64_t bytes = 0;
};

// Gives the next chunk, or false at the end.
using ChunkSource = std::function<bool(v1::FileChunk&)>;

class Store {
 public:
  // Throws if another server is using the folder.
  Store(const std::filesystem::path& root, const Limits& limits);

  bool has(const std::string& sha256);
  // Stores uploaded files, each named by its SHA-256. A file that does not match its name is bad input.
  void keep_upload(const ChunkSource& next);
  // Receives files into a temporary folder. Exceeding the upload limit is bad input.
  TemporaryFolder receive(const ChunkSource& next);
  StagedModel stage(const v1::ModelRequest& model);

  void keep_library(const std::string& job, const std::filesystem::path& folder);
  std::optional<std::filesystem::path> find_library(const std::string& job);
  void remove_library(const std::string& job);

  TemporaryFolder scratch() const { return TemporaryFolder(root_ / "scratch"); }
  int64_t bytes() const;

 private:
  std::filesystem::path path_of(const std::string& sha256) const;
  // Evicts files to make room for `bytes` more, and returns whether that was possible.
  bool make_room(int64_t bytes);
  void require_room(int64_t bytes);

  std::filesystem::path root_;
  Limits limits_;
  Descriptor lock_;
  mutable std::mutex mutex_;
};

// Throws if a model of this size may not be uploaded.
void check_upload_size(int64_t bytes, int64_t limit);

}  // namespace hone
