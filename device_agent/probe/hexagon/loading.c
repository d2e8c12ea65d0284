/* Loads shared objects through the loader of the DSP's FastRPC shell. */
#include "device_agent/probe/hexagon/shell.h"
#include "device_agent/probe/platform.h"

void* probe_load(const char* object, size_t bytes, const char** error) {
  static unsigned loads;
  char name[32];
  const char* end = name + sizeof(name);
  append(append_number(append(name, end, "libhone_"), end, ++loads), end, ".so");
  void* library = dlopenbuf(name, object, (int)bytes, RTLD_NOW);
  if (library == NULL) *error = dlerror(); /* NOLINT(concurrency-mt-unsafe) */
  return library;
}

void* probe_load_file(const char* path, const char** error) {
  (void)path;
  *error = "a DSP has no files";
  return NULL;
}
