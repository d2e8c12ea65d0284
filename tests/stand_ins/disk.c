// For LD_PRELOAD. Appends the path of each file that is synced to $SYNCED, and with $ON_NFS says that every
// file is on NFS.
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int fsync(int fd) {
  const char* record = secure_getenv("SYNCED");
  if (record == NULL) return 0;
  char link[64];
  char path[PATH_MAX] = {0};
  snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof(path) - 1) < 0) return -1;
  const int file = open(record, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  dprintf(file, "%s\n", path);
  return close(file);
}

int fdatasync(int fildes) { return fsync(fildes); }

int statfs(const char* file, struct statfs* buf) {
  const int status = (int)syscall(SYS_statfs, file, buf);
  if (secure_getenv("ON_NFS") != NULL) buf->f_type = NFS_SUPER_MAGIC;
  return status;
}
