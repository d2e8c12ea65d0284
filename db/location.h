// The file system and the permissions of a log's file.
#pragma once

#include <filesystem>

namespace hone::db {

// Whether other machines may have the file open too: it is on NFS, SMB, a cluster's file system or FUSE.
bool is_on_network(const std::filesystem::path& file);

// Whether this process may change the file, and make SQLite's journal beside it.
bool is_writable(const std::filesystem::path& file);

// Creates an empty file that only its owner may use, unless the file exists.
void create_private(const std::filesystem::path& file);

// If all accounts have access to the log or a journal, restricts that file to its owner. A file that is
// shared only with a group is left as it is.
void make_private(const std::filesystem::path& log);

}  // namespace hone::db
