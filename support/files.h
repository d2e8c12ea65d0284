// File I/O in which every error is checked, and names the file. A file that cannot be read is bad input.
#pragma once

#include <array>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "support/error.h"

namespace hone {

// The system's message for an `errno`.
std::string system_message(int error);
// The error for a failed system call: `what`, followed by the system's message.
Error system_failure(const std::string& what, int error);
// The errors that mean Shortage::room.
inline constexpr std::array kErrorsOfNoRoom{ENOSPC, EDQUOT, EFBIG, EMFILE, EAGAIN};

// Owns a file descriptor, or none if it is negative.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int number() const { return number_; }
  bool is_open() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

std::string read_file(const std::filesystem::path& path);
void read_file_in_pieces(const std::filesystem::path& path,
                         const std::function<void(std::string_view)>& take);

struct FilePlace {
  std::filesystem::path path;
  int64_t offset = 0;
};

// Writes a file piece by piece. The file is known to be complete only once `close` has returned.
class FileWriter {
 public:
  explicit FileWriter(std::filesystem::path path);
  // Writes into an existing file at an offset, without truncating.
  explicit FileWriter(const FilePlace& place);

  void write(std::string_view bytes);
  void close();

 private:
  std::filesystem::path path_;
  Descriptor file_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

// Waits until the file, or the folder's list of names, is on the disk.
void sync_to_disk(const std::filesystem::path& path);

// A fresh folder that only this user may enter, removed with its contents at the end of the scope. Creating
// one also removes those that killed processes left in the same parent.
class TemporaryFolder {
 public:
  TemporaryFolder();  // Under $TMPDIR, or /tmp.
  explicit TemporaryFolder(const std::filesystem::path& parent);
  TemporaryFolder(TemporaryFolder&& other) noexcept
      : path_(std::exchange(other.path_, {})), lock_(std::move(other.lock_)) {}
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;  // Held for as long as the folder is in use.
};

}  // namespace hone
