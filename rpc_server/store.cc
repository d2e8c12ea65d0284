#include "rpc_server/store.h"

#include "proto/file_chunks.h"
#include "support/error.h"
#include "support/hash.h"

namespace hone {

namespace fs = std::filesystem;

Store::Store(const fs::path& root) : root_(fs::absolute(root)) {
  for (const char* folder : {"uploads", "libraries", "scratch"}) fs::create_directories(root_ / folder);
}

fs::path Store::path_of(const std::string& sha256) const {
  if (sha256.size() != 64 || sha256.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw bad_input("'" + sha256 + "' is not a SHA-256 hash");
  }
  return root_ / "uploads" / sha256;
}

bool Store::has(const std::string& sha256) const { return fs::exists(path_of(sha256)); }

void Store::receive(const std::function<bool(v1::FileChunk&)>& next) const {
  const TemporaryFolder folder = scratch();
  ChunkReceiver receiver(folder.path());
  for (v1::FileChunk chunk; next(chunk);) receiver.take(chunk);
  receiver.finish();
  for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder.path()), {})) {
    Sha256 hash;
    hash.add_file(file);
    if (hash.finish() != file.filename())
      throw bad_input("an upload is cut short, or changed while it was read");
    fs::rename(file, path_of(file.filename()));
  }
}

StagedModel Store::stage(const v1::ModelRequest& model) const {
  if (model.files().empty()) throw bad_input("the request names no model");
  StagedModel staged{scratch(), model.files(0).path()};
  for (const v1::ModelFile& file : model.files()) {
    const fs::path path = fs::path(file.path()).lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == "..")
      throw bad_input("the path " + file.path() + " leads outside the model's folder");
    if (!has(file.sha256())) throw bad_input(file.path() + " has not been uploaded");
    const fs::path place = staged.folder.path() / path;
    fs::create_directories(place.parent_path());
    std::error_code cannot_link;
    fs::create_hard_link(path_of(file.sha256()), place, cannot_link);
    if (cannot_link) fs::copy_file(path_of(file.sha256()), place, fs::copy_options::skip_existing);
  }
  return staged;
}

}  // namespace hone
