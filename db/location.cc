#include "db/location.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/files.h"

namespace hone::db {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kFuse = 0x65735546;
constexpr uint32_t kLustre = 0x0bd00bd0;
constexpr uint32_t kGpfs = 0x47504653;
constexpr uint32_t kBeeGfs = 0x19830326;
constexpr std::array<uint32_t, 12> kNetworkFileSystems{NFS_SUPER_MAGIC,
                                                       SMB_SUPER_MAGIC,
                                                       SMB2_SUPER_MAGIC,
                                                       CIFS_SUPER_MAGIC,
                                                       CEPH_SUPER_MAGIC,
                                                       AFS_SUPER_MAGIC,
                                                       AFS_FS_MAGIC,
                                                       V9FS_MAGIC,
                                                       kFuse,
                                                       kLustre,
                                                       kGpfs,
                                                       kBeeGfs};

}  // namespace

bool is_on_network(const fs::path& file) {
  struct statfs facts{};
  return ::statfs(file.c_str(), &facts) == 0 &&
         std::ranges::count(kNetworkFileSystems, static_cast<uint32_t>(facts.f_type)) > 0;
}

bool is_writable(const fs::path& file) {
  return ::access(file.c_str(), W_OK) == 0 && ::access(fs::canonical(file).parent_path().c_str(), W_OK) == 0;
}

void create_private(const fs::path& file) {
  // A failure is ignored here, because SQLite reports it when it opens the file.
  static_cast<void>(Descriptor(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)));
}

void make_private(const fs::path& log) {
  // SQLite gives each new journal the log's own permissions.
  for (const char* suffix : {"", "-wal", "-shm", "-journal"}) {
    const fs::path file = fs::canonical(log).string() + suffix;
    const fs::file_status status = fs::status(file);
    if (!fs::exists(status) || (status.permissions() & fs::perms::others_all) == fs::perms::none) continue;
    std::error_code error;
    fs::permissions(file, status.permissions() & fs::perms::owner_all, error);
    if (error) {
      throw bad_input("every account may read " + file.string() +
                      ", and this one cannot change that: " + error.message());
    }
  }
}

}  // namespace hone::db
