#include "support/shared_object.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "support/error.h"

namespace hone {

SharedObject::SharedObject(const std::string& path, Descriptor memory)
    : memory_(std::move(memory)), handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
  if (!handle_)
    throw failure(std::string("it does not load: ") + dlerror());  // NOLINT(concurrency-mt-unsafe)
}

SharedObject SharedObject::from_bytes(std::string_view bytes) {
  Descriptor memory(memfd_create("hone-code", MFD_CLOEXEC));
  if (!memory.is_open() || write(memory.number(), bytes.data(), bytes.size()) != std::ssize(bytes)) {
    throw system_failure("cannot keep code in memory", errno);
  }
  const std::string path = "/proc/self/fd/" + std::to_string(memory.number());
  return {path, std::move(memory)};
}

SharedObject SharedObject::from_file(const std::string& path) { return {path, Descriptor()}; }

void* SharedObject::symbol(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) throw failure("it has no symbol " + name);
  return address;
}

}  // namespace hone
