/* Under qemu-hexagon: a minimal ELF loader for the shared objects that hone links. They have a SysV hash
 * table, and import only what a DSP's FastRPC shell exports. */
#include "device_agent/probe/hexagon/shell.h"
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"
#include "runtime/system.h"

typedef struct Header {
  char identity[16];
  uint16_t type, machine;
  uint32_t version, entry, segments, sections, flags;
  uint16_t header_bytes, segment_bytes, segment_count;
} Header;

typedef struct Segment {
  uint32_t type, offset, address, physical, file_bytes, memory_bytes, flags, alignment;
} Segment;

typedef struct Symbol {
  uint32_t name, value, bytes;
  uint16_t kind, section;
} Symbol;

typedef struct Relocation {
  uint32_t offset, info, addend;
} Relocation;

enum { MACHINE_HEXAGON = 164, SEGMENT_LOAD = 1, SEGMENT_DYNAMIC = 2 };
enum { CALLS_BYTES = 2, HASH = 4, STRINGS = 5, SYMBOLS = 6, FIXES = 7, FIXES_BYTES = 8, CALLS = 23, TAGS };
enum { WORD = 6, GLOBAL_DATA = 33, JUMP_SLOT = 34, RELATIVE = 35 };

typedef struct Library {
  char* base;
  size_t bytes;
  uint32_t tags[TAGS];
} Library;

static char complaint[120];

char* dlerror(void) { return complaint; }

static bool refuse(const char* reason, const char* name) {
  const char* end = complaint + sizeof(complaint);
  append(append(complaint, end, reason), end, name);
  return false;
}

static void* exported(const char* name) {
#define EXPORT(function) \
  if (are_equal(name, #function)) return function
  EXPORT(HAP_perf_get_time_us);
  EXPORT(HAP_power_destroy);
  EXPORT(HAP_power_set);
  EXPORT(HAP_release_VTCM);
  EXPORT(HAP_request_VTCM);
  EXPORT(dlclose);
  EXPORT(dlerror);
  EXPORT(dlopenbuf);
  EXPORT(dlsym);
  EXPORT(emulated_power);
  EXPORT(free);
  EXPORT(memalign);
  EXPORT(qurt_futex_wait);
  EXPORT(qurt_futex_wake);
  EXPORT(qurt_hvx_lock);
  EXPORT(qurt_hvx_unlock);
  EXPORT(qurt_thread_create);
  EXPORT(qurt_thread_exit);
  EXPORT(qurt_thread_get_id);
  EXPORT(qurt_thread_get_priority);
  EXPORT(qurt_thread_join);
  return NULL;
}

static const void* table_of(const Library* library, int tag) { return library->base + library->tags[tag]; }

static const char* name_of(const Library* library, const Symbol* symbol) {
  return (const char*)table_of(library, STRINGS) + symbol->name;
}

static bool relocate(const Library* library, int table, int length) {
  const Relocation* first = table_of(library, table);
  const size_t count = library->tags[length] / sizeof(*first);
  for (const Relocation* it = first; it < first + count; ++it) {
    const uint8_t type = it->info;
    const Symbol* symbol = (const Symbol*)table_of(library, SYMBOLS) + (it->info >> 8);
    if (type != RELATIVE && type != WORD && type != GLOBAL_DATA && type != JUMP_SLOT)
      return refuse("it has an unknown kind of relocation", "");
    char* value = type == RELATIVE || symbol->section != 0 ? library->base + symbol->value
                                                           : exported(name_of(library, symbol));
    if (value == NULL) return refuse("it needs the symbol ", name_of(library, symbol));
    *(char**)(library->base + it->offset) = value + it->addend;
  }
  return true;
}

static bool place(Library* library, const char* object, const Segment* first, const Segment* end) {
  /* The emulator's pages are larger than a DSP's, so the segments cannot have separate permissions. */
  library->base = map_pages(library->bytes, MAY_READ | MAY_WRITE | MAY_EXECUTE);
  if (library->base == NULL) return refuse("there is no memory for it", "");
  for (const Segment* it = first; it < end; ++it) {
    if (it->type == SEGMENT_LOAD)
      __builtin_memcpy(library->base + it->address, object + it->offset, it->file_bytes);
    if (it->type != SEGMENT_DYNAMIC) continue;
    for (const uint32_t* entry = (const uint32_t*)(object + it->offset); entry[0] != 0; entry += 2) {
      if (entry[0] < TAGS) library->tags[entry[0]] = entry[1];
    }
  }
  return relocate(library, FIXES, FIXES_BYTES) && relocate(library, CALLS, CALLS_BYTES);
}

static bool measure(Library* library, const Header* header, size_t bytes) {
  if (bytes < sizeof(*header) || header->machine != MACHINE_HEXAGON || header->segments > bytes ||
      header->segment_count * sizeof(Segment) > bytes - header->segments)
    return refuse("it is not a shared object for Hexagon", "");
  const Segment* first = (const Segment*)((const char*)header + header->segments);
  for (const Segment* it = first; it < first + header->segment_count; ++it) {
    if (it->offset > bytes || it->file_bytes > bytes - it->offset) return refuse("it is truncated", "");
    if (it->address + it->memory_bytes > library->bytes) library->bytes = it->address + it->memory_bytes;
  }
  return place(library, (const char*)header, first, first + header->segment_count);
}

void* dlopenbuf(const char* name, const char* object, int bytes, int flags) {
  (void)name, (void)flags;
  Library* library = memalign(8, sizeof(Library));
  if (library == NULL || measure(library, (const Header*)object, bytes)) return library;
  dlclose(library);
  return NULL;
}

void* dlsym(void* library, const char* name) {
  if (library == NULL) return exported(name);
  const Symbol* symbols = table_of(library, SYMBOLS);
  const uint32_t count = ((const uint32_t*)table_of(library, HASH))[1];
  for (const Symbol* it = symbols; it < symbols + count; ++it) {
    if (it->section != 0 && are_equal(name_of(library, it), name))
      return ((Library*)library)->base + it->value;
  }
  return NULL;
}

int dlclose(void* library) {
  const Library* loaded = library;
  if (loaded->base != NULL) syscall(CALL_MUNMAP, loaded->base, loaded->bytes);
  free(library);
  return 0;
}
