// Inside this folder: the log's tables and views, and the migrations from older versions.
#pragma once

#include <span>

#include "db/connection.h"

namespace hone::db {

inline constexpr const char* kShrinkInPlace = "PRAGMA auto_vacuum = INCREMENTAL";

// Script k takes a log from version k to k + 1. A released script must never change.
std::span<const char* const> migrations();

// The schema version, or 0 for an empty database. A file that is not a log, or is newer than `newest`, is bad
// input.
int64_t version_of(Connection& connection, int64_t newest);

// Runs, in one transaction, the scripts that the log has not had.
void migrate(Connection& connection, std::span<const char* const> scripts);

}  // namespace hone::db
