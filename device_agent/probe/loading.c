/* Loads shared objects through the dynamic loader of glibc or of Android. */
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"

enum { CREATE_TO_WRITE = 01101, CLOSE_ON_EXEC = 1 };

void* probe_load_file(const char* path, const char** error) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == NULL) *error = dlerror(); /* NOLINT(concurrency-mt-unsafe) */
  return library;
}

/* The loader identifies an object by its path, so each load needs a path that has never been used. For a
 * memfd, the load's number is spelt in binary with "/" and "./". Android may refuse to run code from a memfd,
 * so there the object is written to `probe_folder`. */
void* probe_load(const char* object, size_t bytes, const char** error) {
  static unsigned loads;
  const unsigned number = ++loads;
  char path[400];
  const char* end = path + sizeof(path);
  long file = 0;
  if (probe_folder != NULL) {
    char* next =
        append_number(append(append(path, end, probe_folder), end, "/code-"), end, syscall(CALL_GETPID));
    append_number(append(next, end, "-"), end, number);
    file = syscall(CALL_OPENAT, (long)HERE, path, (long)CREATE_TO_WRITE, 0700L);
  } else {
    file = syscall(CALL_MEMFD_CREATE, "hone-code", (long)CLOSE_ON_EXEC);
    char* next = append(path, end, "/proc/self/fd/");
    for (unsigned bits = number; bits != 0; bits /= 2) next = append(next, end, bits % 2 != 0 ? "./" : "/");
    append_number(next, end, (unsigned)file);
  }
  *error = PROBE_NO_ROOM;
  void* library =
      file >= 0 && transfer_all(CALL_WRITE, file, object, bytes) ? probe_load_file(path, error) : NULL;
  syscall(CALL_CLOSE, file);
  if (probe_folder != NULL) syscall(CALL_UNLINKAT, (long)HERE, path, 0L);
  return library;
}
