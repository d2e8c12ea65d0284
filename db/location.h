// What the place of a log's file allows, and who else may read the file there.
#pragma once

#include <filesystem>

namespace hone::db {

// Whether other machines may have the file open too: it is on NFS, SMB, a cluster's file system or FUSE.
bool is_on_network(const std::filesystem::path& file);

// Whether this process may change the file, and make SQLite's journal beside it.
bool is_writable(const std::filesystem::path& file);

// Creates an empty file that only its owner may use, unless the file exists.
void create_private(const std::filesystem::path& file);

// If every account may use the log or its journals, from now on only their owner may. Access that was given
// to a group alone stays.
void make_private(const std::filesystem::path& log);

}  // namespace hone::db
