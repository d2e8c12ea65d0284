/* Inside this folder: Linux's system calls, whose numbers Arm64 and Hexagon share. */
#pragma once

#if defined(__x86_64__)
enum { CALL_READ = 0, CALL_WRITE = 1, CALL_CLOSE = 3, CALL_MMAP = 9, CALL_MPROTECT = 10, CALL_MUNMAP = 11 };
enum { CALL_SIGACTION = 13, CALL_GETPID = 39, CALL_EXIT_GROUP = 231, CALL_OPENAT = 257, CALL_UNLINKAT = 263 };
enum { CALL_MEMFD_CREATE = 319 };
#else
enum {
  CALL_READ = 63,
  CALL_WRITE = 64,
  CALL_CLOSE = 57,
  CALL_MMAP = 222,
  CALL_MPROTECT = 226,
  CALL_MUNMAP = 215
};
enum { CALL_SIGACTION = 134, CALL_GETPID = 172, CALL_EXIT_GROUP = 94, CALL_OPENAT = 56, CALL_UNLINKAT = 35 };
enum { CALL_MEMFD_CREATE = 279, CALL_EXIT = 93, CALL_FUTEX = 98, CALL_SETAFFINITY = 122, CALL_CLONE = 220 };
enum { CALL_PREAD = 67, CALL_CLOCK_GETTIME = 113, CALL_GETTID = 178 };
#endif

enum { MAY_READ = 1, MAY_WRITE = 2, MAY_EXECUTE = 4, PRIVATE_AND_ANONYMOUS = 0x22, HERE = -100 };

/* Returns -1 for any error. */
long syscall(long number, ...); /* NOLINT(readability-redundant-declaration) */

static inline char* map_pages(unsigned long bytes, long rights) {
  const long address = syscall(CALL_MMAP, 0L, bytes, rights, (long)PRIVATE_AND_ANONYMOUS, -1L, 0L);
  return address == -1 ? 0 : (char*)address;
}

/* `call` is CALL_READ or CALL_WRITE. Returns whether all the bytes were transferred. */
static inline int transfer_all(long call, long descriptor, const void* bytes, unsigned long count) {
  for (unsigned long done = 0; done < count;) {
    const long more = syscall(call, descriptor, (const char*)bytes + done, count - done);
    if (more <= 0) return 0;
    done += more;
  }
  return 1;
}
