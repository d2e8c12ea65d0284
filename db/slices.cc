#include "db/slices.h"

#include <thread>

#include "db/connection.h"
#include "support/subprocess.h"

namespace hone::db {
namespace {

using namespace std::chrono_literals;

constexpr auto kSlice = 10ms;
constexpr auto kGap = 2ms;
constexpr auto kLongestPause = 40ms;

// Pauses for as long as other connections keep committing, up to kLongestPause.
void give_way(Connection& connection) {
  const auto version = [&] { return connection.run("PRAGMA data_version")[0][0]; };
  for (const Deadline end = after(kLongestPause); after(0s) < end;) {
    const Cell before = version();
    std::this_thread::sleep_for(kGap);
    if (version() == before) return;
  }
}

}  // namespace

void work_in_slices(Connection& connection, const std::function<bool()>& step) {
  for (bool has_more = true; has_more; give_way(connection)) {
    connection.unsynced_transaction([&] {
      const Deadline end = after(kSlice);
      do has_more = step();
      while (has_more && after(0s) < end);
    });
  }
  // Sync the slices to disk. Only a commit that writes something syncs, so user_version is rewritten.
  connection.transaction([&] {
    connection.run_script("PRAGMA user_version = " +
                          std::to_string(whole(connection.run("PRAGMA user_version")[0][0])));
  });
}

}  // namespace hone::db
