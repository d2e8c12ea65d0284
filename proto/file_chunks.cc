#include "proto/file_chunks.h"

#include "support/error.h"

namespace hone {

bool send_file(const std::filesystem::path& file, const std::string& name, const ChunkSink& send) {
  v1::FileChunk chunk;
  chunk.set_name(name);
  std::error_code no_size;
  if (const auto size = std::filesystem::file_size(file, no_size); !no_size)
    chunk.set_size(static_cast<int64_t>(size));
  bool open = send(chunk);
  chunk.clear_size();
  read_file_in_pieces(file, [&](std::string_view piece) {
    chunk.set_data(piece.data(), piece.size());
    open = open && send(chunk);
  });
  return open;
}

bool send_folder(const std::filesystem::path& folder, const ChunkSink& send) {
  bool open = true;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    open = open && send_file(entry, entry.path().filename(), send);
  return open;
}

void ChunkReceiver::take(const v1::FileChunk& chunk) {
  if (!file_ || chunk.name() != name_) finish();
  name_ = plain_file_name(chunk.name());
  FileWriter& file = file_ ? *file_ : file_.emplace(folder_ / name_);
  file.write(chunk.data());
}

void ChunkReceiver::finish() {
  if (file_) file_->close();
  file_.reset();
}

const std::string& plain_file_name(const std::string& name) {
  if (name.empty() || name[0] == '.' || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    throw bad_input("'" + name + "' is not a plain file name");
  }
  return name;
}

}  // namespace hone
