// Inside this folder: long work in short transactions, so that a server's jobs can write between them.
#pragma once

#include <functional>

namespace hone::db {

class Connection;

// Calls `step` until it returns false, and then syncs to disk. If a step throws, earlier slices stay
// committed.
void work_in_slices(Connection& connection, const std::function<bool()>& step);

}  // namespace hone::db
