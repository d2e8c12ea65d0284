// Limits that a process puts on itself. A `resource` is one of setrlimit's.
#pragma once

#include <cstdint>

namespace hone {

// Permanent: neither this process nor its children can raise the limit again.
void lower_limit(int resource, int64_t most);

// The same for RLIMIT_AS or RLIMIT_DATA. The terabytes that a sanitizer reserves do not count.
void limit_memory(int resource, int64_t bytes);

// Makes a write past RLIMIT_FSIZE fail with EFBIG instead of killing the process. Call it before any thread
// starts.
void survive_file_size_limit();

}  // namespace hone
