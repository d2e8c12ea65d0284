// Inside this folder: the log's tables and views, and how older ones become today's.
#pragma once

#include <span>

#include "db/connection.h"

namespace hone::db {

inline constexpr const char* kShrinkInPlace = "PRAGMA auto_vacuum = INCREMENTAL";

// Script k takes a log from version k to k + 1. A released one never changes.
std::span<const char* const> migrations();

// 0 for an empty database. One that is no log, or is newer than `newest`, is bad input.
int64_t version_of(Connection& connection, int64_t newest);

// Runs, in one transaction, the scripts that the log has not had.
void migrate(Connection& connection, std::span<const char* const> scripts);

}  // namespace hone::db
