// Files as streams of FileChunk.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "proto/types.pb.h"
#include "support/files.h"

namespace hone {

// Sends a chunk, and returns whether the other end is still connected.
using ChunkSink = std::function<bool(const v1::FileChunk&)>;

// These return whether everything was sent.
bool send_file(const std::filesystem::path& file, const std::string& name, const ChunkSink& send);
bool send_folder(const std::filesystem::path& folder, const ChunkSink& send);

// Writes files into one folder, and nowhere else whatever their names.
class ChunkReceiver {
 public:
  explicit ChunkReceiver(std::filesystem::path folder) : folder_(std::move(folder)) {}

  void take(const v1::FileChunk& chunk);
  void finish();

 private:
  std::filesystem::path folder_;
  std::string name_;
  std::optional<FileWriter> file_;
};

// Throws unless the name is that of a file directly inside a folder.
const std::string& plain_file_name(const std::string& name);

}  // namespace hone
